"""The .rbt format: what we write, what others may write, and damage."""

import hashlib
import random

import harness
import rbt_format
import traces
from rbt_format import (ANNOTATION, CHECKPOINT, COMPACT, EXAMPLE_A, EXAMPLE_B, FRAME_DEF, PID_SAMPLE, REPEAT,
                        SAMPLE, SEGMENT_END, STACK_DEF, STRING_DEF, definitions, event, header, metadata)
from traces import counts, functions, text

EXAMPLE_A_TEXT = (text("usleep <internal>:-1", "App\\Job::run /a.php:300", u="/x", period_us=10000) * 4
                  + text("App\\Job::run /a.php:300", period_us=10000))
START = header() + definitions(b"f", b"g")


def seconds(time_us):
    return "%d.%06d" % divmod(time_us, 1_000_000)


class Writing(traces.TestCase):
    def test_the_published_example_is_written_byte_for_byte(self):
        self.assertEqual(hashlib.sha256(EXAMPLE_A + EXAMPLE_B).hexdigest(), rbt_format.EXAMPLE_SHA256)
        self.assertEqual(self.encode(b"", self.file("a.txt", EXAMPLE_A_TEXT)), EXAMPLE_A)
        self.assertEqual(self.encode(EXAMPLE_B), EXAMPLE_B + event(CHECKPOINT, 2, 1, 2) + event(SEGMENT_END))

    def test_the_first_releases_file_still_opens(self):
        expected = (harness.DATA / "version1.txt").read_text(encoding="utf-8")
        self.assertEqual(self.decode(b"", harness.DATA / "version1.rbt"), expected)
        self.assertEqual(self.decode(self.encode(expected)), expected)

    def test_a_reader_that_knows_no_extension_reads_our_files(self):
        found = rbt_format.samples(self.encode((harness.DATA / "version1.txt").read_bytes()))
        self.assertEqual([sample.pid for sample in found], [None] * 4 + [4242, 4243, None, 7])
        self.assertEqual([sample.elapsed_us for sample in found[3:]], [None, 0, 0, 1050, None])
        self.assertEqual(found[4].metadata, {"clock": "cpu", "time_origin_us": "1790000000000250"})
        self.assertEqual(found[3].frames[2], ("<main>", "/srv/f.php", 0, None, None))
        self.assertEqual(found[3].annotations, {
            "varpeek n@/srv/f.php:4": "2", "uri": "/größe?a = b", "qstring": "", "mem": "395312 2097152",
            "glopeek server.REQUEST_METHOD": "GET"})

    def test_every_name_joins_up_again(self):
        names = ["::f", "\\f", "A::", "A\\", "A\\::f", "\\A::f", "A:::f", "A\\\\B::f", "::", "\\",
                 "App\\Job::App\\{closure}", "{closure:App\\Job::run():7}"]
        sample, = rbt_format.samples(self.encode(text(*names)))
        self.assertEqual([frame.function for frame in sample.frames], names)

    def test_random_traces_come_back_the_same_and_joined_files_too(self):
        rng = random.Random(7)
        parts = []
        for _ in range(60):
            fixed = rng.choice([{}, {"period_us": rng.choice([1, 1000])}, {"period_us": 10101, "clock": "cpu"}])
            is_timed, has_pid, time_us, part = rng.random() < .6, rng.random() < .5, 1_790_000_000_000_000, ""
            for _ in range(rng.randrange(1, 30)):
                time_us += rng.choice([0, 1, 10101, 10101, -300, -20_000_000, 10 ** 10])
                comments = {**rng.choice([{}, {}, {"uri": "/a\tb "}, {"tid": 3, "k": ""}]), **fixed,
                            **({"trace_ts": seconds(time_us)} if is_timed else {}),
                            **({"pid": rng.randrange(3)} if has_pid else {})}
                part += text(*rng.choices("abc", k=rng.randrange(1, 4)), **comments) * rng.choice([1, 1, 2, 5])
            parts.append(part)
        whole = "".join(parts)
        trace = self.encode(whole)
        self.assertEqual(self.decode(trace), whole)
        self.assertEqual(self.decode(self.encode(trace)), whole)
        self.assertEqual(len(rbt_format.samples(trace)), whole.count("\n\n"))
        self.assertEqual(self.decode(b"".join(map(self.encode, parts))), whole)

    def test_samples_slightly_out_of_order_share_a_segment(self):
        data = "".join(text("f", trace_ts=seconds(10 ** 15 + n * 1000 - n % 2 * 1500)) for n in range(100))
        self.assertEqual(len(rbt_format.segments(self.encode(data))), 1)

    def test_period_is_only_for_text_that_states_none(self):
        trace = self.encode(text("f") + text("f", period_us=500), "--period=2000")
        self.assertEqual([sample.period_us for sample in rbt_format.samples(trace)], [2000, 500])

    def test_huge_repeats_stay_counts(self):
        trace = self.encode((START + event(COMPACT, 0) + event(REPEAT, 2 ** 62)) * 3)
        repeats = [body for kind, body, _ in rbt_format.events(trace) if kind == REPEAT]
        self.assertEqual(sum(rbt_format.Cursor(body).number() for body in repeats)
                         + sum(kind == COMPACT for kind, _, _ in rbt_format.events(trace)), 3 * (2 ** 62 + 1))


