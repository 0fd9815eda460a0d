"""The aarch64 tier of `make test-all`: what the emulated machine found, and what is checked of it here."""

import base64
import os
import traceback
import unittest
import zlib

import harness
import heaps
import rdump
from aarch64 import machine

PAGE_KIBS = [4, 16]
SCENARIOS = {"objects": False, "shared": True}  # of heap.php, and whether with opcache
COUNT = 3000


class Layout(harness.TestCase):
    def test_the_arm64_headers_give_the_same_table(self):
        root = harness.php_file(machine.TARGET, "root")
        environment = dict(os.environ, CC=harness.need("aarch64-linux-gnu-gcc"),
                           EMULATOR=harness.need("qemu-aarch64"), QEMU_LD_PREFIX=root)
        headers, = (harness.PHP_TARGETS / machine.TARGET).glob("root/usr/include/php/2*")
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


def run_machine(build, page_kib, words, run_test):
    try:
        for message in machine.messages(build, page_kib, words):
            yield (message["rows"], message["seconds"]) if "rows" in message else run_test(Abroad(**message))
    except (AssertionError, unittest.SkipTest):
        yield [("failed", "machine", traceback.format_exc())], 0


def outcomes(build, words, run_test, is_named):
    """Yields rows and seconds, as run_test() returns them."""
    for test in unittest.defaultTestLoader.loadTestsFromTestCase(Layout):
        if is_named(test, words):
            yield run_test(test)
    for page_kib in PAGE_KIBS:
        for rows, seconds in run_machine(build, page_kib, words, run_test):
            yield [(outcome, f"aarch64/{page_kib}k {name}", detail) for outcome, name, detail in rows], seconds
