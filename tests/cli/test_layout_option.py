"""--layout, on a real PHP whose version string was changed to one that has no table."""

import json
import re

import harness
import sampling

CODE = """class Kept {} for ($i = 0; $i < 321; $i++) $kept[] = new Kept;
    function nap() { sleep(600); } nap();"""


def built_in(version):
    return (harness.ROOT / "libcommon/zend/layout/tables" / f"php{version.replace('.', '')}.inc").read_text()


def with_field(table, name, value):
    return re.sub(rf"\.{name} = \w+,", f".{name} = {value},", table)


class LayoutOption(sampling.TestCase):
    def option(self, table):
        path = self.dir / "php.layout"
        path.write_text(table)
        return f"--layout={path}"

    def output(self, command, *arguments, input=b""):
        return self.succeed([harness.tool(command), *arguments], input).stdout

    def test_every_command_takes_a_layout_for_an_unknown_version(self):
        php = self.start_as_version("8.2", b"9.9", CODE)
        table = self.succeed([harness.ROOT / "contrib/layout/generate",
                              harness.php_file("8.2", "include/php")]).stdout.decode()
        layout = self.option(with_field(with_field(table, "major", 9), "minor", 9))
        for command in ["php-stackwalk"], ["php-peek", "global::$i"], ["heap-dump"]:
            self.assert_refused(harness.run([harness.tool(command[0]), "-p", php.pid, *command[1:]]), 1,
                                "PHP 9.9.", "contrib/layout/generate", "--layout")

        sample, = self.samples("-p", php.pid, "-l", 1, layout)
        self.assertEqual(sampling.names(sample), ["sleep", "nap", "<main>"])
        self.assertIn(b"321", self.output("php-peek", "-p", php.pid, layout, "global::$i"))
        self.assertEqual(self.output("php-eg-addr", "-p", php.pid, layout), self.output("php-eg-addr", "-p", php.pid))

        dump = self.output("heap-dump", "-p", php.pid, layout)
        self.assert_refused(harness.run([harness.tool("heap-graph")], dump), 1, "PHP 9.9", "--layout")
        report = json.loads(self.output("heap-report", "--json", input=self.output("heap-graph", layout, input=dump)))
        self.assertEqual([row["count"] for row in report["classes"] if row["class"] == "Kept"], [321])
        self.assert_refused(harness.run([harness.tool("heap-graph"), self.option(built_in("8.1"))], dump), 1,
                            "does not fit")

    def test_a_table_may_leave_out_the_flag_of_a_started_request(self):
        table = built_in("8.2").replace("\t.sg_started = 436,\n", "")
        self.assertNotIn("sg_started", table)
        php = self.start_asleep("ob_start(); echo str_repeat('x', 1 << 20);")
        sample, = self.samples("-p", php.pid, "-l", 1, self.option(table))
        self.assertEqual(sampling.names(sample), ["<shutdown>"])

    def test_a_layout_is_tried_on_live_data(self):
        php = self.start_as_version("8.2", b"9.9")
        self.assert_refused(self.stackwalk("-p", php.pid, "-l", 1, self.option(built_in("8.3"))), 1,
                            "does not fit", "php.layout")

    def test_a_layout_replaces_only_that_of_its_own_version(self):
        php = self.start_asleep()
        sample, = self.samples("-p", php.pid, "-l", 1, "--opcodes",
                               self.option(built_in("8.2").replace("ZEND_DO_ICALL", "RENAMED")))
        self.assertIn("RENAMED", sample.comments["opcodes"])
        other = self.option(built_in("8.1"))
        self.assert_refused(self.stackwalk("-p", php.pid, "-l", 1, other), 1, "runs PHP 8.2.", "8.1 that --layout")
        self.assert_refused(harness.run([harness.tool("heap-graph"), other], self.output("heap-dump", "-p", php.pid)),
                            1, "from PHP 8.2", "8.1 that --layout")

    def test_a_damaged_layout_is_refused_with_its_fault(self):
        table = built_in("8.2")
        for damaged, phrase in [
                (re.sub(r".*\.fn_scope .*\n", "", table), "lacks the field fn_scope"),
                (table.replace(".fn_scope", ".fn_scoop"), "no field fn_scoop"),
                (table.replace(".fn_scope", ".fn_name"), "fn_name is given twice"),
                (with_field(table, "major", "eight"), "line 3: expected a field"),
                (with_field(table, "fn_scope", 1 << 32), "expected a field"),
                (with_field(table, "fn_scope", 4000), "fn_scope lies outside"),
                (with_field(table, "fn_scope", "LAYOUT_ABSENT"), "fn_scope is absent"),
                (with_field(table, "ce_size", "0x7fffffff"), "ce_size is too large"),
                (with_field(table, "call_top", 3), "call_top is more than one bit"),
                (with_field(table, "op_new", 255), "op_new is not among the opcodes"),
                (with_field(table, "packed_slot_size", 0), "packed_slot_size cannot be 0"),
                (with_field(table, "gc_flags", 15), "gc_flags cannot be 15"),
                (table.replace("[0] =", "[256] ="), "expected an opcode"),
                (table[:len(table) // 2], "cut off"), ("", "cut off"), (table + table, "expected the end"),
                ("<?php\n", "line 1: expected the start"), ("x" * 5000, "line")]:
            self.assert_refused(harness.run([harness.tool("heap-graph"), self.option(damaged)]), 2,
                                "php.layout", phrase)
        self.assert_refused(self.stackwalk(f"--layout={self.dir}/none", "--", "true"), 1, "none", "No such file")
