"""Emulated machines with Debian's kernels and no network or disk: each boots, runs one command and ends."""

import re
import shutil
import subprocess
import tempfile
import unittest
from collections import namedtuple
from pathlib import Path

import harness

# `target` is a folder of contrib/php-targets.
Architecture = namedtuple("Architecture", "name target emulator console")
AMD64 = Architecture("x86_64", "8.2-amd64", ["qemu-system-x86_64", "-M", "q35", "-cpu", "Nehalem"], "ttyS0")
ARM64 = Architecture("aarch64", "8.2-arm64", ["qemu-system-aarch64", "-M", "virt", "-cpu", "neoverse-n1"], "ttyAMA0")

Machine = namedtuple("Machine", "architecture kernel release page_kib")
MACHINES = {
    "amd64-5.10": Machine(AMD64, "vmlinuz-5.10", "5.10", 4),
    "amd64-6.1": Machine(AMD64, "vmlinuz-6.1", "6.1", 4),
    "arm64-6.1": Machine(ARM64, "vmlinuz-4k", "6.1", 4),
    "arm64-6.12": Machine(ARM64, "vmlinuz-16k", "6.12", 16),
}

# No step of a test may take this long, though emulation is slow.
TIMEOUT = 5 * harness.TIMEOUT
LIFETIME = 3600

INIT = f"""#!/bin/busybox sh
/bin/busybox mkdir -p /proc /sys /dev /tmp /busybox
/bin/busybox --install -s /busybox
export PATH=/pipespy/build/static/bin:/php/8.2/bin:/usr/bin:/usr/sbin:/busybox
export PIPESPY_TARGETS=/php PIPESPY_TEST_TIMEOUT={TIMEOUT}
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mkdir /dev/shm
ifconfig lo up
cd /pipespy
sh /command </dev/null
echo "the command ended with status $?"
poweroff -f
"""

UNUSED = ["-regex", r"\./usr/\(include\|share/\(doc\|locale\|man\)\)", "-o", "-name", "*.a"]


def archive(folder, into, *conditions):
    names = subprocess.run(["find", ".", *conditions, "-print0"], cwd=folder, stdout=subprocess.PIPE, check=True)
    subprocess.run([harness.need("cpio"), "--quiet", "-0o", "-Hnewc", "-R0:0"], cwd=folder, input=names.stdout,
                   stdout=into, check=True)


def write_initrd(initrd, architecture, build, command):
    """The kernel unpacks one archive over another: Debian's packages, then our files."""
    root = Path(harness.php_file(architecture.target, "root"))
    archive(root, initrd, "(", *UNUSED, ")", "-prune", "-o")
    with tempfile.TemporaryDirectory(prefix="pipespy-") as name:
        ours = Path(name)
        ours.chmod(0o755)
        shutil.copytree(harness.TESTS, ours / "pipespy/tests")
        # Only the cross build is linked against the machine's own libraries.
        for part in ["static/bin"] + ["bin", "tests"] * (architecture == ARM64):
            shutil.copytree(build / part, ours / "pipespy/build" / part)
        shutil.copy(build / "optional.h", ours / "pipespy/build")
        (ours / "php/8.2/bin").mkdir(parents=True)
        (ours / "php/8.2/bin/php").symlink_to("/usr/bin/php8.2")
        (ours / "php/8.2/bin/php-fpm").symlink_to("/usr/sbin/php-fpm8.2")
        (ours / "php/8.2/ext").symlink_to("/" / next(root.glob("usr/lib/php/2*")).relative_to(root))
        shutil.copytree(harness.ROOT / "libcommon/zend/layout/tables", ours / "pipespy/libcommon/zend/layout/tables")
        (ours / "command").write_text(command)
        (ours / "init").write_text(INIT)
        (ours / "init").chmod(0o755)
        archive(ours, initrd)


def console(machine, build, command):
    """Yields the lines that a shell command prints in the machine. Raises unless it ends with status 0."""
    architecture = machine.architecture
    kernel = harness.php_file(architecture.target, machine.kernel)
    program, *hardware = architecture.emulator
    if not (build / "static/bin").exists():
        raise unittest.SkipTest(f"{build}/static is missing; make static aarch64 builds it")
    with tempfile.TemporaryFile() as initrd:
        write_initrd(initrd, architecture, build, command)
        with subprocess.Popen(
                ["timeout", "--foreground", str(LIFETIME), harness.need(program), *hardware, "-accel", "tcg",
                 "-smp", "2", "-m", "3G", "-nodefaults", "-display", "none", "-serial", "stdio", "-nic", "none",
                 "-no-reboot", "-kernel", kernel, "-initrd", f"/dev/fd/{initrd.fileno()}",
                 "-append", f"console={architecture.console} loglevel=1 panic=-1"],
                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                errors="replace", pass_fds=[initrd.fileno()]) as emulator:
            try:
                for line in emulator.stdout:
                    if end := re.search(r"the command ended with status (\d+)$", line):
                        yield line[:end.start()]
                        if end.group(1) == "0":
                            return
                        raise AssertionError(end.group())
                    yield line
            finally:
                emulator.terminate()
    raise AssertionError("the machine stopped before the command ended")
