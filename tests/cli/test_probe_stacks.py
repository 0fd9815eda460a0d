"""php-probe --stacks, and what the trace tools make of a trace of calls."""

import json
import subprocess

import consumers
import harness
import probing

CALL = "0 {} a.php:1\n1 <main> a.php:9\n# clock = calls\n\n"


class Stacks(probing.TestCase):
    def test_stacks_are_those_of_debug_backtrace(self):
        code = """function mark() {
                $frames = debug_backtrace(); $line = 1;
                foreach ($frames as $frame) {
                    echo isset($frame['class']) ? "$frame[class]::" : '', $frame['function'], ":$line ";
                    $line = $frame['line'] ?? -1;
                }
                echo "<main>:$line\\n"; }
            function inner() { yield; mark(); }
            function middle() { yield from inner(); }
            function outer() { yield from middle(); }
            class Job { function each() {
                array_map('mark', [1]); } }
            (new Job)->each();
            foreach (outer() as $_);
            function task() { mark(); Fiber::suspend(); mark(); }
            function wake($fiber) { $fiber->resume(); }
            if (PHP_VERSION_ID >= 80100) { $fiber = new Fiber('task'); $fiber->start();
                wake($fiber); }"""
        for version, count in (("8.2", 4), ("7.4", 2)):
            result = self.probe(["--stacks", "-f", "^mark$"], code, version)
            self.assertEqual(probing.stacks(result.stdout),
                             [line.split() for line in result.stderr.decode().splitlines()])
            self.assertEqual(result.stdout.count(b"# clock = calls\n"), count)

    def test_callers_from_before_the_attachment_are_there(self):
        php = self.start_php('function leaf() {}\nfunction old() { echo "\\n"; fgets(STDIN); leaf(); }\nold();')
        probe = self.attach("--stacks", "-p", php.pid)
        self.step(php)
        self.assertEqual(probing.stacks(self.finish(probe)[0]), [["leaf:1", "old:2", "<main>:3"]])

    def test_a_stack_that_is_too_deep_is_lost_rather_than_cut(self):
        php = self.start_php("""function down($frames) {
            if ($frames == 1021) { echo "\\n"; fgets(STDIN); }
            if ($frames < 1031) down($frames + 1); } down(2);""")
        probe = self.attach("--stacks", "-p", php.pid)
        self.step(php)
        output, messages = self.finish(probe)
        self.assertEqual([len(stack) for stack in probing.stacks(output)], [1022, 1023, 1024])
        self.assertIn("lost 7 of the events: their stacks had more than", messages)

    def test_the_ranking_is_of_exact_calls(self):
        text = self.succeed([self.tool, "--stacks", "--", *harness.php(), harness.workload("probe_calls.php")]).stdout
        trace = self.succeed([harness.tool("rbt-encode")], text).stdout
        report = json.loads(self.succeed([harness.tool("rbt-analyze"), "--json", "--no-line"], trace).stdout)
        counts = {row["function"]: row["count"] for row in report["self"]}
        self.assertEqual((report["clock"], counts["aggregate"], counts["convert"], counts["read"]),
                         ("calls", 5, 200, 400))


class TracesOfCalls(harness.TestCase):
    def trace(self, name, **calls):
        text = "".join(CALL.format(function) * count for function, count in calls.items())
        (self.dir / name).write_bytes(self.succeed([harness.tool("rbt-encode")], text).stdout)
        return self.dir / name

    def output(self, tool, *arguments):
        return self.succeed([harness.tool(tool), *arguments]).stdout.decode()

    def test_reports_and_exports_speak_of_calls(self):
        trace = self.trace("t.rbt", read=30, save=10)
        report = self.succeed([harness.tool("rbt-analyze"), trace], stderr=subprocess.STDOUT).stdout.decode()
        self.assertIn("40 calls", report)
        self.assertNotRegex(report, "time|sampl")
        self.assertIn("total 75.00% (30 calls)", self.output("rbt-to-flamegraph", trace))
        self.assertIn("<main> a.php;read 30\n", self.output("rbt-to-folded", trace))
        profile, = json.loads(self.output("rbt-to-speedscope", trace))["profiles"]
        self.assertEqual((profile["unit"], profile["weights"]), ("none", [30, 10]))
        self.output("rbt-to-callgrind", "-o", self.dir / "out", trace)
        self.assertIn("events: Calls\n", (self.dir / "out").read_text())
        self.output("rbt-to-pprof", "-o", self.dir / "out", trace)
        top = consumers.pprof(self.dir / "out", "-top")
        self.assertRegex(top, r"Type: calls\n(.*\n)* +30 +75.00% .* read")
        self.assertNotIn("Duration", top)

    def test_a_comparison_is_of_counts_and_has_no_noise(self):
        before, after = self.trace("a.rbt", read=30, save=10, same=1), self.trace("b.rbt", read=60, save=21, same=1)
        text = self.output("rbt-diff", before, after)
        self.assertRegex(text, r"30 +60 +\+30 +read\n +10 +21 +\+11 +save\n\n")
        self.assertNotRegex(text, "time|noise|slower")
        rows = json.loads(self.output("rbt-diff", "--json", before, after))["self_rows"]
        self.assertEqual([(row["before_calls"], row["after_calls"], row["significant"]) for row in rows],
                         [(30, 60, True), (10, 21, True), (1, 1, False)])
        self.assertNotIn("noise", self.output("rbt-diff", "--flamegraph", before, after))

    def test_calls_and_time_are_not_mixed(self):
        calls, time = self.trace("calls.rbt", read=1), self.dir / "time.txt"
        time.write_text("0 read a.php:1\n\n")
        self.assert_refused(harness.run([harness.tool("rbt-analyze"), calls, time]), 1, "do not add up")
        self.assert_refused(harness.run([harness.tool("rbt-diff"), time, calls]), 1, "cannot be compared")
