"""rbt-explore's figures, against a count of the same samples made here."""

import json
import os
import re

import exploring
import harness
import rbt_format
import terminal
import traces
from exploring import by_function, by_line, by_opcode, table, walk

SAMPLES = exploring.invent()


def selves(samples, key=by_function):
    return table(samples, lambda sample: [key(sample.frames[0])])


def totals(samples, key=by_function):
    return table(samples, lambda sample: map(key, sample.frames))


def neighbours(samples, focus, outwards, key=by_function):
    def next_to(sample):
        keys = walk(sample, focus, outwards, key)
        return (*keys, "<root>" if outwards else "<leaf>")[1:2] if keys else []
    return table(samples, next_to)


def branches(focus, outwards):
    paths = list(filter(None, (walk(sample, focus, outwards) for sample in SAMPLES)))
    starts = {path[:length] for path in paths for length in range(1, len(path) + 1)}
    return {start: (sum(path[:len(start)] == start for path in paths), 0 if outwards else paths.count(start))
            for start in starts}


class Figures(exploring.TestCase):
    def setUp(self):
        super().setUp()
        self.trace = self.file("t.rbt", self.encode(exploring.as_text(SAMPLES)))

    def focus(self, name):
        self.term.keys("O")
        self.answer("/", name)
        self.term.keys("Enter")
        self.term.wait_for(f"▶ {name}")

    def test_the_sidebar_ranks_by_self_and_total_at_every_detail(self):
        term = self.explore(self.trace)
        term.wait_for(f"400 samples, {sum(sample.period_us for sample in SAMPLES) / 1e3:.1f} ms wall")
        for keys, key in ([], by_line), (["c"], by_opcode), (["c", "n"], by_function), (["n"], by_line):
            term.keys(*keys, "s")
            self.expect_rows("By self", selves(SAMPLES, key))
            term.keys("t")
            self.expect_rows("By total", totals(SAMPLES, key))
        self.quit()
        self.restart("--with-opcode", self.trace)
        self.expect_rows("By self", selves(SAMPLES, by_opcode))
        self.quit()

    def test_without_lines_patterns_see_files_and_closures_keep_theirs(self):
        trace = self.file("nameless", "".join(f"0 lib /vendor/lib.php:2\n1 {{closure:3}} /{name}.php:4\n\n"
                                              for name in "aaab"))
        self.explore("--no-line", "--hide=/vendor/", trace)
        self.expect(lambda screen: exploring.rows(screen, "By self"),
                    {"{closure:3} a.php": ("75.0%", 3), "{closure:3} b.php": ("25.0%", 1)})
        self.quit()

    def test_options_count_as_in_rbt_analyze(self):
        self.term = terminal.Terminal(self, 140, 50)
        for options in (["--match=beta|delta", "--hide=beta"], ["--no-line", "--hide=:5$|top$"],
                        ["--with-opcode", "--match=:5.*ECHO"]):
            report = json.loads(self.succeed([harness.tool("rbt-analyze"), "--json", "--top=99", *options,
                                              self.trace]).stdout)
            self.restart(*options, self.trace)
            for kind in "self", "total":
                self.assertTrue(report[kind])
                self.term.keys(kind[0])
                self.expect(lambda screen: sorted(count for _, count in exploring.rows(screen, f"By {kind}").values()),
                            sorted(row["count"] for row in report[kind]))
            self.quit()

    def test_the_sandwich_counts_a_sample_once_in_spite_of_recursion(self):
        term = self.explore("--no-line", self.trace)
        for name in "top", "delta", "alpha":
            self.focus(name)
            self.expect_rows("Callers", neighbours(SAMPLES, name, True))
            self.expect_rows("Callees", neighbours(SAMPLES, name, False))
            term.wait_for("self {1} ({0})".format(*selves(SAMPLES)[name]),
                          "total {1} ({0})".format(*totals(SAMPLES)[name]))
        term.keys("n")
        term.wait_for("▶ alpha alpha.php:3")
        self.expect_rows("Callers", neighbours(SAMPLES, "alpha alpha.php:3", True, by_line))
        term.keys("n", "a")
        self.expect_rows("Innermost", selves(SAMPLES))
        self.expect_rows("Outermost", {"top": ("100.0%", 400)})
        self.quit()

    def test_the_trees_unfold_to_every_path(self):
        term = self.explore("--no-line", self.trace, size=(140, 70))
        self.focus("beta")
        for view, outwards in (">", False), ("<", True):
            whole = branches("beta", outwards)
            term.keys(view, "L")
            self.expect(exploring.tree, whole)
            term.keys("H")
            self.expect(exploring.tree, {("beta",): whole[("beta",)]})
            term.keys("Right")
            first_level = {path: figures for path, figures in whole.items() if len(path) <= 2}
            listed = list(exploring.tree(self.expect(exploring.tree, first_level)))
            term.keys(*"j" * listed.index(("beta", "alpha")), "l")
            self.expect(exploring.tree, {path: figures for path, figures in whole.items()
                                         if path in first_level or path[:-1] == ("beta", "alpha")})
            term.keys("l", "h", "h")
            self.expect(exploring.tree, first_level)
            term.keys("g", "L")
            self.answer("/", "delta")
            self.expect(exploring.tree, {path: figures for path, figures in whole.items() if any(
                other[:len(path)] == path and other[-1] == "delta" for other in whole)})
        self.quit()

    def test_flame_boxes_are_as_wide_as_their_samples(self):
        stacks = {("Left::first", "mid", "one"): 5, ("Right::second", "mid", "two"): 3, ("mid", "one"): 2,
                  ("other",): 10}
        trace = self.file("t", "".join(traces.text(*stack) * count for stack, count in stacks.items()))
        term = self.explore("--no-line", trace, size=(100, 24))
        self.focus("mid")
        term.keys("S", "o")

        def chart(screen):
            return [[(box.start(), *box[1].split()) for box in re.finditer("▏([^▏]*)", line)]
                    for line in exploring.pane(screen, "This box") if line]
        self.expect(chart, [[(0, "one", "35.0%"), (70, "two", "15.0%")], [(0, "mid", "50.0%")],
                            [(0, "Left::first", "25.0%"), (50, "Right::second", "15.0%")]])
        for keys, shown in (["k"], "7 (35.0%)"), (["l"], "3 (15.0%)"), (["j"], "10 (50.0%)"), (["G"], "5 (25.0%)"):
            term.keys(*keys)
            term.wait_for(f"This box: {shown}")
        term.resize(30, 24)
        term.wait_for("▏second")
        term.keys("A")
        term.wait_for("▏Right::…")
        term.click(*term.find("Right::"), times=2)
        term.wait_for("▶ Right::second")
        self.quit()

    def test_flame_boxes_too_narrow_to_draw_are_summed(self):
        text = traces.text("wide") * 120 + "".join(traces.text(f"f{n}") for n in range(80))
        term = self.explore(self.file("t", text), size=(100, 24))
        term.keys("a", "S", "o", "j", "l")
        term.wait_for("Narrow boxes: 80 (40.0%)", re.compile(r"^▏wide.{55}░{40}$", re.M))
        term.keys("Enter", "n")
        term.wait_for("▶ <all>", "n lines")
        self.quit()

    def test_a_peeked_request_uri_is_the_endpoint(self):
        text = "".join(traces.text(name, **{"uri": "/index.php", "glopeek server.REQUEST_URI": uri})
                       for name, uri in [("a", "/cart?id=1"), ("b", "/"), ("a", "/cart")])
        self.explore("--no-line", "--endpoint=/cart", self.file("t", text), shows="2 of 3 samples")
        self.expect_rows("By self", {"a": ("100.0%", 2)})
        self.quit()

    def test_patterns_endpoints_and_pids_narrow_together(self):
        term = self.explore("--no-line", self.trace)
        term.keys("t")
        self.answer("m", "^(gamma|delta)$")
        kept = [sample for sample in SAMPLES if {"gamma", "delta"} & set(map(by_function, sample.frames))]
        self.expect_rows("By total", totals(kept))
        term.wait_for(f"{len(kept)} of 400 samples", "match=^(gamma|delta)$")
        self.answer("x", "alpha")
        kept = [sample._replace(frames=[f for f in sample.frames if f.function != "alpha"]) for sample in kept]
        term.keys("s")
        self.expect_rows("By self", selves(kept))

        for key, field, choice in ("e", "uri", "/home"), ("i", "pid", "297"):
            term.keys(key)
            groups = table(kept, lambda sample: ["all", str(getattr(sample, field) or "<none>")])
            term.wait_for(*(re.compile(f"{share} +{count} [^\\w/<]+{name} ")
                            for name, (share, count) in groups.items()))
            self.answer("/", choice)
            term.keys("Enter")
            kept = [sample for sample in kept if str(getattr(sample, field)) == choice]
            term.wait_for(f"{len(kept)} of 400 samples", f"{field}={choice}")
            self.expect_rows("By self", selves(kept))
        term.keys("Escape")
        self.expect_rows("By self", selves(SAMPLES))
        term.keys("e")
        term.click(*term.find("<none>"))
        self.expect_rows("By self", selves([sample for sample in SAMPLES if not sample.uri]))
        self.quit()

        self.restart("--endpoint=/cart", "--pid=42", "--match=beta.php:5", "--hide=^top", self.trace)
        kept = [sample._replace(frames=sample.frames[:-1]) for sample in SAMPLES if sample[1:3] == ("/cart", 42)
                and "beta beta.php:5" in map(by_line, sample.frames)]
        self.expect_rows("By self", selves(kept, by_line))
        self.quit()
        self.restart("--pid=7", self.trace, shows="0 of 400 samples")
        term.keys(*"jS>v<PtGL", "Enter", "Escape")
        self.expect_rows("By total", totals(SAMPLES, by_line))
        self.quit()

    def test_a_bad_pattern_is_explained_and_can_be_mended(self):
        term = self.explore("--no-line", self.trace)
        self.answer("m", "(delta")
        term.wait_for("missing closing parenthesis", " 400 samples", without=" of 400")
        term.type(")\r")
        term.wait_for(f"{totals(SAMPLES)['delta'][1]} of 400 samples", without="parenthesis")
        self.quit()

    def test_memory_is_weighed_in_bytes(self):
        term = self.explore(self.file("m", traces.allocation(1024, "small") + traces.allocation(3072, "large")))
        term.wait_for("4.0 KiB allocated", re.compile(r"75.0% +3.0 KiB large.*\n.*25.0% +1.0 KiB small"))
        self.quit()

    def test_pids_keep_their_counts_in_a_long_trace(self):
        turn = b"".join(rbt_format.event(rbt_format.PID_SAMPLE, stack, pid) for stack, pid in
                        [(0, 5), (1, 5), (0, 261), (0, 5), (1, 261), (0, 5)])
        trace = self.file("long", rbt_format.header() + rbt_format.definitions(b"a", b"b") + turn * 100_000)
        self.explore("--no-line", "--pid=5", trace, shows="400,000 of 600,000 samples")
        self.expect_rows("By self", {"a": ("75.0%", 300_000), "b": ("25.0%", 100_000)})
        self.quit()


