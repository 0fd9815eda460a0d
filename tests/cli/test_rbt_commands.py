"""What every reader of traces does alike: operands, gzip, pipes, usage, output and memory."""

import gzip
import os
import pty
import resource
import signal
import subprocess
import zlib
from pathlib import Path

import harness
import rbt_format
import traces
from rbt_format import COMPACT, EXAMPLE_A, EXAMPLE_B, STRING_DEF, definitions, event, header
from traces import TOOLS, feed, functions, text


def limit_file_size(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


class Input(traces.TestCase):
    def test_operands_of_any_kind_are_read_in_order(self):
        members = gzip.compress(text("c").encode()[:5]) + gzip.compress(b"") + gzip.compress(
            text("c").encode()[5:])
        paths = [self.file("1", text("a")), "-", self.file("empty", b""), self.file("2", members),
                 self.file("3.txt", gzip.compress(self.encode(text("d"))))]
        standard_input = self.encode(text("b"))
        expected = "".join(map(text, "abcd"))
        self.assertEqual(self.decode(standard_input, *paths), expected)
        self.assertEqual(self.decode(self.encode(standard_input, *paths)), expected)
        self.assertEqual(self.analyze(standard_input, *paths)["samples"], 4)

    def test_a_pipe_may_deliver_one_byte_at_a_time(self):
        plain = ("\ufeff" + text("a", "b", pid=1) * 2).encode()
        for data in [plain, EXAMPLE_A + EXAMPLE_B, gzip.compress(plain) * 2, gzip.compress(EXAMPLE_A)]:
            decoder = self.start_tool("rbt-decode")
            for byte in data:
                feed(decoder, bytes([byte]))
            self.assertEqual(decoder.communicate(), (self.output_of("rbt-decode", data), b""))

    def test_samples_are_passed_on_before_the_input_ends(self):
        decoder = self.start_tool("rbt-decode")
        for sample in [text("a", "b"), text("a", "b"), "0 a /a.php:7\t1 b /a.php:7\t\n"]:
            feed(decoder, sample)
            harness.wait_for(lambda: traces.unread_bytes(decoder.stdout) > 0, "the sample")
            self.assertEqual(os.read(decoder.stdout.fileno(), 999).decode(), text("a", "b"))

    def test_every_prefix_of_gzip_gives_whole_samples(self):
        sample = text("a", "b", "c")
        packed = gzip.compress(sample.encode() * 2, compresslevel=0)
        for length in range(1, len(packed)):
            result = self.run_tool("rbt-decode", packed[:length])
            self.assert_refused(result, 0, "cut-off")
            held = zlib.decompressobj(wbits=31).decompress(packed[:length])
            self.assertEqual(result.stdout.decode(), sample * held.count(b"\n\n"))

    def test_damaged_gzip_is_an_error_after_what_it_held(self):
        packed = gzip.compress(text("a").encode())
        for data in [packed[:-8] + b"12345678", packed + b"trailing"]:
            result = self.run_tool("rbt-decode", b"", self.file("t.gz", data))
            self.assert_refused(result, 1, "t.gz: byte 14", "damaged gzip")
            self.assertEqual(result.stdout.decode(), text("a"))

    def test_other_formats_are_named(self):
        for data, phrase in [(b"RDUMP\0\0\0\3\0\0\0", "heap dump"), (b"RELIMEM\0", "heap dump"),
                             (gzip.compress(b"RMEM\0\1\0\0"), "heap graph"),
                             ("# varpeek v = 1\r" + text("a").replace("\n", "\r"), "CR alone"),
                             (text("a").encode("utf-16"), "iconv"), (b"\xfd7zXZ\0", "xz -dc"),
                             (b"\x7fELF\2\1\1\0\0\n" + text("a").encode(), "not a trace")]:
            for tool in TOOLS:
                self.assert_refused(self.run_tool(tool, data), 1, phrase)

    def test_empty_input_is_an_empty_trace(self):
        self.assertEqual((self.encode(b""), self.decode(b""), self.analyze(b"")["samples"]), (b"", "", 0))

    def test_a_bad_operand_is_found_before_the_output_is_touched(self):
        kept = self.file("kept", "precious")
        for tool in TOOLS:
            self.assert_refused(self.run_tool(tool, b"", "-o", kept, "-", self.dir / "gone"), 1, "gone", "No such")
            self.assert_refused(self.run_tool(tool, b"", "-o", kept, self.dir), 1, "directory")
        self.assertEqual(kept.read_text(), "precious")


class Usage(traces.TestCase):
    def test_help_version_and_bad_usage(self):
        for tool in TOOLS:
            self.assertIn(b"Examples:", self.output_of(tool, b"", "--help"))
            self.assertRegex(self.output_of(tool, b"", "--version").decode(), rf"^{tool} \(pipespy\) \d")
            for option in ["--frobnicate", "-o", "--period=0", "--period=1ms"]:
                self.assert_refused(self.run_tool(tool, b"", option), 2, option.split("=")[0], "--help")

    def test_a_terminal_gets_no_binary_and_is_not_read_unasked(self):
        controller, terminal = pty.openpty()
        self.addCleanup(os.close, controller)
        self.addCleanup(os.close, terminal)
        self.assert_refused(self.run_tool("rbt-encode", text("a"), stdout=terminal), 2, "terminal", "> t.rbt")
        self.assert_refused(self.run_tool("rbt-analyze", b"", stdin=terminal), 2, "no input")


class Output(traces.TestCase):
    MANY = "".join(text(f"f{n}", "main", uri=f"/{n}") for n in range(3000))

    def test_the_output_option_writes_what_standard_output_would_get(self):
        path = self.file("in", self.MANY)
        for tool in TOOLS:
            self.assertEqual(self.output_of(tool, b"", path, "-o", self.dir / "out"), b"")
            self.assertEqual((self.dir / "out").read_bytes(), self.output_of(tool, b"", path, env={}))

    def test_an_input_is_never_the_output(self):
        path = self.file("t", text("a"))
        os.link(path, self.dir / "link")
        for tool in TOOLS:
            with open(path, "rb") as reading, open(path, "ab") as appending:
                for result in [self.run_tool(tool, b"", path, "-o", self.dir / "link"),
                               self.run_tool(tool, b"", "-o", path, stdin=reading),
                               self.run_tool(tool, b"", path, stdout=appending)]:
                    self.assert_refused(result, 1, "is also the output")
        self.assertEqual(path.read_text(), text("a"))

    def test_a_full_disk_is_one_message(self):
        for tool, args in [("rbt-encode", []), ("rbt-decode", []), ("rbt-analyze", ["--json"])]:
            with open("/dev/full", "wb") as full:
                self.assert_refused(self.run_tool(tool, self.MANY, *args, stdout=full), 1, "No space left")

    def test_a_file_that_could_not_grow_ends_in_a_whole_sample(self):
        out = self.dir / "out"
        for size in [*range(4000, 4060, 3), 70_000]:
            for tool in ["rbt-encode", "rbt-decode"]:
                result = self.run_tool(tool, self.MANY, "-o", out, preexec_fn=limit_file_size(size))
                self.assert_refused(result, 1, "out: cannot write")
                kept = self.succeed([harness.tool("rbt-decode"), out])
                self.assertEqual(kept.stderr, b"")
                self.assertGreater(out.stat().st_size, size - 200)
                self.assertTrue(self.MANY.startswith(kept.stdout.decode()))

    def test_a_closed_pipe_ends_it_quietly(self):
        reading, writing = os.pipe()
        os.close(reading)
        self.addCleanup(os.close, writing)
        for tool, args in [("rbt-encode", []), ("rbt-decode", []), ("rbt-analyze", ["--json"])]:
            result = self.run_tool(tool, text("a"), *args, stdout=writing)
            self.assertEqual((result.returncode, result.stderr), (-signal.SIGPIPE, b""))


class Memory(traces.TestCase):
    def peak_mib(self, tool, chunks, *args):
        """Feeds the tool, and reads its peak while it still runs. The output is in self.dir."""
        with open(self.dir / tool, "wb") as out:
            process = self.start_tool(tool, *args, stdout=out)
        for chunk in chunks:
            feed(process, chunk)
        status = Path(f"/proc/{process.pid}/status").read_text()
        _, stderr = process.communicate()
        self.assertEqual((process.returncode, stderr), (0, b""))
        # The sanitizer holds on to freed memory.
        return 0 if harness.is_sanitized() else int(status.split("VmHWM:")[1].split()[0]) / 1024

    def test_ever_new_names_and_values_take_bounded_memory(self):
        padding = "x" * 1000
        for name, make in [("names", lambda n: text(f"f{n}{padding}", "main")),
                           ("values", lambda n: text("main", k=f"{n}{padding}"))]:
            with self.subTest(name):
                chunks = ["".join(map(make, range(start, start + 10_000))).encode()
                          for start in range(0, 100_000, 10_000)]
                self.assertLess(self.peak_mib("rbt-encode", chunks), 70)
                self.assertLess(self.peak_mib("rbt-decode", [(self.dir / "rbt-encode").read_bytes()]), 90)
                self.assertTrue((self.dir / "rbt-decode").read_bytes() == b"".join(chunks))

    def test_one_segment_may_hold_more_stacks_than_the_tables(self):
        deep = bytes(50_000)
        stacks = [event(rbt_format.STACK_DEF, n, n + 1 + len(deep), bytes([1]) * (n + 1), deep)
                  + event(COMPACT, n) + event(COMPACT, 0) * 20 for n in range(300)]
        self.assertLess(self.peak_mib("rbt-analyze", [header() + definitions(b"f", b"g"), *stacks], "--json"), 110)
        report = traces.json_lines((self.dir / "rbt-analyze").read_bytes())[0]
        self.assertEqual(traces.counts(report["total"]), [("g", 6300), ("f", 6300)])

    def test_the_last_samples_outlive_the_tables(self):
        data = "".join(text(f"f{n}", *["g"] * 20_000) for n in range(230))
        tail = self.analyze(data, "--last=230", "--last-depth=1")["tail"]
        self.assertEqual([functions(sample) for sample in tail], [[f"f{n}"] for n in range(230)])

    def test_gzip_bombs_are_refused(self):
        strings = gzip.compress(event(STRING_DEF, 0, bytes(4 << 20)))
        for bomb, phrase in [(gzip.compress(bytes(4 << 20)) * 1000, "line is longer"),
                             (gzip.compress(header()) + strings * 1000, "definitions")]:
            result = self.run_tool("rbt-analyze", b"", self.file("bomb", bomb), stdin=subprocess.DEVNULL)
            self.assert_refused(result, 1, phrase, "limit")
