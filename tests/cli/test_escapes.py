"""Users' text stays text, and cannot drive a terminal."""

import json
import random
import re

import consumers
import harness
import rbt_format
import traces
from rbt_format import ANNOTATION, COMPACT, definitions, event, header
from traces import text

SQL = "SELECT 'a\\nb', '\u015b\u20ac'\r\n\tFROM t\nWHERE id = ?"
# Valid UTF-8 whose later bytes are those of C1 controls, and a character too new for the C library.
HARMLESS = "\u015b\u20ac\U0001f61b\U0001fae9"
CONTROLS = b"a\xc2\x9b1\x9b2\x1b3\xe2\x80\xae"


def drives_terminal(output):
    return re.search("[\0-\x08\x0b-\x1f\x7f-\x9f\udc80-\udc9f\u202e]", output.decode(errors="surrogateescape"))


def annotated(value):
    return header(10101) + definitions(value) + event(COMPACT, 0) + event(ANNOTATION, 1, 2, 2)


class Escapes(traces.TestCase):
    def test_a_value_from_real_php_comes_through_whole(self):
        script = self.file("q.php", "<?php $_GET['q'] = $argv[1]; usleep(200000);")
        trace = self.output_of("php-stackwalk", b"", "-g", "get.q", "-f", "usleep", "--", *harness.php(), script, SQL)
        self.assertIn("# glopeek get.q = SELECT 'a\\\\nb', '\u015b\u20ac'\\r\\n\\tFROM t\\nWHERE id = ?\n",
                      trace.decode())
        encoded = self.encode(trace)
        self.assertEqual(rbt_format.samples(encoded)[0].annotations, {"glopeek get.q": SQL})
        self.assertEqual(self.decode(encoded), trace.decode())
        self.assertEqual(self.samples(trace)[0]["annotations"], {"glopeek get.q": SQL})
        self.assertEqual([row["value"] for row in self.analyze(trace, "--group-by=get.q")["groups"]], [SQL])
        self.assertIn(b"FROM t\\nWHERE id = ? ", self.output_of("rbt-analyze", trace, "--group-by=get.q"))

    def test_a_tab_comes_through_a_sample_on_one_line(self):
        script = self.file("q.php", '<?php $_GET["q"] = "a\\tb"; usleep(200000);')
        trace = self.output_of("php-stackwalk", b"", "-1", "-g", "get.q", "-f", "usleep", "--", *harness.php(), script)
        self.assertEqual(self.samples(trace)[0]["annotations"], {"glopeek get.q": "a\tb"})

    def test_a_message_spells_out_controls(self):
        name = (CONTROLS + b"\n" + HARMLESS.encode()).decode(errors="surrogateescape")
        self.assert_refused(self.run_tool("rbt-decode", "", name), 1, r"a\u009b1\x9b2\x1b3\u202e\n" + HARMLESS)

    def test_any_bytes_come_back_from_text(self):
        rng = random.Random(9)
        pieces = [b"\\", b"n", b"x1b", b"u009b", b"\n", b"\r", b"\t", b"0 ", b"\0", b"\x9b", b"\xc2", b"\xe9", b"\x1b",
                  b"\xe2\x80\xa8", b" = ", b"# escaped = value above", HARMLESS.encode()]
        values = [b"".join(rng.choices(pieces, k=rng.randrange(1, 6))) for _ in range(400)]
        data = b"".join(header(10101) + definitions(b"f", value) + event(COMPACT, 0)
                        + event(ANNOTATION, 1, 2, 3) for value in values)
        shown = self.output_of("rbt-decode", data)
        self.assertIsNone(drives_terminal(shown))
        self.assertEqual(self.encode(shown), self.encode(data))

    def test_backslashes_in_older_traces_are_no_escapes(self):
        values = {"a": r"App\name\x41\u0041\\", "b": r'(string) "a\nb"', "c": "tab\there"}
        self.assertEqual(self.samples(text("f", **values))[0]["annotations"], values)
        self.assertEqual(self.decode(self.encode(text("f", **values))), text("f", **values))
        latin1 = text("caf\xe9 /caf\xe9.php:1", uri="/caf\xe9").encode("latin-1")
        self.assertEqual(self.output_of("rbt-decode", latin1), latin1)

    def test_the_mark_is_for_the_line_above_it_alone(self):
        mark = "# escaped = value above\n"
        data = f"# varpeek a = 1\\n\n{mark}0 f /a.php:1\n{mark}# b = 2\\n\n# c = 3\\\\n\n{mark}{mark}\n"
        for form in data, data.replace("\n", " \r\n").replace("n \r", "n\r"), data[:-1].replace("\n", "\t") + "\n":
            self.assertEqual(self.samples(form)[0]["annotations"], {"varpeek a": "1\n", "b": "2\\n", "c": "3\\n"})

    def test_no_trace_tool_lets_a_control_through_or_harms_utf8(self):
        data = annotated(CONTROLS + HARMLESS.encode())
        for name, *args in [["rbt-decode"], ["rbt-decode", "--json"], ["rbt-to-folded"], ["rbt-to-callgrind"],
                            ["rbt-to-speedscope"], ["rbt-to-flamegraph"], ["rbt-analyze", "--last"],
                            ["rbt-analyze", "--json"], ["rbt-diff", self.file("other", text("f")), "-"]]:
            output = self.output_of(name, data, *args)
            self.assertIsNone(drives_terminal(output), name)
            self.assertIn(b"a\\u009b1", output.replace(b"\\\\", b"\\"), name)
            self.assertIn(HARMLESS[:3].encode(), output, name)
        self.assertIn(HARMLESS.encode(), self.output_of("rbt-to-folded", data))

    def test_a_label_in_pprof_keeps_its_newline(self):
        data = annotated(b"SELECT\n\t?" + CONTROLS + HARMLESS.encode())
        raw = consumers.pprof(self.file("t.pb.gz", self.output_of("rbt-to-pprof", data)), "-raw")
        self.assertIn(f":[SELECT\n\t?a\\u009b1\\x9b2\\x1b3\\u202e{HARMLESS}]", raw)

    def test_a_report_on_a_heap_lets_no_control_through(self):
        php = self.start([*harness.php(), "-r", '$a = [$argv[1] => str_repeat("x", 3000000)]; echo "\\n"; sleep(600);',
                          (CONTROLS + HARMLESS.encode()).decode(errors="surrogateescape")], stdout=-1)
        php.stdout.readline()
        graph = self.file("g.rmem", self.output_of("heap-graph", self.output_of("heap-dump", b"", "-p", php.pid)))
        for args in [], ["--format=folded"], ["--json"]:
            output = self.output_of("heap-report", b"", *args, graph)
            self.assertIsNone(drives_terminal(output), args)
            self.assertIn(b"a\\u009b1", output, args)
            self.assertIn(HARMLESS[:3].encode(), output, args)
        self.assertTrue(json.loads(output))
