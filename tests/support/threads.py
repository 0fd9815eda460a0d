"""A thread-safe PHP under tests/helpers/threaded-host.c, which stands in for FrankenPHP."""

import struct
import subprocess
from collections import Counter, namedtuple
from pathlib import Path

import harness

ZTS = "8.2-zts"

Thread = namedtuple("Thread", "tid globals")


def by_tid(samples):
    return Counter(int(sample.comments["tid"]) for sample in samples)


def library_with_buffer(folder, size):
    """A copy of libphp.so with that many more zeros after its variables, in the same segment."""
    image = bytearray(Path(harness.php_file(ZTS, "lib/libphp.so")).read_bytes())
    first, = struct.unpack_from("<Q", image, 0x20)
    step, count = struct.unpack_from("<HH", image, 0x36)
    last_load = max(at for at in range(first, first + step * count, step) if image[at:at + 4] == b"\1\0\0\0")
    memory_size_at = last_load + 0x28
    struct.pack_into("<Q", image, memory_size_at, struct.unpack_from("<Q", image, memory_size_at)[0] + size)
    library = folder / f"libphp-{size}.so"
    library.write_bytes(image)
    return library


class Host:
    """Ends with the test. `prefix` is a command that runs it; its threads' ids are then its own."""

    def __init__(self, test, buckets=1, library=None, prefix=(), ini=""):
        self.test = test
        (test.dir / "php.ini").write_text(f"memory_limit=-1\n{ini}\n")
        self.process = test.start(
            [*prefix, harness.helper("threaded-host"), library or harness.php_file(ZTS, "lib/libphp.so"), buckets],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={"PHPRC": test.dir, "PATH": "/usr/bin:/bin"})
        self.main = self.read_thread()
        self.pid = self.process.pid
        if prefix:
            self.pid, = map(int, Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split())

    def read_thread(self):
        tid, address = self.process.stdout.readline().split()
        return Thread(int(tid), address.decode())

    def add(self, kind, code=None):
        line = kind
        if code:
            script = self.test.dir / f"thread{len(list(self.test.dir.glob('thread*.php')))}.php"
            script.write_text(f"<?php {code}")
            line += f" {script}"
        self.process.stdin.write(f"{line}\n".encode())
        self.process.stdin.flush()
        return self.read_thread()

    def add_sleeper(self, name, before=""):
        """A worker that is asleep in a function of that name by the time this returns."""
        mark = self.test.dir / f"{name}.mark"
        thread = self.add("worker", f"function {name}() {{ touch('{mark}'); sleep(600); }} {before} {name}();")
        harness.wait_for(mark.exists, "the thread to start")
        harness.wait_for(lambda: all(stat.read_text().rpartition(") ")[2][0] == "S"
                                     for stat in Path(f"/proc/{self.pid}/task").glob("*/stat")), "it to sleep")
        return thread
