"""Which frames are one function, and which a pattern chooses, in every tool."""

import json
import shutil
from collections import Counter

import consumers
import flames
import harness
import traces
from traces import text

# As php-stackwalk, PHP 8.4, phpspy and reli spell them, and the function's name.
NAMES = {
    "<main> {0}:3": "<main> {0}",
    "A::<main> {0}:1": "A::<main> {0}",
    "App\\{{closure:5}} {0}:6": "App\\{{closure:5}} {0}",
    "A::{{closure:A::run():5}} {0}:6": "A::{{closure:A::run():5}} {0}",
    "{{closure:{1}:5}} {0}:6": "{{closure:{1}:5}}",
    "{{closure:{{closure:{1}:5}}:7}} {0}:8": "{{closure:{{closure:{1}:5}}:7}}",
    "App\\{{closure}} {0}:5": "App\\{{closure}} {0}:5",
    "App\\{{closure}} {0}:9": "App\\{{closure}} {0}:9",
    "{{closure}}({0}:5-7) {0}:6": "{{closure}}({0}:5-7)",
    "class@anonymous::m {0}:6": "class@anonymous::m {0}",
    "App\\Base@anonymous::m {0}:6": "App\\Base@anonymous::m {0}",
    "App\\named {0}:6": "App\\named",
    "<main> <internal>:-1": "<main>",
}
PAIRS = [tuple(form.format(file, file.replace(" ", "?")) for form in pair)
         for file in ("/srv/a.php", "/my site/a.php") for pair in NAMES.items()]
TRACE = "".join(text(frame) for frame, _ in PAIRS)
EXPECTED = Counter(name for _, name in PAIRS)


class TestCase(traces.TestCase):
    def folded(self, data, *args):
        lines = self.output_of("rbt-to-folded", data, *args).decode().splitlines()
        return Counter({stack: int(count) for stack, _, count in (line.rpartition(" ") for line in lines)})

    def table(self, data, *args):
        lines = self.output_of("rbt-analyze", data, "--crop=0", "--top=99", *args).decode().splitlines()
        rows = (line.split("|") for line in lines if "%" in line)
        return Counter({cells[3].strip(): int(cells[1]) for cells in rows})


@harness.per_version
class Names(TestCase):
    def test_the_tools_agree_on_every_spelling(self):
        self.assertEqual(self.folded(self.encode(TRACE)), EXPECTED)
        self.assertEqual(self.table(TRACE, "--no-line", "--sections=self"), EXPECTED)
        frames = json.loads(self.output_of("rbt-to-speedscope", TRACE))["shared"]["frames"]
        self.assertEqual({frame["name"] for frame in frames}, set(EXPECTED))
        rows = json.loads(self.output_of("rbt-diff", TRACE, "--json", "-", self.file("same", TRACE)))["rows"]
        self.assertEqual(Counter({row["function"]: round(row["after_share"] * len(PAIRS)) for row in rows}), EXPECTED)
        for args in [], ["--no-line"]:
            defined = self.output_of("rbt-to-callgrind", TRACE, *args).decode().splitlines()
            self.assertEqual({line.partition(") ")[2] for line in defined if line.startswith("fn=")}, set(EXPECTED))
        self.assertEqual(set(flames.weights(self.output_of("rbt-to-flamegraph", TRACE))), {"", *EXPECTED})

    def test_pprof_keeps_them_apart(self):
        path = self.file("t.pb.gz", self.output_of("rbt-to-pprof", TRACE))
        self.assertEqual(consumers.pprof_costs(path, "-sample_index=samples").self, EXPECTED)

    def test_json_has_the_file_beside_the_function(self):
        data = text("{closure} /a.php:5", "f /a.php:2", "<main> /a.php:3") + text("<main> /b.php:3")
        self.assertEqual([(row["function"], row.get("file"), row.get("line"))
                          for row in self.analyze(data, "--no-line")["total"]],
                         [("{closure}", "/a.php", 5), ("f", None, None), ("<main>", "/a.php", None),
                          ("<main>", "/b.php", None)])
        self.assertEqual(set(self.table(data, "--no-line", "--path=short")),
                         {"{closure} a.php:5", "f", "<main> a.php", "<main> b.php"})

    @harness.for_each_php
    def test_two_copies_of_a_file_share_no_function(self, version):
        files = [shutil.copy(harness.workload("nameless.php"), self.dir / name) for name in ("one.php", "two.php")]
        for dialect in [], ["--phpspy", "-O", "/dev/null", "-E", "/dev/null"]:
            trace = self.output_of("php-stackwalk", b"", "-H", 500, *dialect, "--", *harness.php(version), *files)
            sleepers = {stack.split(";")[-2] for stack in self.folded(trace) if stack.endswith(";usleep")}
            self.assertEqual([sum(str(file) in name for name in sleepers) for file in files], [3, 3], sleepers)

    @harness.for_each_php
    def test_anonymous_classes_of_one_file_and_their_closures_are_apart(self, version):
        script = self.file("two.php", """<?php
            $a = new class { function m() { usleep(40000); } };
            $b = new class { function m() { usleep(40000);
                (function () { usleep(40000); })();
                (function () { usleep(40000); })(); } };
            $a->m(); $b->m();""")
        trace = self.output_of("php-stackwalk", b"", "-H", 500, "--", *harness.php(version), script)
        sleepers = {stack.split(";")[-2] for stack in self.folded(trace) if stack.endswith(";usleep")}
        self.assertEqual(len(sleepers), 4, sleepers)
        self.assertIn(f"class@anonymous:2::m {script}", sleepers)


