"""Where PHP is in the innermost frame: its line, and the built-ins that have no frame."""

import json
from collections import Counter

import harness
import sampling
import threads
from php_versions import on_versions

# Whether each sees the registers.
ENGINES = {"pause": True, "preempt": False} | dict.fromkeys(sampling.BPF, True)
NO_LINE = -1


def innermost_lines(samples, function):
    return Counter(sample.frames[0].line for sample in samples if sample.frames[0].function == function)


class Case(sampling.TestCase):
    def start_calling(self, code, command):
        """The code ends with a call, which is made for good. Returns once the first has ended."""
        start, _, call = code.rpartition(" work(")
        php = self.start_php(f"{start} work({call} echo PHP_EOL; for (set_time_limit(600);;) work({call}", command)
        php.stdout.readline()
        return php

    def each_engine(self, code, command, *options):
        """Yields each engine, whether it sees the registers, and its samples."""
        php = self.start_calling(code, command)
        for engine, has_registers in ENGINES.items():
            # The kernel has no registers of a process that has been queued since we came.
            clock = "--clock=cpu" if engine == "bpf" else "--clock=wall"
            samples = self.samples("-p", php.pid, "-H", 1000, "-l", 40, "--engine", engine, clock, *options)
            yield engine, has_registers, samples
        harness.stop(php)

    def assert_mostly(self, counts, wanted, share=0.7, message=None):
        self.assertGreater(counts[wanted], share * sum(counts.values()), (message, counts))


@harness.per_version
class LineShares(sampling.TestCase):
    needs_quiet = needs_full_speed = True

    @on_versions("7.3", "8.2", "8.5")
    def test_each_loop_has_the_share_that_php_measures(self, version):
        setting = sampling.Setting()
        setting.php = harness.php(version, opcache=True)
        for engine in (engine for engine, has_registers in ENGINES.items() if has_registers):
            run = sampling.profile("lines.php", [0.5], ["-H", 2000, "--engine", engine], setting)
            lines = innermost_lines(run.samples, "work")
            for line, share in run.output.items():
                self.assertAlmostEqual(lines[int(line)] / sum(lines.values()), share, delta=0.12, msg=(engine, lines))


@harness.per_version
class Lines(Case):
    AFTER_A_CALL = """function work(int $n) {
        $name = strrev("abc$n"); $x = 1.0;
        for ($i = 0; $i < $n; $i++) $x = $x * 1.0000001 + 1.0;
        return $x; }
        work(1000000);"""

    def check_loop(self, code, command, line):
        for engine, has_registers, samples in self.each_engine(code, command):
            lines = innermost_lines(samples, "work")
            if has_registers:
                # A thread that has waited for a CPU since the start has not yet shown them.
                lines.pop(NO_LINE, None)
            self.assert_mostly(lines, line if has_registers else NO_LINE, message=engine)

    @on_versions(*harness.PHP_VERSIONS, threads.ZTS)
    def test_a_loop_is_not_charged_to_the_call_before_it(self, version):
        self.check_loop(self.AFTER_A_CALL, harness.php(version, opcache=True), 3)

    def test_a_loop_is_not_charged_to_where_an_earlier_call_left_off(self):
        self.check_loop("""function work($n) {
            while (--$n > 0);
            return strrev("abc$n"); }
            work(1000000);""", harness.php(), 2)

    @on_versions("7.3", "8.5")
    def test_code_that_stores_its_position_keeps_its_line(self, version):
        code = """function work($list) {
            for ($i = 0; $i < 100; $i++) {
                $copy = $list;
                $copy[0] = $i;
            } }
            work(range(0, 50000));"""
        for engine, _, samples in self.each_engine(code, harness.php(version, opcache=True)):
            # One line frees the last copy, and the other makes the next.
            lines = innermost_lines(samples, "work")
            self.assertGreater(lines[3] + lines[4], 0.7 * len(samples), (engine, lines))

    def test_a_loop_on_the_stored_line_keeps_it(self):
        code = """function work($n) {
            strrev($n); while (--$n > 0);
            } work(1000000);"""
        for engine, _, samples in self.each_engine(code, harness.php()):
            self.assert_mostly(innermost_lines(samples, "work"), 2, message=engine)

    @on_versions("8.0", "8.5")
    def test_jit_code_has_no_line_and_its_caller_keeps_its_own(self, version):
        # The interpreter would store its position at the assignment to $list.
        code = """function work(int $n) {
            $list = [strrev("abc$n"), 0];
            for ($i = 0; $i < $n; $i++) $list[1] = $i;
            return $list; }
            work(1000000);"""
        for mode in ("tracing", "function"):
            for engine, _, samples in self.each_engine(code, harness.php(version, jit=mode)):
                self.assert_mostly(innermost_lines(samples, "work"), NO_LINE, message=(mode, engine))
                self.assertEqual({sample.frames[1].line for sample in samples if len(sample.frames) > 1} - {2}, {5})

    def test_a_jit_that_is_off_costs_no_line(self):
        self.check_loop(self.AFTER_A_CALL, harness.php("8.5", jit="off"), 3)

    def test_phpspy_keeps_the_first_line(self):
        for _, _, samples in self.each_engine(self.AFTER_A_CALL, harness.php(opcache=True), "--phpspy"):
            self.assertEqual(set(innermost_lines(samples, "work")), {1})

    def test_a_frame_without_a_line_keeps_its_file_in_every_format(self):
        php = self.start_calling(self.AFTER_A_CALL, harness.php(opcache=True))
        text = self.stackwalk("-p", php.pid, "-H", 1000, "-l", 20, "--engine=preempt").stdout
        place = f"work {php.script}:-1\n".encode()
        self.assertIn(place, text)
        trace = self.succeed([harness.tool("rbt-encode")], text).stdout
        self.assertEqual(self.succeed([harness.tool("rbt-decode")], trace).stdout.count(place), text.count(place))
        frames = json.loads(self.succeed([harness.tool("rbt-to-speedscope")], trace).stdout)["shared"]["frames"]
        self.assertIn({"name": "work", "file": php.script}, frames)
        self.assertNotRegex(self.succeed([harness.tool("rbt-to-callgrind")], trace).stdout, rb"(?m)^-")


@harness.per_version
class Frameless(Case):
    ROWS = "for ($i = 0; $i < 5000; $i++) $rows[] = \"row $i of some ordinary text\";"

    @on_versions("8.4", "8.5")
    def test_a_built_in_that_makes_its_result_early_is_seen(self, version):
        # The rows are left as they are, so that freeing the result takes next to no time.
        for name, needle in [("str_replace", "'ordinary words'"), ("preg_replace", r"'/\d+x/'")]:
            code = f"{self.ROWS} function work($rows) {{ return {name}({needle}, '', $rows); }} work($rows);"
            for engine, _, samples in self.each_engine(code, harness.php(version)):
                stacks = Counter(" ".join(sampling.names(sample)) for sample in samples)
                self.assert_mostly(stacks, f"{name} work <main>", 0.5, engine)

    @on_versions("8.4", "8.5")
    def test_it_is_not_charged_the_loop_after_it(self, version):
        code = """function work(array $rows, int $n) {
            $rows = [str_replace('a', 'b', $rows), $n];
            $last = str_replace('a', 'b', $rows[0]);
            while (--$n > 0);
            return $last; }
            work(['a'], 1000000);"""
        for engine, _, samples in self.each_engine(code, harness.php(version, opcache=True)):
            self.assert_mostly(Counter(sample.frames[0].function for sample in samples), "work", message=engine)
