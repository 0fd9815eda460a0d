"""rbt-analyze: its counts against Python's, and its report on paper and under watch."""

import os
import random
import re
import shlex
import subprocess
import unicodedata
from collections import Counter

import harness
import rbt_format
import traces
from traces import counts, functions, text

LONG = ("Vendor\\Package\\Deeply\\Nested\\Name\\Space\\Kernel::handle "
        "/srv/application/vendor/package/src/Deeply/Nested/Name/Space/Kernel.php:137")
SMALL = text("usleep <internal>:-1", "App\\Job::run", u="/x") * 4 + text("App\\Job::run")


def width(line):
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) == "W") for c in line)


def environment(**variables):
    inherited = {key: value for key, value in os.environ.items() if key not in ("COLUMNS", "LINES")}
    return {**inherited, "LC_ALL": "C.UTF-8", **variables}


def expected_tables(stacks, hide, match, neighbour, shown):
    """A Counter lists equal counts in order of first appearance, as the report must."""
    def matches(pattern, key):
        return re.search(pattern.replace("$", "(?= |:|$)"), key)

    tables = {name: Counter() for name in ("self", "total", "callers", "callees")}
    for keys in stacks:
        keys = [key for key in keys if not matches(hide, key)]
        if not any(matches(match, key) for key in keys):
            continue
        stack = [shown(key) for key in keys]
        tables["self"][stack[0]] += 1
        tables["total"].update(list(dict.fromkeys(stack)))
        hits = [depth for depth, key in enumerate(keys) if matches(neighbour, key)]
        if hits:
            tables["callers"][[*stack, "<root>"][hits[0] + 1]] += 1
            tables["callees"][["<leaf>", *stack][hits[-1]]] += 1
    return tables


def key_of(row):
    return f"{row['function']} {row['file']}:{row['line']}" if row.get("file") else row["function"]


