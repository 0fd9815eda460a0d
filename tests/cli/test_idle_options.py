"""An option of a trace tool that has no effect says so."""

import traces
from traces import text

TRACE = text("App\\Data::run /app/a.php:3", "main", uri="/x", pid=7, period_us=1000)


class IdleOptions(traces.TestCase):
    def warnings(self, name, *args, data=TRACE):
        result = self.run_tool(name, data, *args)
        self.assertEqual(result.returncode, 0, result.stderr)
        return [line for line in result.stderr.decode().splitlines() if not line.startswith("trace: ")]

    def test_each_is_named(self):
        other = self.file("other", TRACE)
        for name, *args, phrase in [
                ("rbt-analyze", "--group-by=url", "no sample has 'url'; the samples' keys are 'pid', 'uri'"),
                ("rbt-analyze", "--json", "--group-by=url", "no sample has 'url'"),
                ("rbt-analyze", "--top=1", "--top=2", "--top is given more than once, so '1' is ignored"),
                ("rbt-analyze", "--last-depth=3", "without --last"),
                ("rbt-analyze", "--json", "--path=short", "no effect on --json"),
                ("rbt-analyze", "--group-by=uri", "--sections=self", "--sections leaves out groups"),
                ("rbt-analyze", "--with-opcode", "--opcodes"),
                ("rbt-analyze", "--hide=App\\Data", "no frame matches 'App\\Data' (write the \\"),
                ("rbt-decode", "--period=5", "--period has no effect"),
                ("rbt-to-folded", "--hide=/vendor/", "no frame matches"),
                ("rbt-to-callgrind", "-o", self.dir / "a", "--output", self.dir / "b", "/a' is ignored"),
                ("rbt-to-pprof", "--label=a=1", "--label=b=1", "--label=a=2", "'a' is given more than once, so '1'"),
                ("rbt-to-pprof", "--keep-labels=uri", "--keep-labels=pid", "'uri' is ignored"),
                ("rbt-to-flamegraph", "--hide=/vendor/", "no frame matches"),
                ("rbt-to-speedscope", "--title=a", "--title=b", "'a' is ignored"),
                ("rbt-diff", "--hide=/vendor/", other, "-", "no frame matches"),
                ("rbt-diff", "--flamegraph", "--top=3", other, "-", "--top has no effect"),
                ("rbt-filter", "--where=url!=x", "no sample has 'url'; the samples' keys are 'pid', 'uri'"),
                ("rbt-filter", "--pid=7,8", "--pid=9", "no sample is of 8, 9"),
                ("rbt-filter", "--exclude=/vendor/", "no frame matches"),
                ("rbt-filter", "--map-path=/app=/x", "--map-path=/app=/y", "--map-path: no file is under '/app/'"),
                ("rbt-filter", "--no-line", "no effect")]:
            with self.subTest(" ".join(map(str, [name, *args]))):
                warning, = self.warnings(name, *args)
                self.assertIn(phrase, warning)
        self.assertEqual(len(self.warnings("rbt-filter", "--where=a=1", "--where=b=1")), 2)

    def test_a_second_key_is_refused(self):
        self.assert_refused(self.run_tool("rbt-analyze", TRACE, "--group-by=uri", "--group-by=pid"), 2, "one key")

    def test_what_has_an_effect_somewhere_or_no_trace_yet_gets_no_warning(self):
        options = ["--group-by=uri", "--hide=main", "--period=5", "--top=3", "--top=3"]
        for data in text("f") + TRACE, "":
            self.assertEqual(self.warnings("rbt-analyze", *options, data=data), [])
        self.assertEqual(self.warnings("rbt-diff", "--hide=Data", self.file("other", text("f")), "-"), [])
