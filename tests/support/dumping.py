"""Runs heap-dump on real PHP, and checks a dump against what /proc shows of the process."""

import contextlib
import fcntl
import os
import re
import resource
import signal
import struct
import subprocess
from pathlib import Path

import harness
import rdump
import sampling

CHUNK = 2 << 20
PAGE = resource.getpagesize()
SMALL_CACHE = ["-dopcache.memory_consumption=16"]  # a core holds all of it


def mappings(pid):
    rows = (re.split(r" +", line, maxsplit=5) for line in Path(f"/proc/{pid}/maps").read_text().splitlines())
    return [rdump.Mapping(*(int(end, 16) for end in span.split("-")), int(offset, 16), permissions, device,
                          int(inode), name) for span, permissions, offset, device, inode, name in rows]


def resident_pages(pid, mapping):
    with open(f"/proc/{pid}/pagemap", "rb", buffering=0) as pagemap:
        pagemap.seek(mapping.start // PAGE * 8)
        entries = struct.iter_unpack("<Q", pagemap.read((mapping.end - mapping.start) // PAGE * 8))
    return [mapping.start + i * PAGE for i, (entry,) in enumerate(entries) if entry >> 62]


def layout(dump):
    text = (harness.ROOT / f"libcommon/zend/layout/tables/php{dump.php[1:]}.inc").read_text()
    return {name: int(value, 0) for name, value in re.findall(r"\.(\w+) = (\d\w*),", text)}


def chunks(dump):
    """The allocator's ring, from the first chunk that points into itself. Opcache's memory may do that too."""
    shared = {mapping.start for mapping in dump.mappings if mapping.permissions.endswith("s")}
    main = next(address for start, data in dump.regions
                for address in range(start + -start % CHUNK, start + len(data), CHUNK)
                if address not in shared and dump.pointer(address) == address + 64)
    ring = [main]
    while (following := dump.pointer(ring[-1] + 8)) != main:
        ring.append(following)
    return ring


def string(dump, address):
    return dump.read(address + 24, dump.pointer(address + 16))


def table(dump, address):
    """The pointers in one of the engine's hash tables, by key."""
    data, used = struct.unpack("<QI", dump.read(address + 16, 12))
    buckets = struct.iter_unpack("<QB15xQ", dump.read(data, 32 * used)) if used else []
    return {string(dump, key): value for value, kind, key in buckets if kind}


class Disk:
    """A file system of the test's own, at .path, on which every write can be made to wait."""

    FREEZE, THAW = 0xc0045877, 0xc0045878

    def __init__(self, test, mebibytes):
        image, self.path = test.dir / "disk.img", test.dir / "disk"
        self.path.mkdir()
        test.succeed([harness.need("mkfs.ext4", "/usr/sbin"), "-q", "-O", "^has_journal", image, f"{mebibytes}M"])
        if harness.run(["mount", "-o", "loop", image, self.path]).returncode:
            test.skipTest("no loop device can be mounted; that takes root")
        test.addCleanup(test.succeed, ["umount", "--lazy", self.path])

    @staticmethod
    def holds_up(pid):
        """Whether a thread of that process waits for a frozen disk."""
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            return any("rwsem_wait" in path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/wchan"))

    @contextlib.contextmanager
    def frozen(self):
        fd = os.open(self.path, os.O_RDONLY)
        try:
            fcntl.ioctl(fd, self.FREEZE, 0)
            yield
        finally:
            fcntl.ioctl(fd, self.THAW, 0)
            os.close(fd)


class TestCase(harness.TestCase):
    def start_php(self, code, php=None, **options):
        """Returns once the code has printed a line. It is in a file, so that opcache takes it."""
        script = self.dir / "target.php"
        script.write_text("<?php " + code)
        process = self.start((php or harness.php()) + ["-dmemory_limit=-1", script],
                             stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
        self.assertEqual(process.stdout.readline(), b"ready\n")
        return process

    def start_asleep(self, code="", php=None, **options):
        process = self.start_php(code + ' echo "ready\\n"; fgets(STDIN);', php, **options)
        self.wait_for_state(process.pid, "S")
        return process

    def wait_for_state(self, pid, state):
        harness.wait_for(lambda: sampling.state(pid) == state, f"state {state}")

    def gcore(self, pid):
        self.succeed([harness.need("gdb"), "-nx", "-batch", "--readnever", "-iex", "set debuginfod enabled off",
                      "-iex", "set auto-solib-add off", "-p", pid, "-ex", f"gcore {self.dir}/core"])
        return self.dir / "core"

    def kernel_core(self, php):
        """Ends the process, which must be running in self.dir."""
        pattern = Path("/proc/sys/kernel/core_pattern").read_text().strip()
        if pattern[0] in "|@" or "/" in pattern or resource.getrlimit(resource.RLIMIT_CORE)[1] != -1:
            self.skipTest(f"the kernel writes no whole core to the working directory (core_pattern is {pattern})")
        resource.prlimit(php.pid, resource.RLIMIT_CORE, (-1, -1))
        php.send_signal(signal.SIGABRT)
        php.wait(harness.TIMEOUT)
        return max(self.dir.iterdir(), key=lambda path: path.stat().st_size)

    def attempt(self, *arguments, **options):
        return harness.run([harness.tool("heap-dump"), *arguments], **options)

    def dump(self, *arguments, **options):
        """Also leaves standard error in self.said."""
        result = self.succeed([harness.tool("heap-dump"), *arguments], **options)
        self.said = result.stderr.decode()
        dump = rdump.parse(result.stdout)
        for (start, data), (following, _) in zip(dump.regions, dump.regions[1:]):
            self.assertLess(start + len(data), following, "regions must ascend and not touch")
        return dump

    def assert_same_bytes(self, dump, pid):
        with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
            for start, data in dump.regions:
                memory.seek(start)
                self.assertTrue(memory.read(len(data)) == data, f"the region at {start:#x} differs")

    def assert_describes_itself(self, dump):
        """The engine's tables can be followed to every entry and member. Returns the classes."""
        at = layout(dump)
        for chunk in chunks(dump):
            dump.locate(chunk, CHUNK)
        self.assertIn(b"standard", table(dump, dump.globals["module_registry"]))
        functions = table(dump, dump.pointer(dump.cg + at["cg_function_table"]))
        constants = table(dump, dump.pointer(dump.eg + at["eg_constants"]))
        classes = table(dump, dump.pointer(dump.cg + at["cg_class_table"]))
        self.assertIn(b"PHP_VERSION", constants)
        self.assertEqual(string(dump, dump.pointer(functions[b"strlen"] + at["fn_name"])), b"strlen")
        self.assertEqual(string(dump, dump.pointer(classes[b"exception"] + at["ce_name"])), b"Exception")
        # A class's tables of methods, properties and constants follow each other.
        members = [member for entry in classes.values() for index in range(3)
                   for member in table(dump, entry + at["ce_function_table"] + 56 * index).values()]
        for entry in [*functions.values(), *constants.values(), *members]:
            dump.locate(entry, 16)
        if "cg_map_ptr_base" in at and (slots := dump.pointer(dump.cg + at["cg_map_ptr_last"])):
            dump.locate(dump.pointer(dump.cg + at["cg_map_ptr_base"]) + at["map_ptr_bias"], 8 * slots)
        return classes
