"""php-peek, against what PHP says of its own variables."""

import json
import subprocess

import harness
import sampling


def in_any_order(value):
    """Before 8.1, PHP lists properties in another order than it stores them."""
    if value and "items" in value:
        items = [in_any_order(item) for item in value["items"]]
        value["items"] = sorted(items, key=lambda item: json.dumps(item, sort_keys=True)) if "class" in value else items
    return value


@harness.per_version
class Peek(sampling.TestCase):
    def peek(self, php, *arguments):
        return self.succeed([harness.tool("php-peek"), "-p", php.pid, *arguments]).stdout.decode()

    def texts(self, php, *arguments):
        return [line.split(" = ", 1)[1] for line in self.peek(php, *arguments).splitlines()]

    def start_parked(self, code, command=None):
        php = self.start_php(f"{code} echo \"\\n\"; sleep(600);", command)
        php.printed = php.stdout.readline().decode().strip()
        harness.wait_for(lambda: sampling.state(php.pid) == "S", "PHP to sleep")
        return php

    @harness.for_each_php
    def test_every_kind_of_variable_is_what_php_sees(self, version):
        for opcache in (False, True):
            # The optimizer would remove the locals that nothing reads later.
            command = harness.php(version, opcache=opcache) + ["-dopcache.optimization_level=0"]
            php = self.start(command + [harness.workload("variables.php")], stdout=subprocess.PIPE)
            expected = json.loads(php.stdout.readline())
            found = json.loads(self.peek(php, "--json", "--depth=9", *expected))
            self.assertEqual(list(found), list(expected))
            for expression, value in expected.items():
                self.assertEqual(in_any_order(found[expression]), in_any_order(value), (expression, opcache))

    @harness.for_each_php
    def test_memory_figures_are_phps(self, version):
        php = self.start_parked("""
            $a = $b = $c = $d = 0; $big = str_repeat('x', 9 << 20); $big = str_repeat('y', 3 << 20);
            printf('%d', 0); $a = memory_get_usage(); $b = memory_get_peak_usage();
            $c = memory_get_usage(true); $d = memory_get_peak_usage(true);""", harness.php(version))
        figures = [f"memory::memory_get_{name}" for name in ("usage", "peak_usage", "usage_real", "peak_usage_real")]
        found = self.texts(php, *figures, *(f"global::${name}" for name in "abcd"))
        self.assertEqual(found[:4], found[4:])
        self.assertGreater(int(found[1].split()[1]), 12 << 20)

    def test_text_is_typed_and_escaped(self):
        cases = {
            "42": "(int) 42", "3.14": "(float) 3.14", "-INF": "(float) -INF", "true": "(bool) true", "null": "null",
            r'"a\nb\e[0m\xff\u{202e}\"é"': r'(string) "a\nb\u001b[0m\xff\u202e\"é"',
            "[]": "(array) count=0", "[1, ['k' => 'v', 5 => null]]": '(array) count=2 [1, ["k" => "v", 5 => null]]',
            '(object) ["a\\e" => 1.5]': r"(object) stdClass#1 {a\x1b: 1.5}", "STDIN": "(resource) resource#1",
        }
        php = self.start_parked(f"$v = [{', '.join(cases)}];")
        self.assertEqual(self.texts(php, *(f"global::$v[{i}]" for i in range(len(cases) + 1))),
                         [*cases.values(), "<not found>"])
        self.assertEqual(json.loads(self.peek(php, "--json", "--var=global::$v[2]"))["global::$v[2]"]["value"], "-INF")

    def test_cycles_and_limits_are_marked(self):
        php = self.start_parked("""
            $o = new stdClass; $o->self = $o; $a = [1]; $a[] = &$a; $deep = [[[[1]]]]; $long = range(1, 1000);
            $text = str_repeat('é', 5000);""")
        self.assertEqual(self.texts(php, "global::$o", "global::$a", "global::$deep"), [
            "(object) stdClass#1 {self: stdClass#1 {*RECURSION*}}", "(array) count=2 [1, [*RECURSION*]]",
            "(array) count=1 [[[[...]]]]"])
        self.assertEqual(self.texts(php, "--max-items=2", "--max-string=3", "global::$long", "global::$text"),
                         ["(array) count=1000 [1, 2, ...]", '(string) "ééé..."'])
        self.assertEqual(self.texts(php, "--depth=0", "global::$long"), ["(array) count=1000"])
        text = json.loads(self.peek(php, "--json", "global::$text"))["global::$text"]
        self.assertEqual((len(text["value"]), text["length"], text["truncated"]), (4096, 10000, True))

    def test_a_value_that_unfolds_for_ever_is_cut_and_hides_no_other(self):
        php = self.start_parked("$a = [1]; for ($i = 0; $i < 60; $i++) $a = [$a, $a];")
        huge, count = self.texts(php, "--depth=64", "global::$a", "global::$i")
        self.assertTrue(huge.startswith("(array) count=2 [[[") and ("..." in huge or "(unknown)" in huge))
        self.assertEqual(count, "(int) 60")

    @harness.for_each_php
    def test_a_variable_that_an_included_file_took_over_and_a_closures(self, version):
        (self.dir / "inner.php").write_text("<?php $x = 'new'; echo \"\\n\"; sleep(600);")
        php = self.start_parked(f"""function f() {{ $x = 'old'; include '{self.dir}/inner.php'; }}
            $y = 5; (function () use ($y) {{ f(); }})();""", harness.php(version))
        closure = sampling.names(self.samples("-p", php.pid, "-l", 1)[0])[-2]
        self.assertEqual(self.texts(php, "local::f()$x", "local::<main>()$x", "local::<main>()$y",
                                    f"func_static::{closure}()$y"), ['(string) "new"'] * 2 + ["(int) 5"] * 2)

    def test_repeated_readings_of_a_running_process_belong_together(self):
        php = self.start_php("set_time_limit(600); $a = $b = 0; echo \"\\n\"; for (;;) { $a++; $b++; }")
        php.stdout.readline()
        for options in ([], ["-S"]):
            result = self.succeed([harness.tool("php-peek"), "-p", php.pid, *options, "--json", "--repeat=2", "-l", 50,
                                   "global::$a", "global::$b"])
            readings = [[value["value"] for value in json.loads(line).values()] for line in result.stdout.splitlines()]
            self.assertEqual(len(readings), 50)
            self.assertLess(readings[0][0], readings[-1][0])
            if options or b"it ran on" not in result.stderr:
                self.assertLessEqual({a - b for a, b in readings}, {0, 1})
        self.assertNotIn(sampling.state(php.pid), "tT")

    def test_repeating_ends_with_the_process(self):
        php = self.start_parked("$a = 1;")
        peek = self.start([harness.tool("php-peek"), "-p", php.pid, "--repeat=5", "global::$a"], stdout=subprocess.PIPE)
        self.assertEqual(peek.stdout.readline(), b"global::$a = (int) 1\n")
        harness.stop(php)
        self.assertEqual(peek.wait(harness.TIMEOUT), 0)

    def test_bad_usage_is_refused(self):
        php = self.start_parked("")
        for expression, phrase in [
                ("$a", "starts with global::"), ("global::", "single quotes"), ("global::$", "name must follow"),
                ("local::$a", "function()$name"), ("static::$a", "Class::$name"), ("global::$a[1", "at '[1'"),
                ("global::$a->", "->property"), ("memory::all", "memory_get_usage")]:
            self.assert_refused(harness.run([harness.tool("php-peek"), "-p", php.pid, expression]), 2, phrase)
        self.assert_refused(harness.run([harness.tool("php-peek"), "-p", php.pid]), 2, "an expression")
        harness.stop(php)
        self.assert_refused(harness.run([harness.tool("php-peek"), "-p", php.pid, "global::$a"]), 1, str(php.pid))


class Repeating(sampling.TestCase):
    def test_a_long_interval_ends_with_the_process(self):
        for options in [], ["-S"]:
            php = self.start_asleep("$n = 7; sleep(600);")
            peek = self.start([harness.tool("php-peek"), "-p", php.pid, "--repeat=3600000", "global::$n", *options],
                              stdout=subprocess.PIPE)
            self.assertEqual(peek.stdout.readline(), b"global::$n = (int) 7\n")
            harness.stop(php)
            self.assertEqual((peek.communicate(timeout=harness.TIMEOUT)[0], peek.returncode), (b"", 0))
