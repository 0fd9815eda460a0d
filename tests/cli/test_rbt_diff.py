"""rbt-diff: shares, their noise and their gate, and the flame graph."""

import json
import math
import random
import statistics
from collections import Counter

import flames
import harness
import traces
from traces import text


def trace(counts, **comments):
    """Samples of each "INNER OUTER..." stack."""
    return "".join(text(*stack.split(), **comments) * count for stack, count in counts.items())


def shares(rows):
    return [(row["function"], row["before_share"], row["after_share"]) for row in rows]


def significant(report):
    return {row["function"] for row in report["rows"] + report["self_rows"] if row["significant"]}


class TestCase(traces.TestCase):
    def diff(self, before, after, *args):
        return self.run_tool("rbt-diff", after, *args, self.file("before", before), "-")

    def report(self, before, after, *args):
        result = self.diff(before, after, "--json", *args)
        self.assertEqual(result.returncode, 0, result.stderr)
        return json.loads(result.stdout)


class RealPhp(TestCase):
    needs_quiet = True

    def record(self, seconds, percent, rate):
        return self.succeed([harness.tool("php-stackwalk"), "--bare", "-H", rate, "--", *harness.php(),
                             harness.workload("regression.php"), seconds, percent]).stdout

    def test_a_change_in_real_php_is_found_and_a_second_run_passes(self):
        before, again, after = self.record(0.6, 20, 1000), self.record(0.4, 20, 700), self.record(0.5, 80, 900)
        report = self.report(before, after)
        self.assertEqual({row["function"] for row in report["rows"][:2] if row["significant"]}, {"suspect", "steady"})
        row = next(row for row in report["rows"] if row["function"] == "suspect")
        self.assertAlmostEqual(row["after_share"] - row["before_share"], 0.6, delta=0.2)
        self.assert_refused(self.diff(before, after, "--fail-over=10"), 1, "suspect", "--fail-over allows 10")
        self.assertEqual(self.diff(before, again, "--fail-over=20").returncode, 0)


