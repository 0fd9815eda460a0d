"""php-probe --count, against what the scripts are known to do and what PHP itself measures."""

import json
import re
import shutil
from pathlib import Path

import harness
import probing
from probing import by_function

MS = 10 ** 6


class Count(probing.TestCase):
    def known_calls(self, php, **options):
        result = self.succeed([self.tool, "--count", "--json", "--", *php, harness.workload("probe_calls.php")],
                              **options)
        report = json.loads(result.stdout)
        calls = by_function(report)
        self.assertEqual([calls[name] for name in ("aggregate", "convert", "read")], [5, 200, 400])
        self.assertEqual(report["lost_events"], 0)
        return report, int(re.search(rb"kept (\d+)", result.stderr)[1])

    def test_development_and_production_settings(self):
        for php, asserted in ((harness.php() + ["-dzend.assertions=1"], 500),
                              (harness.php(opcache=True) + ["-dzend.assertions=-1"], 0),
                              (harness.php("7.4") + ["-dzend.assertions=1"], 500)):
            report, kept = self.known_calls(php)
            self.assertEqual(by_function(report).get("is_sound", 0), asserted)
            self.assertGreater(kept, 160000)
            self.assertEqual(by_function(report, "memory_delta")["keep"], kept)

    def test_anonymous_classes_are_told_apart(self):
        other = self.script("return new class { function run() {} };", "other.php")
        code = f"""$a = new class {{ function run() {{}} }};
            $b = new class {{ function run() {{}} }};
            $c = require '{other}'; $a->run(); $b->run(); $b->run(); $c->run(); $c->run(); $c->run();"""
        rows = [row for row in self.count(code)["functions"] if row["function"].endswith("run")]
        self.assertEqual({(row["function"], Path(row["file"]).name): row["calls"] for row in rows},
                         {("class@anonymous:1::run", "script.php"): 1, ("class@anonymous:2::run", "script.php"): 2,
                          ("class@anonymous:1::run", "other.php"): 3})
        self.assertIn(b"0 class@anonymous:2::run ", self.probe(["--stacks"], code).stdout)

    def test_the_way_of_older_kernels_counts_alike(self):
        report, kept = self.known_calls(harness.php(), env={**probing.WITH_VARIABLE, "PIPESPY_BPF_PERF_EVENTS": "1"})
        self.assertEqual(by_function(report, "memory_delta")["keep"], kept)

    def test_memory_is_unknown_without_a_layout_or_an_allocator(self):
        future = self.dir / "php"
        future.write_bytes(Path(harness.php()[0]).read_bytes().replace(b"By: PHP/8.2", b"By: PHP/9.9"))
        shutil.copymode(harness.php()[0], future)
        for php in ([future, "-n"], ["env", "USE_ZEND_ALLOC=0", *harness.php()]):
            self.assertIsNone(by_function(self.known_calls(php)[0], "memory_delta")["keep"])
        self.assert_refused(harness.run([self.tool, "--stacks", "--", future, "-v"]), 1, "Use --count")

    def test_the_table_is_ranked_and_filtered(self):
        table = self.succeed([self.tool, "--count", "--top=2", "-f", "^(read|conv|agg)", "--", *harness.php(),
                              harness.workload("probe_calls.php")]).stdout.decode()
        self.assertRegex(table, r"^ +calls +total +per call +memory +function\n +400 .* read\n +200 .* convert\n"
                                r"And 1 more")

    def test_recursion_adds_time_and_memory_once(self):
        result = self.probe(["--count", "--json"], """
            function down($n) { if ($n) return down($n - 1); usleep(30000); $GLOBALS['kept'] = range(1, 5000); }
            $kept = null; $m = memory_get_usage(); $t = hrtime(true);
            down(2000);
            $t = hrtime(true) - $t; $m = memory_get_usage() - $m; echo "$t $m";""")
        elapsed, kept = map(int, result.stderr.split())
        down = json.loads(result.stdout)["functions"][0]
        self.assertEqual((down["function"], down["calls"], down["memory_delta"]), ("down", 2001, kept))
        self.assertTrue(30 * MS <= down["total_ns"] <= elapsed, down)

    def test_exceptions_generators_fibers_and_trampolines(self):
        report = self.count("""
            function fail() { throw new Exception; }
            function relay() { fail(); }
            function five() { for ($i = 0; $i < 5; $i++) yield $i; }
            function wait() { Fiber::suspend(); }
            function main() {}
            class Magic { function __call($name, $arguments) {} static function make() { return new static; } }
            for ($i = 0; $i < 3; $i++) try { relay(); } catch (Exception $e) {}
            for ($i = 0; $i < 10; $i++) foreach (five() as $_);
            for ($i = 0; $i < 50; $i++) ($fibers[] = new Fiber(function () { wait(); wait(); }))->start();
            usleep(20000);
            foreach ([...$fibers, ...array_reverse($fibers)] as $fiber) $fiber->resume();
            Magic::make()->{'no' . $i}(); main(); main(...)();""")
        self.assertEqual(by_function(report), {
            "fail": 3, "relay": 3, "five": 70, "wait": 100, "{closure:10}": 50, "<main>": 1, "main": 2,
            "Magic::make": 1, "Magic::no50": 1, "Magic::__call": 1})
        self.assertEqual(set(by_function(report, "unfinished").values()), {0})
        times = by_function(report, "total_ns")
        self.assertTrue(20 * MS <= times["wait"] <= times["<main>"], times)

    def test_many_fibers_end_in_any_order(self):
        report = self.count("""
            function wait() { Fiber::suspend(); }
            function task() { wait(); wait(); }
            for ($i = 0; $i < 300; $i++) ($fibers[] = new Fiber('task'))->start();
            mt_srand(1);
            for ($round = 0; $round < 2; $round++) { shuffle($fibers); foreach ($fibers as $f) $f->resume(); }""")
        self.assertEqual([(row["function"], row["calls"], row["unfinished"]) for row in report["functions"]],
                         [("wait", 600, 0), ("task", 300, 0), ("<main>", 1, 0)])

    def test_a_process_that_runs_php_anew_has_a_new_heap(self):
        php = self.start_php("""
            function keep() { $GLOBALS['kept'] = range(1, 10000); }
            function restart() { pcntl_exec(PHP_BINARY, ['-n', __FILE__, 'again']); }
            if ($argc == 1) { echo "\\n"; fgets(STDIN); restart(); }
            $kept = null; $m = memory_get_usage(); keep(); echo memory_get_usage() - $m;""")
        probe = self.attach("--count", "--json", "-p", php.pid)
        kept = int(self.step(php))
        report = json.loads(self.finish(probe)[0])
        self.assertEqual(by_function(report, "memory_delta")["keep"], kept)
        self.assertEqual(by_function(report, "unfinished"), {"restart": 1, "keep": 0, "<main>": 0})

    def test_a_crash_by_recursion_is_explained(self):
        script = self.script("function down() { down(); } down();")
        result = harness.run([self.tool, "--count", "--json", "--", "sh", "-c", 'ulimit -c 0; ulimit -s 512; exec "$@"',
                              "sh", *harness.php(), script])
        self.assertEqual(result.returncode, 139)
        self.assertIn(b"raise ulimit -s", result.stderr)
        down = json.loads(result.stdout)["functions"][0]
        self.assertEqual((down["function"], down["unfinished"]), ("down", down["calls"]))

    def test_a_fatal_error_or_exit_ends_the_open_calls(self):
        for version, ending, status in (("8.2", "trigger_error('x', E_USER_ERROR)", 255), ("8.2", "exit(3)", 3),
                                        ("7.4", "exit(3)", 3)):
            report = self.count(f"""
                function doomed($ends) {{ usleep(10000); if ($ends) {ending}; }}
                function last() {{ usleep(10000); doomed(false); }}
                register_shutdown_function('last'); doomed(true);""", version=version, status=status)
            self.assertEqual(by_function(report), {"doomed": 2, "last": 1, "<main>": 1})
            self.assertEqual(set(by_function(report, "unfinished").values()), {0})
            times = by_function(report, "total_ns")
            self.assertTrue(20 * MS <= times["doomed"] <= times["<main>"] + times["last"] - 10 * MS, times)

    def test_names_are_told_apart_by_content(self):
        long = "n" * 3000
        report = self.count(f"""
            function {long}a() {{}} function {long}b() {{}} function Ez() {{}} function FY() {{}}
            {long}a(); {long}b(); {long}b(); Ez(); FY();
            class Magic {{ function __call($name, $arguments) {{}} }}
            for ($i = 100; $i < 400; $i++) (new Magic)->{{"m$i"}}();""")
        self.assertEqual(by_function(report), {
            f"{long}a": 1, f"{long}b": 2, "Ez": 1, "FY": 1, "<main>": 1, "Magic::__call": 300,
            **{f"Magic::m{i}": 1 for i in range(100, 400)}})

    def test_a_file_included_by_a_method_is_no_method(self):
        library = self.script("echo 1;", "lib.php")
        report = self.count(f"""class Loader {{ function main() {{ include '{library}'; include '{library}'; }} }}
            (new Loader)->main();""")
        self.assertEqual([(row["function"], row.get("file"), row["calls"]) for row in report["functions"]],
                         [("<main>", str(library), 2), ("<main>", str(self.dir / "script.php"), 1),
                          ("Loader::main", None, 1)])

    def test_a_name_over_the_limit_is_reported_as_lost(self):
        long = "n" * 5000
        result = self.probe(["--count", "--json"], f"function in() {{}} function {long}() {{ in(); }} {long}();")
        report = json.loads(result.stdout)
        self.assertEqual((by_function(report), report["lost_events"]), ({"in": 1, "<main>": 1}, 1))
        self.assertIn(b"longer than", result.stderr)

    def test_attaching_in_mid_stack_and_ending_with_ctrl_c(self):
        php = self.start_php("""
            function pause() { echo "\\n"; fgets(STDIN); }
            function leaf() {}
            function down($n, $pauses) { if ($n) down($n - 1, $pauses); elseif ($pauses) pause(); leaf(); }
            down(4, true); down(2, false); pause();""")
        probe = self.attach("--count", "--json", "-p", php.pid)
        self.step(php)
        report = json.loads(self.finish(probe, interrupt=True)[0])
        self.assertEqual(by_function(report), {"leaf": 8, "down": 3, "pause": 1})
        self.assertEqual(by_function(report, "unfinished"), {"leaf": 0, "down": 0, "pause": 1})
        self.assertGreater(by_function(report, "total_ns")["pause"], 0)
        self.assertEqual(probing.semaphore(php.pid), 0)
