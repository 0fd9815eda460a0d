"""Our stacks against the debug_backtrace() of the same process."""

import json
import re

import harness
import sampling
import threads
from sampling import Frame

ENGINES = ["preempt", "remote", "pause"]


def as_we_print(frame):
    function = frame["function"].replace(" ", "?")
    if frame["class"]:
        function = re.sub("\0.*", f":{frame['line']}", frame["class"]) + "::" + function
    if frame["file"] is None:
        return Frame(function, "<internal>", -1)
    return Frame(function, frame["file"].replace("\n", r"\n"), frame["line"])


def without_closure_line(frame):
    return frame._replace(function=re.sub(r"\{closure:\d+\}$", "{closure}", frame.function))


@harness.per_version
class Shapes(sampling.TestCase):
    def check_shapes(self, php, engines):
        script = harness.workload("shapes.php")
        shapes = self.succeed(php + [script, "--list"]).stdout.decode().split()
        self.assertGreaterEqual(len(shapes), 27)
        for number, shape in enumerate(shapes + ["recursion:10000"]):
            with self.subTest(shape):
                report = self.dir / f"{number}.json"
                target = self.start(php + [script, shape, report, 600])
                harness.wait_for(lambda: target.poll() is not None
                                 or report.exists() and sampling.state(target.pid) == "S", shape)
                expected = [as_we_print(frame) for frame in json.loads(report.read_text())["frames"]]
                for engine in engines:
                    # The second sample is made from what the first remembered.
                    for sample in self.samples("-p", target.pid, "-l", 2, "-H", 1000, "--engine", engine):
                        self.assertEqual([without_closure_line(f) for f in sample.frames], expected, engine)
                harness.stop(target)

    @harness.for_each_php
    def test_every_shape_matches_the_backtrace(self, version):
        self.check_shapes(harness.php(version), ENGINES)

    @harness.for_each_php
    def test_every_shape_matches_the_backtrace_with_opcache(self, version):
        self.check_shapes(harness.php(version, opcache=True), ["preempt"])

    def test_every_shape_on_a_thread_safe_build(self):
        self.check_shapes(harness.php(threads.ZTS), ENGINES)
        self.check_shapes(harness.php(threads.ZTS, opcache=True), ["preempt"])

    def check_shapes_under_jit(self, mode):
        # Everything is compiled at its first run.
        eager = [f"-dopcache.jit_hot_{kind}=1" for kind in ("func", "loop", "return", "side_exit")]
        for version in "8.0", threads.ZTS, "8.5":
            with self.subTest(version):
                self.check_shapes(harness.php(version, jit=mode) + eager, ["preempt"])

    def test_every_shape_under_the_tracing_jit(self):
        self.check_shapes_under_jit("tracing")

    def test_every_shape_under_the_function_jit(self):
        self.check_shapes_under_jit("function")

    def lines_of(self, code, version):
        php = self.start_asleep(code, harness.php(version))
        sample, = self.samples("-p", php.pid, "-l", 1)
        return [(frame.function, frame.line) for frame in sample.frames]

    @harness.for_each_php
    def test_a_closure_is_named_for_its_first_line(self, version):
        (name, line), = self.lines_of("\n\n$f = function () {\nsleep(600);\n};\n$f();", version)[1:2]
        self.assertRegex(name, r"^\{closure:3\}$" if version < "8.4" else r"^\{closure:/.*\.php:3\}$")
        self.assertEqual(line, 4)

    @harness.for_each_php
    def test_a_delegating_generator_stands_on_its_yield_from(self, version):
        code = """
            function inner() { sleep(600); yield; }
            function outer() {
                $result = yield from inner();
                return $result;
            }
            foreach (outer() as $_);"""
        self.assertEqual(self.lines_of(code, version), [("sleep", -1), ("inner", 2), ("outer", 4), ("<main>", 7)])

    @harness.for_each_php
    def test_a_frame_that_an_exception_is_leaving_keeps_its_line(self, version):
        code = """
            class Slow { function __destruct() { sleep(600); } }
            function fail() {
                $slow = new Slow();
                throw new Exception();
            }
            fail();"""
        self.assertEqual(self.lines_of(code, version), [("sleep", -1), ("Slow::__destruct", 2), ("<main>", 7)])

    @harness.for_each_php
    def test_a_built_in_is_shown_only_while_it_runs(self, version):
        # From 8.4 on these calls have no frame, and the opline stays on them after they return.
        php = self.start_php("""
            function search($list) { for (;;) { $found = in_array(-1, $list); } }
            search(range(0, 100000));""", harness.php(version))
        leaves = [sampling.names(s)[0] for s in self.samples("-p", php.pid, "-l", 200, "-H", 1000)]
        self.assertGreater(leaves.count("in_array"), 180)

        php = self.start_php("""
            function idle($list) { $found = in_array(-1, $list); for ($i = 0;; $i++); }
            idle([1]);""", harness.php(version))
        leaves = [sampling.names(s)[0] for s in self.samples("-p", php.pid, "-l", 200, "-H", 1000)]
        self.assertGreater(leaves.count("idle"), 195)

    @harness.for_each_php
    def test_the_top_level_of_php_r_has_no_file(self, version):
        code = "function f() { usleep(300000); } f();"
        stacks = {sample.frames for sample in self.samples("--", *harness.php(version), "-r", code)}
        self.assertIn((Frame("usleep", "<internal>", -1), Frame("f", "Command line code", 1),
                       Frame("<main>", "<internal>", -1)), stacks)

    def test_a_stack_past_the_limit_is_kept_and_marked(self):
        php = self.start_asleep("function down($n) { $n ? down($n - 1) : sleep(600); } down(300000);")
        sample, = self.samples("-p", php.pid, "-l", 1)
        self.assertEqual(sampling.names(sample), ["sleep"] + ["down"] * 99998 + ["<elided>"])
