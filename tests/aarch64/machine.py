"""An emulated aarch64 machine with no network or disk: it boots, runs inside.py and ends."""

import json
import shlex
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

import harness

TARGET = "8.2-arm64"
MESSAGE_MARK = "message: "

# No step of a test may take this long, though emulation is slow.
TIMEOUT = 5 * harness.TIMEOUT
LIFETIME = 3600

INIT = """#!/bin/busybox sh
/bin/busybox mkdir -p /proc /sys /dev /tmp /busybox
/bin/busybox --install -s /busybox
export PATH=/usr/bin:/usr/sbin:/busybox PIPESPY_TARGETS=/php PIPESPY_TEST_TIMEOUT={timeout}
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mkdir /dev/shm
ifconfig lo up
python3 /pipespy/tests/aarch64/inside.py {arguments}
poweroff -f
"""

UNUSED = ["-regex", r"\./usr/\(include\|share/\(doc\|locale\|man\)\)", "-o", "-name", "*.a"]


def archive(folder, into, *conditions):
    names = subprocess.run(["find", ".", *conditions, "-print0"], cwd=folder, stdout=subprocess.PIPE, check=True)
    subprocess.run([harness.need("cpio"), "--quiet", "-0o", "-Hnewc", "-R0:0"], cwd=folder, input=names.stdout,
                   stdout=into, check=True)


def write_initrd(initrd, build, arguments):
    """The kernel unpacks one archive over another: Debian's packages, then our files."""
    root = Path(harness.php_file(TARGET, "root"))
    archive(root, initrd, "(", *UNUSED, ")", "-prune", "-o")
    with tempfile.TemporaryDirectory(prefix="pipespy-") as name:
        ours = Path(name)
        ours.chmod(0o755)
        shutil.copytree(harness.TESTS, ours / "pipespy/tests")
        for part in ("bin", "tests", "static/bin"):
            shutil.copytree(build / part, ours / "pipespy/build" / part)
        shutil.copy(build / "optional.h", ours / "pipespy/build")
        (ours / "php/8.2/bin").mkdir(parents=True)
        (ours / "php/8.2/bin/php").symlink_to("/usr/bin/php8.2")
        (ours / "php/8.2/ext").symlink_to("/" / next(root.glob("usr/lib/php/2*")).relative_to(root))
        shutil.copytree(harness.ROOT / "libcommon/zend/layout/tables", ours / "pipespy/libcommon/zend/layout/tables")
        (ours / "init").write_text(INIT.format(timeout=TIMEOUT, arguments=shlex.join(arguments)))
        (ours / "init").chmod(0o755)
        archive(ours, initrd)


def messages(build, page_kib, words):
    """Yields what inside.py sends, under the kernel with pages of that size. Raises if it stops early."""
    kernel = harness.php_file(TARGET, f"vmlinuz-{page_kib}k")
    if not (build / "bin").exists():
        raise unittest.SkipTest(f"{build} is missing; make aarch64 builds it")
    with tempfile.NamedTemporaryFile(prefix="pipespy-") as initrd:
        write_initrd(initrd, build, [str(page_kib), *words])
        machine = subprocess.Popen(
            ["timeout", "--foreground", str(LIFETIME), harness.need("qemu-system-aarch64"), "-M", "virt",
             "-cpu", "neoverse-n1", "-smp", "2", "-m", "3G", "-nographic", "-nic", "none", "-no-reboot",
             "-kernel", kernel, "-initrd", initrd.name, "-append", "console=ttyAMA0 loglevel=1 panic=-1"],
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
        console = []
        with machine:
            try:
                for line in machine.stdout:
                    if not line.startswith(MESSAGE_MARK):
                        console.append(line)
                    elif message := json.loads(line[len(MESSAGE_MARK):]):
                        yield message
                    else:
                        return
            finally:
                machine.terminate()
    raise AssertionError("the machine stopped before its tests ended:\n" + "".join(console[-40:]))