class Source(exploring.TestCase):
    def lines(self, screen):
        found = (re.match(r" *(?:[\d.]+% )? *(\d+)?? +(\d+)?? *(\d+) │ ?(.*?)[ ▐]*$", line)
                 for line in screen.splitlines())
        return {int(line[3]): (int(line[1] or 0), int(line[2] or 0), line[4]) for line in found if line}

    def test_a_real_scripts_lines_have_their_samples(self):
        # PHP ends a line at LF, CRLF or a lone CR.
        code = ["<?php", "function nap($n) {", "\tif ($n) nap($n - 1);", "\tfor ($i = 0; $i < 50000; $i++);",
                "\tusleep(500); // 眠る", "}", "while (true) nap(2);"]
        script = self.file("s.php", "".join(line + end for line, end in zip(code, ["\r\n", "\r", "\n"] * 3)))
        text = self.succeed([harness.tool("php-stackwalk"), "-H", "1000", "-l", "150", "-p",
                             self.start([*harness.php(), script]).pid]).stdout.decode()
        stacks = [[int(line) for line in re.findall(r"^\d+ .*:(-?\d+)$", block, re.M)]
                  for block in text.strip().split("\n\n")]
        wanted = {number: (sum(number in stack for stack in stacks), sum(number == stack[0] for stack in stacks),
                           line.expandtabs(4)) for number, line in enumerate(code, 1)}
        self.assertTrue(wanted[3][0] and wanted[5][0], text)
        term = self.explore("--no-line", self.file("t", text))
        self.answer("/", "nap")
        term.keys("v", "o")
        self.expect(self.lines, wanted)
        term.keys("G", "Enter")
        term.wait_for("▶ <main>")
        term.resize(50, 24)
        term.wait_for("3 │  if ($n)")
        self.quit()

    def test_the_longest_path_map_finds_the_file_and_a_wrong_file_is_owned_up_to(self):
        self.file("f.php", "one\ntwo \x1b[2J\n")
        text = traces.text("f /srv/app/f.php:2") * 3 + traces.text("g /srv/app/f.php:9", "f /srv/app/f.php:2")
        trace = self.file("t", text)
        term = self.explore(trace)
        term.keys("v", "o")
        term.wait_for("/srv/app/f.php", "no source: No such file", "--path-map")
        self.expect(self.lines, {2: (4, 3, "f f.php:2"), 9: (1, 1, "g f.php:9")})
        self.quit()
        self.restart("--path-map=/srv/=/nowhere/", "--path-map=/srv/app/=", "--path-map=/s=/", trace)
        term.keys("v", "o")
        self.expect(self.lines, {1: (0, 0, "one"), 2: (4, 3, r"two \x1b[2J"), 9: (1, 1, "g f.php:9")})
        term.wait_for("shorter than the one that ran", without="/srv")
        term.keys("Right", "Enter")
        term.wait_for("▶ g f.php:9")
        self.quit()

    def test_the_line_after_the_last_is_no_sign_of_another_file(self):
        script = self.file("s.php", "<?php\n$x = 1;\n")
        php = self.start([*harness.php(), "-r", "while (true) include $argv[1];", script])
        trace = self.file("t", self.succeed([harness.tool("php-stackwalk"), "-H", "2000", "-l", "1", "-f", "s.php:3",
                                             "-p", php.pid]).stdout)
        term = self.explore(trace)
        for code, is_short in ("<?php\n$x = 1;\n", False), ("<?php\n$x = 1;", True):
            script.write_text(code)
            term.keys("a", "v", "O", "g")
            term.wait_for("3 │", "2 │ $x = 1;", *["shorter"] * is_short, without=None if is_short else "shorter")
        self.quit()

    def test_what_is_not_source_is_refused_and_what_is_no_file_is_not_opened(self):
        os.mkfifo(self.dir / "fifo")
        (self.dir / "link").symlink_to("fifo")
        os.truncate(self.file("huge", ""), (16 << 20) + 1)
        self.file("blank", "\n" * 500_001)
        self.file("libc.so.6", "not its source")
        self.file("binary", bytes(range(14, 256)) * 100)
        cases = {"fifo:1": "not a regular", "huge:1": "more than 16 MiB", "link:1": "not a regular",
                 "blank:1": "more than 500000 lines", "/dev/zero:1": "not a regular", "libc.so.6:0": "native code",
                 "/proc/self/status:1": "not a regular", "binary:1": r"1 │ \x0e\x0f\x10"}
        writer = self.start(["sh", "-c", 'exec >"$0"', self.dir / "fifo"])  # waits until the FIFO is opened
        term = self.explore(self.file("t", "".join(traces.text(f"f{n} {place}") for n, place in enumerate(cases))))
        term.keys("v")
        for n, phrase in enumerate(cases.values()):
            term.wait_for(f"▶ f{n} ", phrase, without="libc.so.6:0")
            term.keys("j")
        self.quit()
        self.assertIsNone(writer.poll())
