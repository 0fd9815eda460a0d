"""Reading text: every dialect, and text that was cut, joined or pasted."""

import json

import rbt_format
import traces
from traces import functions, text

TWO = text("inner", "outer") + text("other")


class Dialects(traces.TestCase):
    def frames(self, data):
        return [[(frame["function"], frame["file"], frame["line"]) for frame in sample["frames"]]
                for sample in self.samples(data)]

    def test_saved_and_pasted_forms_read_alike(self):
        forms = {
            "CRLF": TWO.replace("\n", "\r\n"),
            "CR": TWO.replace("\n", "\r"),
            "CR after CRLF": text("inner", "outer").replace("\n", "\r\n") + text("other").replace("\n", "\r"),
            "BOM": "\ufeff" + TWO,
            "joined BOMs": "\ufeff" + text("inner", "outer") + "\ufeff" + text("other"),
            "no separator": TWO.replace("\n\n", "\n"),
            "extra blank lines": "\n\n" + TWO.replace("\n\n", "\n \n\t\n\n"),
            "indented": "".join("    " + line for line in TWO.splitlines(True)),
            "trailing spaces": TWO.replace("\n", "  \n"),
            "-1": "0 inner /a.php:7\t1 outer /a.php:7\t\n0 other /a.php:7\t\n",
            "-1, trimmed": "0 inner /a.php:7\t1 outer /a.php:7\n0 other /a.php:7\n",
            "old ending": TWO.replace("\n\n", "\n# - - -\n\n"),
            "old ending, no blank": TWO.replace("\n\n", "\n# - - - - -\n"),
        }
        for name, form in forms.items():
            with self.subTest(name):
                # Twice, because a stack that was seen before takes another path.
                result = self.run_tool("rbt-decode", form * 2)
                self.assertEqual((result.stdout.decode(), result.stderr), (TWO * 2, b""))

    def test_cr_lines_of_any_length_and_dialect(self):
        many = text("f /" + "x" * 900 + ":1", "g", uri="/x") * 10_000
        self.assertEqual(self.decode(many.replace("\n", "\r")), many)
        self.assertEqual(self.decode("0 f /a.php:7\r"), text("f"))
        line = '{"call_frames":[{"function_name":"f","file_name":"/a.php","opline":{"lineno":7}}]}\r'
        self.assertEqual(self.decode(line * 3), text("f") * 3)

    def test_a_cr_in_one_of_phpspys_values_ends_no_line(self):
        value = "a\r0 forged /a.php:1\rb"
        self.assertEqual([sample["annotations"] for sample in self.samples(text("f", v=value) * 2)], [{"v": value}] * 2)

    def test_spaces_after_a_value_are_its_own_unless_every_line_has_them(self):
        self.assertEqual(self.decode(text("f", uri="/x").replace("\n", "  \n") * 2), text("f", uri="/x") * 2)
        self.assertEqual(self.decode(text("f", uri="/x ")), text("f", uri="/x "))

    def test_the_name_ends_where_the_path_starts(self):
        cases = [
            ("f", "Command line code"),
            ("<main>", "/f.php(25) : eval()'d code"),
            ("f", "C:\\my site\\a:1.php"),
            ("odd(", "/a b) c/d.php"),
            ("odd{", "Command line code"),
            ("odd)}", "/a (b).php"),
            ("{closure:3}", "/v2) {x/a.php"),
            ("App\\{closure}", "/a 1} b.php"),
            ("{closure:/a{b/x.php:3}", "/a{b/x y} z.php"),
            ("{closure:/my /dir/x.php:3}", "/my /dir/x.php"),
            ("{closure:{closure:Command line code:1}:2}", "Command line code"),
            ("{closure}(Command line code:1-1)", "Command line code"),
            ("A::{closure}(/a (old/x.php:2-4)", "/a (old/x.php"),
            ("call(a, b)", "phar://app.phar/x.php"),
        ]
        data = "".join(text(f"{name} {file}:5") for name, file in cases)
        self.assertEqual(self.frames(data), [[(name, file, 5)] for name, file in cases])
        self.assertEqual(self.decode(self.encode(data)), data)

    def test_a_single_line_sample_keeps_its_comments(self):
        plain = "# varpeek v@/a.php:7 = 5\n" + text("f", "g", uri="/x", pid=9)
        self.assertEqual(self.decode(plain[:-1].replace("\n", "\t") + "\n"), plain)

    def test_an_old_ending_becomes_the_request(self):
        data = "0 f /a.php:1\n# 1530000000.5 /u /p.php\n0 f /a.php:1\n# 1.25 /u a=1 - x=1; y=2\n"
        self.assertEqual([sample["annotations"] for sample in self.samples(data)],
                         [{"ts": "1530000000.5", "uri": "/u", "path": "/p.php"},
                          {"ts": "1.25", "uri": "/u", "qstring": "a=1", "cookie": "x=1; y=2"}])

    def test_reli_opcodes_and_native_frames_become_fields(self):
        data = text("<VM>::ZEND_ADD <VM>:-1", "f /a.php:3:ZEND_ADD") + text(
            "[jit]::TRACE-2$f$4+0x141 [native]:0", "libc.so.6::0x7f01 [native]:0")
        self.assertEqual([sample.frames for sample in rbt_format.samples(self.encode(data))], [
            [("<VM>::ZEND_ADD", "<VM>", 0, None, None), ("f", "/a.php", 3, "ZEND_ADD", None)],
            [("TRACE-2$f$4", "[jit]", 0, None, 0x141), ("0x7f01", "libc.so.6", 0, None, 0)]])

    def test_an_opcodes_line_applies_to_its_own_sample_only(self):
        data = (text("f", "g", opcodes="ZEND_A -") + text("f", "g") + text("f", "g", opcodes="ZEND_B ZEND_C")
                + text("f", "g", opcodes="ZEND_A"))
        found = rbt_format.samples(self.encode(data))
        self.assertEqual([[frame.opcode for frame in sample.frames] for sample in found],
                         [["ZEND_A", None], [None, None], ["ZEND_B", "ZEND_C"], [None, None]])
        self.assertEqual(found[3].annotations, {"opcodes": "ZEND_A"})

    def test_json_lines(self):
        opline = {"op1": 1, "lineno": 12, "opcode": {}, "result": [1, {"a": "]}"}]}
        line = json.dumps({"call_frames": [
            {"class_name": "", "function_name": "sleep", "file_name": "<internal>", "opline": None},
            {"class_name": "App\\Größe", "function_name": "f\"😀", "file_name": "/a/b.php", "opline": opline},
        ]}).replace("/", "\\/")
        expected = [("sleep", "<internal>", -1), ("App\\Größe::f\"😀", "/a/b.php", 12)]
        self.assertEqual(self.frames(f"{line}\n{line[:90]}\n{line}"), [expected] * 2)
        for length in range(1, len(line), 7):
            self.assertEqual(self.frames(f"{line}\n{line[:length]}"), [expected])

    def test_a_field_with_an_unusable_value_stays_an_annotation(self):
        comments = {"pid": "none", "trace_ts": "noon", "period_us": str(2 ** 32)}
        sample, = self.samples(text("f", **comments))
        self.assertEqual((sample["annotations"], sample["period_us"]), (comments, 10101))

    def test_comments_follow_their_sample_unless_a_blank_line_comes_first(self):
        data = "0 a /a.php:1\n# k = 1\n0 b /a.php:1\n\n# k = 3\n0 c /a.php:1\n"
        self.assertEqual([sample["annotations"] for sample in self.samples(data)],
                         [{"k": "1"}, {}, {"k": "3"}])

    def test_gaps_in_depth_are_closed(self):
        self.assertEqual(self.decode("0 a /a.php:7\n5 b /a.php:7\n\n" * 2), text("a", "b") * 2)