class Counts(traces.TestCase):
    def test_all_tables_agree_with_a_count_in_python(self):
        rng = random.Random(5)
        frames = [f"f{n % 25} /{n % 4}.php:{n}" for n in range(90)]
        shapes = [rng.choices(frames, k=rng.randrange(1, 9)) for _ in range(300)]
        stacks = [stack for stack in rng.choices(shapes, k=2000) for _ in range(rng.choice([1, 1, 1, 4]))]
        plain = "".join(text(*stack) for stack in stacks)
        for data in (plain, self.encode(plain)):
            for hide, match, no_line, top in [("^$", "", False, 999), ("^f1", "f2$|:7", False, 7),
                                              ("/1.php|f3$", "^f2", True, 999), ("^$", "", False, 1)]:
                expected = expected_tables(stacks, hide, match, "^f[24]|:5$",
                                           lambda key: key.split()[0] if no_line else key)
                report = self.analyze(data, f"--hide={hide}", f"--match={match}", "--callers=^f[24]|:5$",
                                      "--callees=^f[24]|:5$", f"--top={top}", *["--no-line"] * no_line)
                self.assertEqual((report["samples"], report["matched"]),
                                 (len(stacks), sum(expected["self"].values())))
                for name, table in expected.items():
                    self.assertEqual([(key_of(row), row["count"]) for row in report[name]],
                                     table.most_common(top), name)

    def test_the_json_has_the_keys_that_scripts_rely_on(self):
        rows = [{"function": "usleep", "file": "<internal>", "line": -1, "count": 4, "weight": 40404},
                {"function": "App\\Job::run", "file": "/a.php", "line": 7, "count": 1, "weight": 10101}]
        report = self.analyze(SMALL)
        self.assertEqual({key: report[key] for key in ("samples", "matched", "period_us", "clock", "self", "groups")},
                         {"samples": 5, "matched": 5, "period_us": 10101, "clock": "wall", "self": rows, "groups": []})
        self.assertEqual(self.analyze(SMALL, "--no-line")["total"][0],
                         {"function": "App\\Job::run", "count": 5, "weight": 50505})

    def test_json_has_every_row_and_text_has_twenty(self):
        data = "".join(text(f"f{n}") for n in range(30))
        self.assertEqual(len(self.analyze(data)["self"]), 30)
        self.assertEqual(self.output_of("rbt-analyze", data, "--sections=self").count(b"%"), 20)
        self.assertEqual(self.output_of("rbt-analyze", data.replace("\n\n", "\n1 m /a.php:1\n\n"), "--top=0",
                                        "--callees=m").count(b"%"), 20)

    def test_opcodes_are_told_apart_only_when_asked(self):
        data = text("f /a.php:1:ZEND_A") * 2 + text("f /a.php:1:ZEND_B")
        self.assertEqual(counts(self.analyze(data)["self"]), [("f", 3)])
        self.assertEqual(counts(self.analyze(data, "--with-opcode")["self"], "opcode"), [("ZEND_A", 2), ("ZEND_B", 1)])
        self.assertEqual(self.analyze(data, "--with-opcode", r"--match=:1 \[ZEND_B\]$")["matched"], 1)

    def test_groups(self):
        data = (text("f", uri="/a", pid=1) + text("g", uri="/b", pid=1) * 3 + text("f", pid=2) * 2
                + text("f", **{"glopeek get.id": "9"}))
        for source in (data, self.encode(data)):
            for args, expected in [(["uri"], [("/b", 3), (None, 3), ("/a", 1)]),
                                   (["pid"], [("1", 4), ("2", 2), (None, 1)]),
                                   (["uri", "--match=f"], [(None, 3), ("/a", 1)]),
                                   (["get.id"], [(None, 6), ("9", 1)])]:
                self.assertEqual(counts(self.analyze(source, "--group-by", *args)["groups"], "value"), expected)
        report = self.analyze(rbt_format.EXAMPLE_A + rbt_format.EXAMPLE_B, "--group-by=host")
        self.assertEqual(counts(report["groups"], "value"), [(None, 5), ("w1", 2)])

    def test_the_duration_weighs_each_sample_by_its_own_period(self):
        data = self.encode((text("f", period_us=10000) + text("g", period_us=10000)) * 50
                           + (text("f", period_us=1000, clock="cpu") + text("g", period_us=1000, clock="cpu")) * 250)
        report = self.analyze(data)
        self.assertEqual((report["duration_us"], report["period_us"], report["clock"]), (1_500_000, 1000, "mixed"))
        self.assertIn(b"period 1000 to 10000 us, ~1.50 s", self.run_tool("rbt-analyze", data, env=environment()).stderr)

    def test_the_last_samples_are_the_last_matched_and_repeats_count(self):
        data = self.encode(text("a") * 9 + text("b", "x") * 3 + text("c") + text("skipped"))
        tail = self.analyze(data, "--last=5", "--match=^[abc]", "--hide=^x")["tail"]
        self.assertEqual([functions(sample) for sample in tail], [["a"], ["b"], ["b"], ["b"], ["c"]])

    def test_a_pattern_that_gives_up_is_an_error(self):
        result = self.run_tool("rbt-analyze", text("a" * 60), "--match=(*LIMIT_MATCH=100)^(a+)+[bc]")
        self.assert_refused(result, 1, "limit", "simpler")

    def test_bad_values_are_bad_usage(self):
        for option in ["--top=-1", "--path=long", "--crop=wide", "--crop-anchor=top", "--sections=self+all",
                       "--sections=", "--last=x", "--last-depth=x", "--match=(", "--callers=App\\Job"]:
            self.assert_refused(self.run_tool("rbt-analyze", SMALL, option), 2, option.split("=")[0])


