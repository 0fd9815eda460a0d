"""The emulated tier of `make test-all`: what the machines found, and what is checked of it here."""

import base64
import json
import os
import shlex
import traceback
import unittest
import zlib

import harness
import heaps
import rdump
from emulated import machine

MESSAGE_MARK = "message: "
SCENARIOS = {"objects": False, "shared": True}  # of heap.php, and whether with opcache
COUNT = 3000


class Layout(harness.TestCase):
    def test_the_arm64_headers_give_the_same_table(self):
        root = harness.php_file(machine.ARM64.target, "root")
        environment = dict(os.environ, CC=harness.need("aarch64-linux-gnu-gcc"),
                           EMULATOR=harness.need("qemu-aarch64"), QEMU_LD_PREFIX=root)
        headers, = (harness.PHP_TARGETS / machine.ARM64.target).glob("root/usr/include/php/2*")
        for options in ([], ["--zts"]):
            generated = self.succeed([harness.ROOT / "contrib/layout/generate", *options, headers], env=environment)
            self.assertEqual(generated.stdout.decode(),
                             (harness.ROOT / "libcommon/zend/layout/tables/php82.inc").read_text())


class CarriedHeap(heaps.Heap):
    """A heap that was dumped in the machine, with what PHP said of it there."""

    def __init__(self, message, folder):
        self.rdump, self.rmem = folder / "heap.rdump", folder / "heap.rmem"
        self.usage = message["usage"]
        self.after_drop = message["after_drop"]
        self.rdump.write_bytes(zlib.decompress(base64.b64decode(message["rdump"])))
        heaps.checked([harness.tool("heap-graph"), self.rdump, "-o", self.rmem])

    def drop_subject(self):
        return self.after_drop


class Abroad(heaps.TestCase):
    def __init__(self, **message):
        super().__init__("test_a_dump_gives_the_same_figures_on_the_host")
        self.message = message

    def id(self):
        return f"{super().id()}_{self.message['scenario']}"

    def test_a_dump_gives_the_same_figures_on_the_host(self):
        heap = CarriedHeap(self.message, self.dir)
        self.assertIn("aarch64", rdump.parse(heap.rdump.read_bytes()).trailer)
        report = self.assert_books_balance(heap)
        self.assertEqual(heaps.counts(report), {"Order": COUNT})
        self.assert_retains_what_is_freed(heap)
        self.assertEqual(report, self.message["report"])


def run_machine(name, build, words, run_test):
    command = shlex.join(["python3", "tests/emulated/inside.py", name, *words])
    other_lines = []
    try:
        for line in machine.console(machine.MACHINES[name], build, command):
            if not line.startswith(MESSAGE_MARK):
                other_lines.append(line)
                continue
            message = json.loads(line[len(MESSAGE_MARK):])
            yield (message["rows"], message["seconds"]) if "rows" in message else run_test(Abroad(**message))
    except (AssertionError, unittest.SkipTest):
        yield [("failed", "machine", "".join(other_lines[-40:]) + traceback.format_exc())], 0


def outcomes(build, words, run_test, is_named):
    """Yields rows and seconds, as run_test() returns them. A word that names a machine picks that one."""
    named = [word for word in words if word in machine.MACHINES]
    for test in unittest.defaultTestLoader.loadTestsFromTestCase(Layout):
        if is_named(test, words):
            yield run_test(test)
    for name in named or machine.MACHINES:
        folder = build / "aarch64" if machine.MACHINES[name].architecture == machine.ARM64 else build
        for rows, seconds in run_machine(name, folder, [word for word in words if word not in named], run_test):
            yield [(outcome, f"{name} {test}", detail) for outcome, test, detail in rows], seconds