JOB = "App\\Job::run /app/Job.php:31"
STACK = text("usleep <internal>:-1", "Lib::call /app/vendor/Lib.php:8", "App\\Job::runAll /app/Job.php:310", JOB,
             opcodes="- ZEND_DO_ICALL ZEND_ECHO ZEND_DO_FCALL")
FUNCTIONS = ["usleep", "Lib::call", "App\\Job::runAll", "App\\Job::run"]
CHOSEN = {
    "/vendor/": [1], "/vendor/|<internal>": [0, 1], r"^App\\Job::run$": [3], r"::(run|call)\z": [1, 3],
    r"^App\\Job::run ": [3], r"^\w+$": [0], r"Job\.php$": [2, 3], r"Job\.php:31$": [3], "ZEND_ECHO": [2],
    r"^(?!.*Job\.php)": [0, 1], r"^(?!.*Job\.php).*$": [0, 1], r"^App(?!.*::run$)": [2],
    r"run[$]|\Qrun$\E|run\$|run(?#$)A": [2],
}


class Patterns(TestCase):
    def test_a_pattern_hides_the_same_frames_whatever_is_shown(self):
        for pattern, depths in CHOSEN.items():
            left = [name for depth, name in enumerate(FUNCTIONS) if depth not in depths]
            hide = f"--hide={pattern}"
            for args in [], ["--no-line"], ["--with-opcode"], ["--no-line", "--with-opcode"]:
                self.assertEqual([row["function"] for row in self.analyze(STACK, hide, *args)["total"]], left, pattern)
            for args in [], ["--no-line"]:
                self.assertEqual(self.folded(STACK, hide, *args), {";".join(reversed(left)): 1}, pattern)
                kept, = self.samples(self.output_of("rbt-filter", STACK, hide, *args))
                self.assertEqual(traces.functions(kept), left, pattern)
                rows = json.loads(self.output_of("rbt-diff", STACK, "--json", hide, *args, "-", self.file("t", STACK)))
                self.assertEqual({row["function"] for row in rows["rows"]}, set(left), pattern)

    def test_one_line_of_a_function_is_chosen_though_lines_are_not_shown(self):
        data = text("a", JOB, "x") * 2 + text("b", "App\\Job::run /app/Job.php:40", "y")
        report = self.analyze(data, "--no-line", "--callers=Job.php:31$", "--callees=Job.php:31$", "--last")
        self.assertEqual((traces.counts(report["callers"]), traces.counts(report["callees"])), ([("x", 2)], [("a", 2)]))
        self.assertEqual(traces.counts(report["total"])[0], ("App\\Job::run", 3))
        self.assertEqual(report["tail"][0]["frames"][1], {"function": "App\\Job::run"})
        self.assertEqual(self.folded(data, "--no-line", "--hide=:31$"), {"x;a": 2, "y;App\\Job::run;b": 1})