class RbtDiff(TestCase):
    def test_self_and_total_shares_for_unequal_lengths_and_periods(self):
        before = trace({"a main": 60, "old old main": 30, "main": 10}, period_us=5000)
        after = self.encode(trace({"a main": 200}, period_us=1000) + trace({"new a main": 80}, period_us=10000))
        report = self.report(before, after)
        self.assertEqual(shares(report["rows"]), [("new", 0, 0.8), ("a", 0.6, 1), ("old", 0.3, 0), ("main", 1, 1)])
        self.assertEqual(shares(report["self_rows"]),
                         [("new", 0, 0.8), ("a", 0.6, 0.2), ("old", 0.3, 0), ("main", 0.1, 0)])
        self.assertEqual((report["before"]["samples"], report["after"]["duration_us"]), (100, 1000000))
        self.assertEqual(shares(self.report(before, after, "--top=1", "--match=^a ", "--hide=main")["rows"]),
                         [("new", 0, 0.8)])

    def test_the_noise_of_large_samples_is_the_textbook_one(self):
        row = self.report(trace({"a": 4000, "b": 6000}), trace({"a": 2100, "b": 2900}))["rows"][0]
        z = statistics.NormalDist().inv_cdf(1 - 0.01 / 4 / 2)
        self.assertAlmostEqual(row["noise"], z * math.sqrt(0.4 * 0.6 / 10000 + 0.42 * 0.58 / 5000), delta=0.0003)

    def test_many_unchanged_functions_raise_no_alarm(self):
        dice = random.Random(5)
        names = [f"f{rank} main" for rank in range(400)]
        odds = [1 / (rank + 3) for rank in range(400)]
        alarms = 0
        for sizes in [(3000, 3000), (20000, 60), (100, 5000)] * 6:
            before, after = (trace(Counter(dice.choices(names, odds, k=size))) for size in sizes)
            alarms += bool(significant(self.report(before, after)))
        self.assertLessEqual(alarms, 1)

    def test_a_few_heavy_samples_are_not_taken_for_many(self):
        before = trace({"a": 1800, "b": 200}, period_us=100)
        self.assertEqual(significant(self.report(before, before + trace({"b": 1}, period_us=100000))), set())
        self.assertEqual(significant(self.report(before, before + trace({"b": 1000}, period_us=100))), {"a", "b"})

    def test_fail_over_needs_a_rise_beyond_both_the_limit_and_noise(self):
        before, after = trace({"a": 1000, "b": 1000}), trace({"a": 1200, "b": 800})
        failed = self.diff(before, after, "--fail-over=9.5")
        self.assert_refused(failed, 1, "share of a rose by 10.00 points")
        self.assertIn(b"slower", failed.stdout)
        self.assertEqual(self.diff(before, after, "--fail-over=10").returncode, 0)
        self.assertEqual(self.diff(before, before, "--fail-over=0").returncode, 0)
        self.assert_refused(self.diff(before, trace({"a": 8, "b": 2}), "--fail-over=5"), 0, "within sampling noise")

    def test_the_table_puts_real_changes_before_larger_noise(self):
        before, after = trace({"a": 500, "b": 470, "old": 30}), trace({"a": 540, "b": 460})
        lines = [line.split() for line in self.diff(before, after).stdout.decode().splitlines()]
        self.assertEqual([line[:3] + line[4:] for line in lines[5:8]],
                         [["3.0%", "0.0%", "-3.0", "gone", "old"], ["50.0%", "54.0%", "+4.0", "noise", "a"],
                          ["47.0%", "46.0%", "-1.0", "noise", "b"]])
        self.assertIn(b"No share has changed", self.diff(before, before * 2).stdout)

    def test_the_flame_graph_shows_what_vanished(self):
        before = trace({"same main": 500, "old main": 300, "grown main": 200})
        after = trace({"same main": 1010, "grown main": 990})
        boxes = flames.boxes(self.diff(before, after, "--flamegraph").stdout)
        same, old, grown = (boxes["main", name] for name in ("same", "old", "grown"))
        self.assertEqual((same.width, old.width, grown.width), (50.25, 15, 34.75))
        self.assertEqual(len(set(same.colour)), 1)
        self.assertGreater(old.colour[2], old.colour[0] + 100)
        self.assertGreater(grown.colour[0], grown.colour[2] + 50)
        self.assertIn("before 30.00%, after 0.00%: -30.00 points, beyond", old.figures)

    def test_odd_names_stay_plain_text(self):
        after = b'0 "\x1b[2J\xff /a.php:1\n\n' * 50
        result = self.diff(trace({"a": 50}), after, "--fail-over=1")
        self.assertIn(rb'"\x1b[2J\xff', result.stdout)
        self.assertIn(rb'"\x1b[2J\xff', result.stderr)
        self.assertEqual(significant(self.report(trace({"a": 50}), after)), {"a", '"\x1b[2J\ufffd'})

    def test_different_clocks_get_a_warning(self):
        self.assert_refused(self.diff(text("a"), text("a", clock="cpu")), 0, "wall and cpu")

    def test_refusals(self):
        self.assert_refused(self.diff(text("a"), ""), 1, "standard input", "no samples")
        self.assert_refused(self.diff(text("a"), text("b"), "--match=^b"), 1, "before", "--match")
        self.assert_refused(self.diff(text("a"), "prose\n"), 1, "not a trace")
        self.assert_refused(self.diff(text("a"), text("a"), "-o", self.dir / "before"), 1, "before")
        for args in (["--fail-over=5%"], ["--fail-over=nan"], ["--json", "--flamegraph"], ["--weight=bytes"], ["x"]):
            self.assertEqual(self.diff(text("a"), text("a"), *args).returncode, 2, args)
        self.assertEqual(self.run_tool("rbt-diff", "", "-", "-").returncode, 2)