class Reading(traces.TestCase):
    def assert_leaves(self, data, expected):
        """rbt-analyze has a path of its own for counting, so it is asked too."""
        self.assertEqual([functions(sample)[0] for sample in self.samples(data)], list(expected))
        self.assertEqual(dict(counts(self.analyze(data)["self"])),
                         {name: expected.count(name) for name in expected})

    def test_the_published_example(self):
        self.assertEqual(self.decode(EXAMPLE_A), EXAMPLE_A_TEXT)
        self.assertEqual(self.samples(EXAMPLE_A + EXAMPLE_B)[5:], [{
            "frames": [{"function": "read", "file": "libc.so.6", "line": 0, "native_offset": 0x12},
                       {"function": "<main>", "file": "/a.php", "line": 9, "opcode": "ZEND_ECHO"}],
            "period_us": 1000, "annotations": {}, "metadata": {"host": "w1"}, "pid": pid, "time_us": time_us,
        } for pid, time_us in [(4242, 0), (4243, 1003)]])

    def test_every_prefix_gives_the_samples_that_it_holds(self):
        data = EXAMPLE_A + EXAMPLE_B + (harness.DATA / "version1.rbt").read_bytes()
        ends = [0] + [end for _, _, end in rbt_format.events(data)]
        for length in range(0, len(data) + 1, harness.stride()):
            whole = max(end for end in ends if end <= length)
            result = self.succeed([harness.tool("rbt-decode")], data[:length])
            self.assertEqual(result.stdout.count(b"\n\n"), len(rbt_format.samples(data[:whole])), length)
            self.assertEqual(b"cut-off" in result.stderr, whole != length, length)

    def test_ids_may_be_huge_and_in_any_order(self):
        big = 2 ** 63 - 1
        self.assert_leaves(header() + event(STRING_DEF, big, b"f") + event(STRING_DEF, 1) + event(STRING_DEF, 0)
                           + event(STACK_DEF, big, 1, 2 ** 40) + event(FRAME_DEF, 2 ** 40, 0, 0, 1, big, 0, 1)
                           + event(COMPACT, big) * 20, "f" * 20)

    def test_a_second_definition_replaces_the_first(self):
        run = event(COMPACT, 0) * 20
        self.assert_leaves(START + run + event(STACK_DEF, 0, 1, 1) + run + event(STRING_DEF, 3, b"h") + run
                           + event(FRAME_DEF, 1, 0, 0, 0, 3, 1, 7) + run, "f" * 20 + "g" * 40 + "h" * 20)

    def test_unknown_events_extra_bytes_and_padded_numbers_are_passed_over(self):
        self.assert_leaves(START + event(0, b"x") + event(0x7f, b"\x08\x01") + event(SAMPLE, 0, b"more")
                           + event(COMPACT, b"\x81" + b"\x80" * 8 + b"\0") + event(REPEAT, 0)
                           + event(CHECKPOINT, 9, 9, 9) + event(REPEAT, 2) + event(SEGMENT_END) + b"\n", "fggg")

    def test_a_repeat_or_annotation_belongs_to_the_last_of_many_samples(self):
        self.assert_leaves(START + (event(COMPACT, 0) + event(PID_SAMPLE, 1, 70000)) * 20 + event(REPEAT, 5)
                           + event(SAMPLE, 0) * 20 + event(ANNOTATION, 1, 2, 3) + event(COMPACT, 1) * 20,
                           "fg" * 20 + "g" * 5 + "f" * 20 + "g" * 20)

    def test_annotations_are_a_map_and_a_second_event_replaces_them(self):
        many = b"".join(event(STRING_DEF, n, b"k%d" % n) for n in range(4, 40))
        pairs = [field for n in [*range(4, 40), 4] for field in (n, 2)][:-1] + [3]
        data = (START + event(COMPACT, 0) + event(ANNOTATION, 1, 1, 1) + event(ANNOTATION, 3, 2, 1, 3, 1, 2, 3)
                + event(COMPACT, 0) + many + event(ANNOTATION, 37, *pairs))
        self.assertEqual(self.decode(data), "".join(text("f", **sample.annotations, period_us=10000)
                                                    for sample in rbt_format.samples(data)))

    def test_a_sample_without_a_delta_has_no_time(self):
        data = (header(timed=True) + definitions(b"f") + event(SAMPLE, 0, 5) + event(REPEAT, 1)
                + event(SAMPLE, 0) + event(COMPACT, 0) + event(SAMPLE, 0, 6))
        self.assertEqual([sample.get("time_us") for sample in self.samples(data)], [5, 5, None, None, 11])

    def test_a_sample_without_frames_still_counts(self):
        data = header() + event(STACK_DEF, 0, 0) + event(COMPACT, 0)
        self.assertEqual([sample["frames"] for sample in self.samples(self.encode(data))], [[]])
        self.assertEqual(self.analyze(self.decode(data))["samples"], 1)
        self.assertEqual([self.analyze(data)[key] for key in ("samples", "matched")], [1, 0])

    def test_names_cannot_forge_lines_or_drive_a_terminal(self):
        name = b'a b\n\n0 x\x1b[2J\xc2\x9b"\\\0\xff'
        data = header(10101) + definitions(name) + event(COMPACT, 0) + event(ANNOTATION, 1, 2, 2)
        start, end = rb'a b\n\n0 x\x1b[2J\u009b"', b"\\\\x00\xff"
        self.assertEqual(self.output_of("rbt-decode", data).splitlines(), [
            b"0 %s /a.php:7" % (start.replace(b" ", b"?") + end), rb"# %s = %s\\\x00\xff" % (start + end, start),
            b"# escaped = value above", b""])
        shown = name.decode(errors="replace")
        sample, = self.samples(data)
        self.assertEqual((functions(sample), sample["annotations"]), ([shown], {shown: shown}))

    def test_a_huge_repeat_is_streamed(self):
        decoder = self.start_tool("rbt-decode", self.file("t.rbt", START + event(COMPACT, 0)
                                                          + event(REPEAT, 2 ** 62)))
        expected = text("f", period_us=10000).encode() * 50_000
        self.assertEqual(decoder.stdout.read(len(expected)), expected)


