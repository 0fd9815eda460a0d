"""What the trace tools make of a trace of allocations. test_exports.py has the exporters' own consumers."""

import json

import flames
import traces
from traces import allocation, text

BEFORE = allocation(5 << 32, "load", "main") + allocation(1000, "parse", "main") * 3 + allocation(24, "main")
AFTER = allocation(5 << 32, "load", "main") + allocation(1000, "parse", "main") * 5 + allocation(24, "main")
LIVE = allocation(2048, "load", "main", key="live_bytes")


class Bytes(traces.TestCase):
    def weights(self, data, *args):
        return {row["function"]: row["weight"] for row in self.analyze(data, "--no-line", *args)["self"]}

    def diff(self, before, after, *args):
        return self.run_tool("rbt-diff", after, self.file("before", before), "-", *args)

    def test_bytes_outlast_every_filter(self):
        encoded = self.encode(BEFORE)
        for data in (BEFORE, encoded, self.decode(encoded), self.output_of("rbt-recover", encoded),
                     self.output_of("rbt-filter", BEFORE, "--match=main")):
            self.assertEqual(self.weights(data), {"load": 5 << 32, "parse": 3000, "main": 24})
        self.assertEqual(self.weights(self.output_of("rbt-filter", encoded, "--hide=^parse", "--exclude=^load")),
                         {"main": 3024})

    def test_reports_say_which_bytes(self):
        self.assertIn(b"20.0 GiB allocated", self.run_tool("rbt-analyze", BEFORE).stderr)
        self.assertIn(b"2.0 KiB still held", self.run_tool("rbt-analyze", LIVE).stderr)
        self.assertIn(b"2.0 KiB still held", self.output_of("rbt-to-flamegraph", LIVE))
        self.assertEqual(self.analyze(LIVE)["duration_us"], 0)

    def test_what_does_not_add_up_is_refused(self):
        for other in (LIVE, text("f"), text("f", clock="calls")):
            for data in (BEFORE + other, other + BEFORE):
                self.assert_refused(self.run_tool("rbt-analyze", data), 1, "do not add up")
            self.assert_refused(self.diff(BEFORE, other), 1, "record both in the same way")
        for bad in (text("f", clock="bytes"), allocation("-5", "f"), allocation("1e3", "f")):
            self.assert_refused(self.run_tool("rbt-analyze", bad), 1, "no whole number")
        self.assert_refused(self.run_tool("rbt-analyze", allocation(1 << 62, "f") * 3), 1, "damaged")

    def test_bytes_are_never_taken_for_time(self):
        self.assert_refused(self.run_tool("rbt-analyze", BEFORE, "--weight=time"), 1, "has no time")
        self.assert_refused(self.run_tool("rbt-report", BEFORE), 1, "of allocations", "rbt-analyze")

    def test_a_diff_is_exact_and_in_bytes(self):
        report = json.loads(self.diff(BEFORE, AFTER, "--json").stdout)
        self.assertEqual([(row["function"], row["before_bytes"], row["after_bytes"], row["before_us"])
                          for row in report["self_rows"] if row["significant"]], [("parse", 3000, 5000, None)])
        self.assertRegex(self.diff(BEFORE, AFTER).stdout.decode(), r"2\.9 KiB +4\.9 KiB +\+2\.0 KiB +parse")
        boxes = flames.boxes(self.diff(BEFORE, AFTER + BEFORE, "--flamegraph").stdout)
        self.assertIn("before 20.0 GiB, after 40.0 GiB", boxes["main", "load"].figures)

    def test_the_gate_sees_everything_grow(self):
        result = self.diff(BEFORE, BEFORE * 2, "--fail-over=99")
        self.assertEqual(result.returncode, 1)
        self.assertIn(b"the total bytes rose by 100.00 points (from 20.0 GiB to 40.0 GiB)", result.stderr)
        self.assertEqual(self.diff(BEFORE, BEFORE * 2, "--fail-over=100").returncode, 0)
        self.assertEqual(self.diff(BEFORE, BEFORE * 2, "--fail-over=1", "--basis=share").returncode, 0)
