"""rbt-explore on pipes, on files that change, and on input that is damaged."""

import os
import re
import subprocess

import exploring
import harness
import rbt_format
import terminal
from traces import text


class Live(exploring.TestCase):
    def expect_counts(self, **counts):
        whole = sum(counts.values())
        self.expect_rows("By self", {name: (f"{100 * n / whole:.1f}%", n) for name, n in counts.items()})

    def explore_pipe(self):
        os.mkfifo(self.dir / "pipe")
        self.explore("--no-line", stdin=self.dir / "pipe", shows="")
        pipe = open(self.dir / "pipe", "wb", buffering=0)
        self.addCleanup(pipe.close)
        return pipe

    def test_a_pipe_is_shown_as_it_fills_and_a_pause_holds_only_the_picture(self):
        pipe, term = self.explore_pipe(), self.term
        pipe.write(text("a").encode() * 2 + text("b").encode())
        term.wait_for("LIVE")
        self.expect_counts(a=2, b=1)
        term.keys("j")
        term.wait_for("▶ b")
        pipe.write(text("b").encode() * 4 + text("c").encode() * 3)
        self.expect_counts(b=5, c=3, a=2)
        term.wait_for("▶ b")

        term.keys("p")
        term.wait_for("PAUSED")
        pipe.write(text("a").encode() * 20_000)  # more than a pipe holds
        term.keys("n")
        term.wait_for("b a.php:7", " 10 samples")
        term.keys("n", "p")
        self.expect_counts(a=20_002, b=5, c=3)
        pipe.close()
        term.wait_for("20,010 samples", without="LIVE")
        self.quit()

    def test_a_running_php_is_shown_and_its_sampler_ends_after_us(self):
        pipe = self.explore_pipe()
        php = self.start([*harness.php(), "-r", "function doze() { usleep(1000); } while (true) doze();"])
        sampler = self.start([harness.tool("php-stackwalk"), "-p", php.pid], stdout=pipe, stderr=subprocess.DEVNULL)
        self.term.wait_for("LIVE", "▶ usleep", re.compile(r"\d\d samples"), re.compile(r"█ +doze"))
        self.quit()
        sampler.wait(harness.TIMEOUT)
        self.assertIsNone(php.poll())

    def keep_growing_until_live(self, out):
        def is_live():
            out.write(rbt_format.event(rbt_format.CHECKPOINT, 0, 0, 0))
            return "LIVE" in self.term.text()
        harness.wait_for(is_live, "the file to be followed")

    def test_a_file_is_followed_as_it_grows_and_read_afresh_when_it_is_rewritten(self):
        start = rbt_format.header() + rbt_format.definitions(b"a", b"b")
        a, b = (rbt_format.event(rbt_format.COMPACT, stack) for stack in (0, 1))
        trace = self.file("t.rbt", b"")
        term = self.explore("--no-line", trace, shows="0 samples")
        with open(trace, "ab", buffering=0) as out:
            out.write(start + a * 3 + b + a)
            self.keep_growing_until_live(out)
            out.write(b * 6 + b[:1])
            self.expect_counts(b=7, a=4)
            out.write(b[1:])
        self.expect_counts(b=8, a=4)
        term.wait_for(without="LIVE")

        with open(trace, "ab", buffering=0) as out:
            self.keep_growing_until_live(out)
        count = trace.stat().st_size
        with open(trace, "r+b", buffering=0) as out:  # longer at once, so that its size does not give it away
            out.write(text("c").encode() * count)
        self.expect_counts(c=count)
        self.file("new", text("d") + text("e")[:-1]).rename(trace)
        self.expect_counts(d=1, e=1)
        self.quit()

    def test_damage_and_losses_are_on_the_screen_and_reported_after_it(self):
        sound = rbt_format.header() + rbt_format.definitions(b"a") + rbt_format.event(rbt_format.COMPACT, 0) * 2
        trace = self.file("t.rbt", sound + rbt_format.event(rbt_format.COMPACT, 9) * 2)
        term = self.explore("--no-line", trace, shows="INCOMPLETE")
        term.wait_for("stack 9 is not defined", "rbt-recover")
        self.expect_counts(a=2)
        self.quit(status=1)
        term.wait_for("rbt-explore: ", "stack 9 is not defined")

        self.restart(self.file("t", text("a") + "noise\n"), self.file("u", text("b")), shows="2 files  2 samples")
        term.wait_for("skipped 1 unrecognised line")
        self.quit()
        term.wait_for("rbt-explore: skipped 1 unrecognised line")

    def test_what_cannot_be_shown_is_refused_with_the_terminal_as_it_was(self):
        trace = self.file("t", text("a"))
        term = terminal.Terminal(self, 200, 24)
        for args, options, status, phrase in [
            ([self.file("words", "not\na trace\n")], {}, 1, "not a trace"),
            ([self.dir / "absent"], {}, 1, "cannot open it"),
            ([], {"stdin": "/dev/null"}, 1, "has no samples"),
            ([], {}, 2, "no input"),
            (["--weight=memory", trace], {}, 1, "php-probe --allocs"),
            ([trace], {"env": {"TERM": "dumb"}}, 1, "TERM=dumb"),
            ([trace], {"env": {"TERM": "unheard-of"}}, 1, "TERM=unheard-of"),
        ]:
            term.run([harness.tool("rbt-explore"), *args], **options)
            self.assertEqual(term.wait_for_exit(), status, args)
            term.wait_for(phrase)
            term.assert_restored()
        self.assert_refused(self.run_tool("rbt-explore", "", trace), 1, "not a terminal")
        for option, phrase in ("--path-map=/a", "FROM=TO"), ("--pid=x", "number"), ("--match=(", "--match"):
            self.assert_refused(self.run_tool("rbt-explore", "", option, trace), 2, phrase)
