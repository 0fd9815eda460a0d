"""Presses Tab in real shells."""

import subprocess

import harness
import terminal

SET_UP = {
    "bash": ("--norc", "PS1='$ '; . {folder}/pipespy.bash; bind 'set show-all-if-ambiguous on'"),
    "zsh": ("-f", "PS1='$ '; ln -s {folder}/pipespy.zsh _pipespy; fpath+=($PWD); autoload compinit; compinit -u -D"),
}


class Completions(harness.TestCase):
    def check_shell(self, shell):
        (self.dir / "only-trace.rbt").touch()
        (self.dir / "only-folder").mkdir()
        php = self.start([*harness.php(), "-r", "fgets(STDIN);"], stdin=subprocess.PIPE)
        option, set_up = SET_UP[shell]
        term = terminal.Terminal(self, 120, 60)
        term.run([harness.need(shell), option], env={"HISTFILE": "/dev/null"})
        term.shell(set_up.format(folder=harness.build() / "completions"))
        term.shell(f"PATH={harness.build()}/bin:$PATH; echo set-$((1 + 1))")
        term.wait_for("set-2")
        for typed, *shown in [
                ("rbt-analyze --group\t", "$ rbt-analyze --group-by="),
                ("rbt-analyze --crop\t", "--crop-anchor"),
                ("rbt-analyze --crop-anchor=r\t", "--crop-anchor=right"),
                ("rbt-analyze --weight \t", "time", "memory"),
                ("rbt-analyze --json only-t\t", "--json only-trace.rbt"),
                ("rbt-analyze --last only-t\t", "--last only-trace.rbt"),
                ("rbt-analyze --top=only-t\t!", "--top=only-t!"),
                ("heap-graph -o only-t\t", "-o only-trace.rbt"),
                ("php-watch --output-dir=only\t", "--output-dir=only-folder/"),
                (f"php-stackwalk -p {str(php.pid)[:-1]}\t", str(php.pid)),
                ("php-stackwalk -H 9 -- heap-gra\t", "-- heap-graph")]:
            with self.subTest(typed):
                term.keys("C-u", "C-l")
                term.wait_until(lambda text: text.strip() == "$")
                term.type(typed)
                term.wait_for(*shown)

    def test_bash(self):
        self.check_shell("bash")

    def test_zsh(self):
        self.check_shell("zsh")