class Damage(traces.TestCase):
    def test_a_fault_is_named_with_its_byte_after_the_samples_before_it(self):
        long_string = event(STRING_DEF, 9, b"x" * (1 << 20))
        faults = [
            (b"", event(COMPACT, 91), "stack 91 is not defined"),
            (event(STACK_DEF, 2, 1, 55), event(COMPACT, 2), "frame 55 is not defined"),
            (b"", event(FRAME_DEF, 2, 0, 0, 0, 77, 1, 7), "string 77 is not defined"),
            (b"", event(FRAME_DEF, 2, 0, 0, 0), "too short"),
            (b"", event(STACK_DEF, 2, 3, 0, 0), "too short"),
            (b"", event(PID_SAMPLE, 0), "too short"),
            (b"", event(STACK_DEF, 2, 2 ** 40), "100000 frames"),
            (b"", event(ANNOTATION, 2 ** 40), "100000 annotations"),
            (b"", bytes([STRING_DEF]) + rbt_format.varint(2 ** 24 + 1), "over the limit"),
            (b"", event(REPEAT, 2 ** 63), "larger than"),
            (b"", event(COMPACT, b"\x80" * 10 + b"\0"), "larger than"),
            (event(REPEAT, 0), event(ANNOTATION, 0), "annotation has no sample"),
            (header(), event(REPEAT, 1), "repeat has no sample"),
            (event(SEGMENT_END), event(COMPACT, 0), "not a header"),
            (b"", b"RELY" + header()[4:], "header is damaged"),
            (b"", header(version=2), "version is 2"),
            (b"", metadata(b"time_origin_us", b"soon"), "not a number"),
            (header(timed=True) + definitions(b"f") + metadata(b"time_origin_us", b"5"),
             event(SAMPLE, 0, 2 ** 63 - 1), "out of range"),
            (long_string + event(FRAME_DEF, 2, 0, 0, 0, 9, 1, 7) + event(STACK_DEF, 2, 99, *[2] * 99),
             event(COMPACT, 2), "64 MiB"),
            (long_string, event(ANNOTATION, 99, *[9] * 198), "64 MiB"),
        ]
        for before, fault, phrase in faults:
            with self.subTest(phrase):
                sound = START + event(COMPACT, 0) * 30 + before
                path = self.file("bad.rbt", sound + fault + event(COMPACT, 1) * 30)
                results = [self.run_tool("rbt-encode", b"", path), self.run_tool("rbt-decode", b"", path),
                           self.run_tool("rbt-analyze", b"", path)]
                for result in results:
                    self.assert_refused(result, 1, f"bad.rbt: byte {len(sound)}: ", phrase)
                self.assertEqual(len(rbt_format.samples(results[0].stdout)), 30)
                self.assertEqual(results[1].stdout.decode(), text("f", period_us=10000) * 30)
                self.assertIn(b"| 30    | 100.0% | f /a.php:7 |", results[2].stdout)

    def test_a_total_that_would_overflow_is_refused(self):
        half = START + event(COMPACT, 0) + event(REPEAT, 2 ** 62)
        self.assertEqual(self.analyze(half)["self"][0]["count"], 2 ** 62 + 1)
        self.assert_refused(self.run_tool("rbt-analyze", half * 2), 1, "byte", "2^63 - 1 samples")

    def test_random_damage_ends_in_a_result_or_one_message(self):
        rng = random.Random(3)
        originals = [(harness.DATA / name).read_bytes() for name in ("version1.rbt", "version1.txt")]
        for attempt in range(200):
            data = bytearray(originals[attempt % 2])
            for _ in range(rng.randrange(1, 4)):
                at = rng.randrange(len(data))
                data[at:at + rng.randrange(2)] = rng.choice([b"", b"\n", b"\t", bytes([rng.randrange(256)])])
            result = self.run_tool(*[("rbt-encode", bytes(data)), ("rbt-analyze", bytes(data), "--json"),
                                     ("rbt-analyze", bytes(data), "--json", "--last=3")][attempt % 3])
            self.assertIn(result.returncode, (0, 1), data)
            self.assertLessEqual(len(result.stderr.splitlines()), 1, data)
