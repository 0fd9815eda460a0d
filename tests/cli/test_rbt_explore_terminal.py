"""rbt-explore's keys and mouse, and how it treats the terminal."""

import json
import os
import re
from pathlib import Path

import exploring
import harness
import terminal
from traces import text

VIEWS = {"P": "Callees (", "S": "This box", ">": "Tree of callees", "<": "Tree of callers", "v": "no source"}


class Terminal(exploring.TestCase):
    def setUp(self):
        super().setUp()
        self.trace = self.file("t", "".join(text(f"leaf{n:02}", f"mid{n % 2}", "top") * (100 - n) for n in range(60)))

    def press(self, *steps):
        for keys, shown in steps:
            self.term.keys(*keys.split())
            self.term.wait_for(shown)

    def test_it_is_given_back_at_every_ending(self):
        terminal.Terminal(self).check_every_ending([harness.tool("rbt-explore"), self.trace], "By self")

    def test_it_ends_when_the_terminal_goes(self):
        # The terminal controls no session, so there is no SIGHUP to do the job. Nor is there the SIGCONT that goes
        # with one: it discards the SIGSTOP of LeakSanitizer's PTRACE_ATTACH, which then waits for ever.
        ours, theirs = os.openpty()
        with open(ours, "rb", buffering=0) as screen, open(theirs, "r+b", buffering=0) as tty:
            explorer = self.start([harness.tool("rbt-explore"), self.trace], stdout=tty, start_new_session=True,
                                  env={**os.environ, **terminal.ENVIRONMENT})
            tty.close()
            shown = b""
            while b"By self" not in shown:
                shown += screen.read(4096)
        self.assertEqual(explorer.wait(harness.TIMEOUT), 0)

    def test_keys_move_focus_and_go_back(self):
        term = self.explore("--no-line", self.trace, size=(80, 24), shows="▶ leaf00")
        self.press(("Down j", "▶ leaf02"), ("Up", "▶ leaf01"), ("NPage", "▶ leaf19"), ("Space C-f", "▶ leaf55"),
                   ("PPage C-b", "▶ leaf19"), ("End", "▶ mid1"), ("Home", "▶ leaf00"), ("G k", "▶ mid0"),
                   ("Right j j", "━ Callees"), ("Enter", "▶ leaf04"), ("Left", "━ Callers"), ("Enter Enter", "▶ top"),
                   ("Enter", "▶ <all>"), ("u BSpace u", "▶ leaf04"), ("u", "▶ mid0"), ("j Enter", "▶ leaf06"),
                   ("Tab", "━ By self"), ("Tab", "━ Callers"), ("BTab BTab", "━ Callees"),
                   ("O f j j", "\n leaf08\n"), ("t", "\n top\n"))
        term.wait_for("▶ leaf06")
        self.press(("f", "▶ top"), ("/ F 1", "By total (0) /F1"), ("C-u f 1", "By total (10) /f1"),
                   ("Enter", "▶ leaf10"), ("/ 5", "▶ leaf15"), ("C-c", "By total (10) /f1"),
                   ("Escape", "By total (63)"))
        term.keys("o", "F")
        term.wait_for("Callers", without=re.compile("By total|[⠀-⣿]"))
        self.press(("o", "By total"), ("F", "⣶"))
        self.quit()

    def test_the_mouse_selects_focuses_scrolls_and_goes_back(self):
        term = self.explore("--no-line", self.trace, size=(80, 24))
        term.click(*term.find("leaf05"))
        term.wait_for("▶ leaf05")
        term.click(5, 10, button=65)
        term.wait_for("▶ leaf08", without="leaf00")
        term.click(*term.find("mid0"), times=2)
        term.wait_for("▶ mid0")
        term.click(0, 0, button=2)
        term.wait_for("▶ leaf08")
        term.click(0, 1)
        term.wait_for("▶ leaf00")
        term.click(*term.find("< Callers"))
        term.click(*term.find("▾ leaf00"))
        term.wait_for("Tree of callers", "▸ leaf00")
        self.quit()

    def test_the_sidebars_present_row_can_take_the_focus_back(self):
        term = self.explore("--no-line", self.trace, size=(80, 24))
        self.press(("a", "▶ <all>"), ("O g", "▶ leaf00"), ("a", "▶ <all>"))
        term.click(*term.find("leaf00"))
        term.wait_for("▶ leaf00")
        self.quit()

    def test_a_closure_is_shown_with_its_file(self):
        trace = self.file("c", text("App\\Cart::App\\{closure:4}"))
        self.explore("--no-line", trace, size=(80, 24)).wait_for("▶ {closure:4} a.php\n",
                                                                 "App\\Cart::App\\{closure:4} /a.php")
        self.quit()

    def test_the_histogram_gives_each_frame_its_share_of_the_width(self):
        trace = self.file("h", text("a") * 5 + text("b") * 3 + text("c") * 2)
        term = self.explore(trace, size=(80, 24))
        for start, end in (0, 40), (40, 64), (64, 80):
            self.expect(lambda screen: [bar.span() for bar in re.finditer("⣿+", screen.splitlines()[1])],
                        [(start, end)])
            term.keys("j")
        self.answer("/", "b ")
        self.expect(lambda screen: screen.splitlines()[1].rstrip("⠀"), "⣿" * 24)
        self.quit()

    def test_every_view_survives_every_size(self):
        term = self.explore(self.trace, size=(80, 24))
        for columns, rows in (200, 60), (1, 1), (9, 5), (30, 8), (80, 24):
            term.resize(columns, rows)
            for key, shown in VIEWS.items():
                term.keys(key, "Tab", "j", "e", "j", "q", "?", "q")
                if columns >= 80:
                    term.wait_until(lambda screen: shown in screen and "? help" in screen.splitlines()[rows - 1]
                                    and "─" * columns in screen)
        self.quit()

    def test_the_help_fits_80_by_24_and_the_manual_names_every_action(self):
        term = self.explore(self.trace, size=(80, 24))
        term.keys("?")
        term.wait_for("Up k up", "q ^C quit", "S flame chart", without="for more")
        self.press(("x", "By self"))
        self.quit()
        names = re.findall(r" Ta Cm (\w+)$", Path(harness.ROOT, "man/rbt-explore.1").read_text(), re.M)
        keymap = {name: [chr(ord("à") + 256 + n)] for n, name in enumerate(names)}
        self.restart("--keymap", self.file("keys", json.dumps(keymap)), self.trace, shows="By self")
        term.type(keymap["help"][0])
        self.expect(lambda screen: sorted(re.findall(r"(?<=  )(\S) [a-z]", "\n".join(screen.splitlines()[1:-1]))),
                    [key for key, in keymap.values()])

    def test_wide_characters_line_up_and_control_bytes_do_nothing(self):
        names = ["注文\\価格::" + "計算" * 30, "cafe\u0301😀", "\x1b]2;title\x07\x1b[2J", "\u202eevil\x9b\x7f", "bad\udcff"]
        samples = "".join(text(f"{name} /{name}.php:3", "top", uri=name) for name in names)
        trace = self.file("wide\x1b[2J", samples.encode(errors="surrogateescape"))
        term = self.explore(trace, size=(81, 24))
        title = term.ask("pane_title")
        term.wait_for(r"wide\x1b[2J", "計算計算…", "cafe\u0301😀", r"\x1b]2;title\x07", r"\u202eevil\u009b\x7f",
                      r"bad\xff")
        for key, shown in [*VIEWS.items(), ("e", "Endpoints")]:
            term.keys(key)
            if key != "e":
                term.wait_until(lambda screen: shown in screen and {terminal.width(line.partition("│")[0])
                                for line in screen.splitlines()[2:21]} == {32})
        term.wait_for("Endpoints", r"\x1b]2;title\x07\x1b[2J")
        term.keys("q", "P")
        self.answer("/", "価格")
        term.wait_for("By self (1) /価格")
        self.assertEqual(term.ask("pane_title"), title)
        self.quit()

        self.restart(trace, env={"LC_ALL": "C", "NO_COLOR": "1"})
        for key, shown in VIEWS.items():
            term.keys(key)
            self.assertTrue(term.wait_for(shown).isascii())
            self.assertNotRegex(term.text(styled=True), r"\033\[(\d+;)*[34][0-8]")
        self.quit()

    def test_the_deepest_stack_can_be_walked_to_its_end(self):
        self.explore("--no-line", self.file("deep", text("last", *["f"] * 99_998, "first")), size=(80, 24))
        self.press(("a S G", "\n last\n"), ("> G", "too many rows"), ("O g < G", "Tree of callers"))
        self.quit()

    def test_a_keymap_replaces_keys_and_a_bad_one_is_refused(self):
        keys = {"quit": ["j"], "view_flame": ["\033[15~"], "select_down": ["\033OB", "q"]}
        keymap = self.file("keys", json.dumps(keys).encode("utf-8-sig"))
        term = self.explore("--keymap", keymap, self.trace, shows="j quit")
        self.press(("q Down", "▶ leaf02"), ("S k", "▶ leaf01"))
        term.wait_for(without="This box")
        self.press(("F5", "This box"))
        term.keys("j")
        self.assertEqual(term.wait_for_exit(), 0)
        for content, phrase in [("{", "line 1"), ("[]", "an object"), ('{"fly": []}', '"fly"'),
                                ('{"quit": "q"}', "a list"), ('{"quit": ["qq"]}', "one key")]:
            result = self.run_tool("rbt-explore", "", "--keymap", self.file("keys", content), self.trace)
            self.assert_refused(result, 1, "keys: ", phrase)

    def test_diagnose_prints_the_bytes_of_keys(self):
        term = self.explore("--diagnose", shows="Press keys")
        term.keys("x", "F5", "é", "Enter")
        term.wait_for("78\n1b 5b 31 35 7e\nc3 a9\n0d\n")
        self.quit()