class Damage(traces.TestCase):
    def test_stray_lines_are_skipped_and_counted_in_one_line(self):
        noisy = "0 a /a.php:7\ncopy_proc_mem: Failed to copy zfunc\n1 b /a.php:7\n12 of 13\n\n"
        result = self.run_tool("rbt-decode", "3 z /a.php:7\n\n" + noisy + text("a") + noisy)
        self.assertEqual(result.stdout.decode(), text("a", "b") + text("a") + text("a", "b"))
        self.assert_refused(result, 0, "skipped 4 unrecognised lines", "dropped 1 incomplete sample")

    def test_what_spoils_a_line_is_named(self):
        self.assert_refused(self.run_tool("rbt-decode", TWO.replace(" ", "\xa0")), 1, "no-break space")
        self.assert_refused(self.run_tool("rbt-decode", TWO + "\x1b[1m" + TWO), 0, r"'\x1b[1m0 inner")
        quoted = '{"call_frames":[{"function_name":"f","opline":{"lineno":"7"}}]}\n'
        self.assert_refused(self.run_tool("rbt-decode", TWO + quoted), 0, "skipped 1", "JSON must be")

    def test_a_cut_start_costs_only_the_first_sample(self):
        first = text(*(f"f{n}" for n in range(12)), pid=5)
        for start in range(1, len(first)):
            self.assertEqual(self.decode(first[start:] + TWO), TWO, first[start:])

    def test_a_cut_end_never_gives_a_wrong_line(self):
        data = text("f /a.php:123", "g /a.php:456", pid=789) * 2
        for end in range(len(data)):
            whole_lines = data[:end].endswith("\n")
            kept = data[:end] if whole_lines else data[:data.rfind("\n\n", 0, end) + 1]
            self.assertEqual(self.decode(data[:end]).strip(), kept.strip(), data[:end])

    def test_a_cut_line_is_reported(self):
        self.assert_refused(self.run_tool("rbt-decode", TWO + "0 f /a.php:1"), 0, "dropped 1")

    def test_the_tail_of_a_single_sample_is_an_empty_trace(self):
        for data in ["4 f /a.php:1\n\n", "# pid = 5\n\n", "in> /a.php:1\n\n", "0 sle", "\n"]:
            self.assertEqual(self.analyze(data)["samples"], 0, data)

    def test_other_text_is_not_an_empty_trace(self):
        for data in ["hello\n", "hello", "#!/bin/sh\n# a = b\nls\n", "main;f 12\n", '{"a": 1}\n', "1 2 3\n"]:
            for tool in traces.TOOLS:
                result = self.run_tool(tool, data)
                self.assert_refused(result, 1, "standard input", "not a trace")
                self.assertEqual(result.stdout, b"")

    def test_the_deepest_stack_allowed_is_kept_and_a_deeper_one_refused(self):
        sample, = self.samples(self.encode(text(*["f"] * 100_000)))
        self.assertEqual(functions(sample), ["f"] * 100_000)
        result = self.run_tool("rbt-decode", TWO + text(*["f"] * 100_001))
        self.assert_refused(result, 1, "byte", "100000 frames")
        self.assertEqual(result.stdout.decode(), TWO)

    def test_endless_comments_and_lines_are_refused(self):
        for excess, phrase in [("0 f /a.php:1\n" + "# a = b\n" * 100_001, "comments"),
                               ("0 " + "x" * (9 << 20), f"byte {len(TWO)}: a line is longer")]:
            result = self.run_tool("rbt-decode", TWO + excess)
            self.assert_refused(result, 1, phrase)
            self.assertEqual(result.stdout.decode(), TWO)
