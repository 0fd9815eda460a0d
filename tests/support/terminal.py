"""Drives a full-screen program in tmux, under a shell with job control.

    term = terminal.Terminal(self, 80, 24)
    term.run([harness.tool("rbt-explore"), trace])
    term.wait_for("Callers")
    term.keys("Down", "Enter", "q")
    self.assertEqual(term.wait_for_exit(), 0)
    term.assert_restored()
"""

import os
import shlex
import signal
import unicodedata
from pathlib import Path

import harness

ENVIRONMENT = {"LC_ALL": "C.UTF-8", "TERM": "tmux-256color"}
PROMPT = "ready>"


def width(text):
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


class Terminal:
    """One pane, in a server of its own that ends with the test. It can run one command after another."""

    def __init__(self, test, columns=80, rows=24):
        self.test = test
        self.dir = test.dir / f"terminal{len(list(test.dir.glob('terminal*')))}"
        self.dir.mkdir()
        self._tmux = [harness.need("tmux"), "-u", "-f", "/dev/null", "-S", self.dir / "socket"]
        env = {name: value for name, value in os.environ.items()
               if name not in ("TMUX", "NO_COLOR", "COLUMNS", "LINES", "ENV")}
        # Unlike bash, dash does not put the terminal's modes right after a job.
        test.succeed([*self._tmux, "new-session", "-d", "-x", columns, "-y", rows, "-c", test.dir,
                      "env", f"PS1={PROMPT}", harness.need("dash"), "-i", ";", "set", "status", "off"],
                     env={**env, **ENVIRONMENT})
        test.addCleanup(harness.run, [*self._tmux, "kill-server"])
        self.tty = self.ask("pane_tty")
        self.resize(columns, rows)
        self.wait_for(PROMPT)
        self._modes = self.modes()

    def tmux(self, *args):
        return self.test.succeed([*self._tmux, *args]).stdout.decode(errors="replace")

    def ask(self, *variables):
        return self.tmux("display", "-p", " ".join(f"#{{{name}}}" for name in variables)).strip()

    def modes(self):
        return self.test.succeed(["stty", "-g", "-F", self.tty]).stdout

    def run(self, command, env=None, stdin=None):
        """Starts a command, whose pid becomes self.pid. `stdin` is the path of a file or FIFO."""
        pid_file = self.dir / "pid"
        pid_file.write_text("")
        settings = [f"{name}={value}" for name, value in {**ENVIRONMENT, **(env or {})}.items()]
        line = shlex.join(["env", *settings, *map(str, command)])
        redirect = f" <{shlex.quote(str(stdin))}" if stdin else ""
        script = f"ulimit -c 0; printf '\\033[H\\033[2J'; echo $$ >{pid_file}; exec {line}{redirect}\n"
        (self.dir / "command").write_text(script)
        self.shell(f"sh {self.dir}/command")
        self.pid = int(harness.wait_for(pid_file.read_text, "the command to start"))

    def shell(self, line):
        self.tmux("send-keys", "-l", line, ";", "send-keys", "Enter")

    def keys(self, *names):
        """Presses keys by tmux's names: "j", "Enter", "C-c", "BTab", "NPage"."""
        self.tmux("send-keys", "--", *names)

    def type(self, text):
        self.tmux("send-keys", "-H", *(f"{byte:x}" for byte in text.encode()))

    def click(self, x, y, button=0, times=1):
        """Columns and rows count from 0. Button 2 is the right one, and 64 and 65 are the wheel."""
        self.type(f"\033[<{button};{x + 1};{y + 1}M\033[<{button};{x + 1};{y + 1}m" * times)

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", columns, "-y", rows)
        size = ["stty", "-F", self.tty, "size"]
        harness.wait_for(lambda: self.test.succeed(size).stdout.split() == [b"%d" % rows, b"%d" % columns],
                         "the new size")

    def text(self, styled=False):
        return self.tmux("capture-pane", "-p", *(["-e", "-N"] if styled else []))

    def wait_until(self, condition, what="the screen"):
        """Waits until condition(text) holds, and returns that text."""
        shown = ""

        def holds():
            nonlocal shown
            shown = self.text()
            return condition(shown)
        try:
            harness.wait_for(holds, what)
        except AssertionError as error:
            raise AssertionError(f"{error}; the screen is:\n{shown}") from None
        return shown

    def wait_for(self, *patterns, without=None):
        """Waits until the screen has each string or compiled pattern, and lacks `without`."""
        def has(text, pattern):
            return pattern in text if isinstance(pattern, str) else pattern.search(text)
        return self.wait_until(lambda text: all(has(text, pattern) for pattern in patterns)
                               and not (without and has(text, without)), f"{patterns} without {without!r}")

    def find(self, phrase):
        """The column and row where a phrase first appears."""
        lines = self.wait_for(phrase).splitlines()
        row = next(row for row, line in enumerate(lines) if phrase in line)
        return width(lines[row][:lines[row].index(phrase)]), row

    def state(self):
        try:
            return Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()[0]
        except OSError:
            return None

    def wait_for_exit(self):
        """The command's status as the shell gives it: 128 and more for a signal."""
        harness.wait_for(lambda: self.state() is None, "the command to end")
        status = self.dir / "status"
        status.write_text("")
        self.shell(f"echo $? >{status}")
        return int(harness.wait_for(status.read_text, "the command's status"))

    def assert_restored(self):
        flags = "alternate_on", "mouse_any_flag", "mouse_sgr_flag", "cursor_flag"
        harness.wait_for(lambda: self.ask(*flags) == "0 0 0 1", "the first screen, with a cursor and no mouse")
        self.test.assertEqual(self.modes(), self._modes)

    def check_every_ending(self, command, phrase):
        """The program, which shows `phrase`, gives the terminal back however it is stopped or ended."""
        def start():
            self.run(command, env={"ASAN_OPTIONS": f"{os.environ['ASAN_OPTIONS']}:handle_segv=0"})
            self.wait_for(phrase)
            self.test.assertNotEqual(self.modes(), self._modes)

        start()
        self.keys("C-z")
        harness.wait_for(lambda: self.state() == "T", "the command to stop")
        self.assert_restored()
        self.wait_for(without=phrase)
        self.shell("fg")
        self.wait_for(phrase)
        self.test.assertEqual(self.ask("alternate_on", "mouse_sgr_flag", "cursor_flag"), "1 1 0")
        self.keys("q")
        self.test.assertEqual(self.wait_for_exit(), 0)
        self.assert_restored()
        start()
        self.keys("C-c")
        self.test.assertEqual(self.wait_for_exit(), 0)
        self.assert_restored()
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGSEGV, signal.SIGABRT:
            start()
            os.kill(self.pid, number)
            self.test.assertEqual(self.wait_for_exit(), 128 + number)
            self.assert_restored()