class Report(traces.TestCase):
    def report(self, data, *args, **variables):
        """Both streams, as watch gets them."""
        return self.output_of("rbt-analyze", data, *args, env=environment(**variables),
                              stderr=subprocess.STDOUT).decode()

    def subject(self, frame, *args, **variables):
        lines = self.report(text(frame), "--sections=self", *args, **variables).splitlines()
        return lines[-2].split("|")[3].strip()

    def test_the_layout(self):
        result = self.run_tool("rbt-analyze", SMALL, "--period=10000", "--last=2", "--callers=nothing",
                               "--sections=self,callees,callers,tail", env=environment())
        self.assertEqual(result.stderr.decode(),
                         "trace: 5 samples, 5 matched, sampling period 10000 us, ~0.05 s sampled wall\n")
        self.assertEqual(result.stdout.decode().splitlines(), [
            "# self-time top",
            "+-------+--------+-----------------------+",
            "| count | pct    | frame                 |",
            "+-------+--------+-----------------------+",
            "| 4     |  80.0% | usleep <internal>:-1  |",
            "| 1     |  20.0% | App\\Job::run /a.php:7 |",
            "+-------+--------+-----------------------+",
            "",
            "# callers of frames matching /nothing/",
            "  (no matches)",
            "",
            "# last 2 sample(s)",
            "  ── sample (1 ago) ──",
            "  [ 0] usleep <internal>:-1",
            "  [ 1] App\\Job::run /a.php:7",
            "  # u = /x",
            "  ── sample (now) ──",
            "  [ 0] App\\Job::run /a.php:7"])

    def test_sections_sit_side_by_side(self):
        left, right = (self.report(SMALL, *args).splitlines()[1:]
                       for args in (["--sections=self"], ["--last=9", "--sections=tail"]))
        left += [""] * (len(right) - len(left))
        self.assertEqual(self.report(SMALL, "--last=9", "--sections=self+callers+tail").splitlines()[1:],
                         [f"{a:42}  {b}" for a, b in zip(left, right)])

    def test_an_empty_trace_has_empty_sections(self):
        self.assertEqual(self.report("", "--last", "--sections=self,tail"),
                         "trace: 0 samples, 0 matched\n# self-time top\n  (no matches)\n\n"
                         "# last 1 sample(s)\n  (no samples)\n")

    def test_which_part_of_a_long_frame_is_kept(self):
        self.assertEqual(self.subject(LONG), LONG)
        self.assertEqual(self.subject(LONG, "--crop=0", COLUMNS="50"), LONG)
        self.assertEqual(self.subject(LONG, "--crop=41"), LONG[:19] + "…")
        self.assertEqual(self.subject(LONG, "--crop=auto", "--crop-anchor=right", COLUMNS="41"), "…" + LONG[-19:])
        self.assertEqual(self.subject(LONG, "--path=short"), LONG.split()[0] + " Kernel.php:137")
        self.assertEqual(self.subject(LONG, COLUMNS="60"), "…Space\\Kernel::handle …/Kernel.php:137")

    def test_short_paths_do_not_merge_rows(self):
        report = self.report(text("f /x/a.php:1") + text("f /y/a.php:1"), "--path=short", "--sections=self")
        self.assertEqual(report.count("50.0% | f a.php:1"), 2)

    def test_every_line_fits_and_borders_line_up(self):
        names = [LONG, "注文\\サービス::合計を計算する /アプリ/ソース/注文サービス.php:12", "cafe\u0301" * 20, "f"]
        data = "".join(text(name, *names, uri="/長い" * 40) for name in names)
        for columns in range(28, 130, 3):
            for anchor in ("left", "right", "names"):
                sections = "self+total,groups,callers+tail" if columns > 60 else "self,groups,callers,tail"
                report = self.report(data, "--group-by=uri", "--last", "--callers=" + "f|" * 70,
                                     f"--sections={sections}", f"--crop-anchor={anchor}", COLUMNS=str(columns))
                self.assertLessEqual(max(map(width, report.splitlines())), columns, report)
                first_tables = [line for line in report.split("\n\n")[0].splitlines() if line[0] in "+|"]
                self.assertEqual(len(set(map(width, first_tables))), 1, report)

    def test_odd_bytes_cannot_drive_the_terminal(self):
        data = b"0 a\x1b[2J\xc2\x9b\xff\xe2\x80\xaez /a.php:7\n# k\x07 = \x1b]0;x\n\n"
        report = self.report(data, "--last", "--group-by=k\x07")
        self.assertIn(r"| a\x1b[2J\u009b\xff\u202ez /a.php:7 |", report)
        self.assertTrue(report.replace("\n", "").isprintable(), report)

    def test_a_warning_goes_below_the_tables(self):
        lines = self.report(self.encode(SMALL)[:-1]).splitlines()
        self.assertEqual((lines[0][:16], "cut-off" in lines[-1]), ("trace: 5 samples", True))

    def test_under_watch_the_report_follows_a_growing_file_and_fits(self):
        trace = self.file("t.rbt", b"")
        command = f"{shlex.quote(harness.tool('rbt-analyze'))} --top=10 < {shlex.quote(str(trace))}"
        for locale in ("C.UTF-8", "C"):
            trace.write_bytes(b"")
            tmux = [harness.need("tmux"), "-u", "-f", "/dev/null", "-S", self.dir / locale]
            self.succeed([*tmux, "new-session", "-d", "-x", "80", "-y", "24", "env", f"LC_ALL={locale}",
                          harness.need("watch"), "-t", "-n0.2", command], env=environment())
            self.addCleanup(harness.run, [*tmux, "kill-server"])

            def screen_with(phrase):
                screen = self.succeed([*tmux, "capture-pane", "-p"]).stdout.decode()
                return phrase in screen and screen

            harness.wait_for(lambda: screen_with("0 samples"), "the empty report")
            trace.write_bytes(self.encode(text(LONG, "größe") * 3))
            harness.wait_for(lambda: screen_with("3 samples"), "the report")
            screen = harness.wait_for(lambda: screen_with("e /a.php:7"), "its last row")
            expected = self.report(trace.read_bytes(), "--top=10", COLUMNS="80", LC_ALL=locale)
            harness.wait_for(lambda: screen_with(expected), f"{expected} in place of {screen}")
            self.assertRegex(expected, r"\Atrace: 3 samples.*\n# self(.*\n)+.*Kernel::handle .*/Kernel.php:137 \|\n")
