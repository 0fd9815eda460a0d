"""rbt-filter, with its output read by the independent reader."""

import os
import subprocess
from pathlib import Path

import harness
import rbt_format
import traces
from rbt_format import COMPACT, EXAMPLE_A, EXAMPLE_B, REPEAT, definitions, event, header, metadata
from traces import feed, text

NOON = 1772366400  # 2026-03-01T12:00:00Z
POOL = "".join([text("a", "main", uri="/x", trace_ts=NOON, pid=1),
                text("b", "lib /vendor/l.php:1", "main", uri="/x/y", trace_ts=NOON + 1.5, pid=2),
                text("c", "main", trace_ts=NOON + 60, pid=3),
                text("d", "lib /vendor/l.php:1", uri="/z", trace_ts=NOON + 3600, pid=1)])


class Filter(traces.TestCase):
    def kept(self, data, *args, **options):
        return rbt_format.samples(self.output_of("rbt-filter", data, *args, **options))

    def test_each_test_chooses_its_samples(self):
        for args, leaves in [
                ([], "abcd"), (["--match=^lib "], "bd"), (["--exclude=/vendor/"], "ac"),
                (["--match=^lib ", "--exclude=^main "], "d"), (["--pid=1"], "ad"),
                (["--pid=2,3", "--pid=9"], "bc"), (["--from=1500ms"], "bcd"), (["--until=1.5"], "a"),
                (["--from=1m", "--until=1h"], "c"), ([f"--from=@{NOON + 1}.500001"], "cd"),
                (["--until=2026-03-01T12:01Z"], "ab"), (["--from=2026-03-01 14:01:00"], "cd"),
                (["--from=2026-03-01T14:00+01:00"], "d"), (["--pid=2,3", "--from=1s"], "bc"),
                (["--where=uri=/x"], "a"), (["--where=uri!=/x"], "bcd"), (["--where=uri~^/x"], "ab"),
                (["--where=uri!~^/x", "--where=pid=1"], "d"), (["--match=^lib ", "--hide=^lib "], "bd"),
                (["--no-line", "--match=^lib$"], "bd"), (["--no-line", "--exclude=/vendor/"], "ac")]:
            kept = self.kept(POOL, *args, env={**os.environ, "TZ": "EET-2"})
            self.assertEqual("".join(sample.frames[0].function for sample in kept), leaves, args)

    def test_joined_traces_keep_their_periods_and_all_else(self):
        joined = EXAMPLE_A + EXAMPLE_B + EXAMPLE_A
        self.assertEqual(self.kept(joined, "--hide=nothing"), rbt_format.samples(joined))
        self.assertEqual(self.kept(joined, "--where=host=w1"), rbt_format.samples(EXAMPLE_B))
        self.assertEqual([s.period_us for s in self.kept(joined, "--exclude=usleep")], [10000, 1000, 1000, 10000])

    def test_a_pid_may_be_the_segments(self):
        data = b"".join(header() + metadata(b"pid", pid) + definitions(pid) + event(COMPACT, 0) + event(REPEAT, 4)
                        for pid in (b"7", b"8"))
        self.assertEqual(self.kept(data, "--pid=8"), rbt_format.samples(data)[5:])

    def test_hiding_keeps_a_variable_above_its_frame_and_counts_emptied_samples(self):
        data = "0 x /a.php:7\n1 f /a.php:7\n# varpeek v = 1\n2 g /a.php:7\n\n" + text("x")
        result = self.run_tool("rbt-filter", data, "--hide=^x ")
        self.assert_refused(result, 0, "left out 1 sample ")
        self.assertEqual(self.decode(result.stdout), "0 f /a.php:7\n# varpeek v = 1\n1 g /a.php:7\n\n")

    def test_paths_are_mapped_by_whole_folders(self):
        data = text("f <internal>:-1", "{closure:/app/a.php:3} /app/a.php:4", "g /apple/b.php:1")
        [sample] = self.kept(data, "--map-path=/app/=/src", "--map-path=/=/root/")
        self.assertEqual([frame[:2] for frame in sample.frames],
                         [("f", "<internal>"), ("{closure:/src/a.php:3}", "/src/a.php"), ("g", "/root/apple/b.php")])

    def test_hostile_names_pass_unchanged(self):
        names = [b'"; </script>', b"\x1b[2J\0\n", b"\xff\xfe", b"$(id)"]
        data = header() + definitions(*names) + b"".join(event(COMPACT, n) for n in range(len(names)))
        self.assertEqual(self.kept(data, "--match=a.php"), rbt_format.samples(data))
        self.assertEqual(self.kept(data, r"--match=\xff"), rbt_format.samples(data)[2:3])

    def test_what_the_trace_lacks_is_named_with_how_to_record_it(self):
        for data, option, status, phrase in [
                (EXAMPLE_A, "--pid=1", 1, "-d p"), (EXAMPLE_A, "--from=1s", 1, "-d t"),
                (EXAMPLE_B, "--until=2026-03-01", 1, "no date"), (EXAMPLE_A, "--where=uri=/", 0, "with -r"),
                (EXAMPLE_A, "--match=nothing", 0, "no sample passed")]:
            result = self.run_tool("rbt-filter", data, option)
            self.assert_refused(result, status, phrase)
            self.assertEqual(result.stdout, b"")
        result = self.run_tool("rbt-filter", b"", "--pid=1")
        self.assertEqual((result.returncode, result.stdout, result.stderr), (0, b"", b""))

    def test_bad_usage(self):
        for args in [["--pid=a"], ["--from=soon"], [f"--from={NOON}"], ["--until=2026-02-30"], ["--where=uri"],
                     ["--where=uri~("], ["--map-path=/a"], ["--hide=a", "--hide=b"], ["--from=2s", "--until=1s"]]:
            self.assert_refused(self.run_tool("rbt-filter", b"", *args), 2, args[0].split("=")[0])

    def test_ever_new_names_take_bounded_memory(self):
        with open(self.dir / "out", "wb") as out:
            process = self.start_tool("rbt-filter", "--match=7x", "--hide=^main", stdout=out)
        for start in range(0, 100_000, 10_000):
            feed(process, "".join(text(f"f{n}{'x' * 1000}", "main") for n in range(start, start + 10_000)))
        peak_kib = int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0])
        self.assertEqual(process.communicate(), (None, b""))
        self.assertTrue(harness.is_sanitized() or peak_kib < 80 << 10, peak_kib)
        kept = rbt_format.samples((self.dir / "out").read_bytes())
        self.assertEqual([[frame.function.rstrip("x") for frame in sample.frames] for sample in kept],
                         [[f"f{n}"] for n in range(7, 100_000, 10)])

    def test_the_last_sample_of_a_growing_file_comes_out_while_php_is_quiet(self):
        trace, out = self.file("t.rbt", b""), self.file("out.rbt", b"")
        php = self.start([*harness.php(), "-r", "function nap() { sleep(600); } nap();"])
        encoder = self.start_tool("rbt-encode", "-o", trace)
        tail = self.start(["tail", "-c", "+1", "-f", trace], stdout=subprocess.PIPE)
        self.start([harness.tool("rbt-filter"), "--match=^nap ", "--hide=^sleep ", f"--pid={php.pid}", "-o", out],
                   stdin=tail.stdout)
        self.succeed([harness.tool("php-stackwalk"), "-p", php.pid, "-l3", "-dp", "-f", "sleep"], stdout=encoder.stdin)
        harness.wait_for(lambda: len(rbt_format.samples(out.read_bytes())) == 3, "all three samples")
        self.assertEqual({sample.frames[0].function for sample in rbt_format.samples(out.read_bytes())}, {"nap"})
