"""php-stackwalk -t, as tmux shows it, and into a pipe."""

import os
import re
import shlex
import signal
import subprocess
from pathlib import Path

import harness
import sampling

ROW = re.compile(r"^ *(\d+) +(\d+) +(\d+) +(\d+) +([\d.]+)  (.*)$", re.M)
RECURSION = "\nfunction down($n) {\n$n ? down($n - 1) : sleep(600); }\ndown(3);"


def rows(text):
    """By label: tincl, texcl, incl, excl and the percentage."""
    return {row[5].rstrip(): [float(number) for number in row[:5]] for row in ROW.findall(text)}


def sample_count(text):
    return int((re.findall(r"samp_count=(\d+)", text) or [0])[-1])


class Plain(sampling.TestCase):
    def top(self, *options):
        return self.succeed([harness.tool("php-stackwalk"), "-t", *options]).stdout.decode()

    def test_a_function_counts_once_however_deep_it_recurses(self):
        php = self.start_asleep(RECURSION)
        last = self.top("-p", php.pid, "-l", 20, "-H", 1000).split("\n\n")[-2]
        self.assertEqual(last.splitlines()[:2], ["samp_count=20  err_count=0  func_count=3  (the whole run)",
                                                 " tincl  texcl   incl   excl  excl%  func"])
        self.assertEqual(list(rows(last).items()), [("sleep <internal>:-1", [20, 20, 20, 20, 100]),
                                                    (f"<main> {php.script}:1", [20, 0, 20, 0, 0]),
                                                    (f"down {php.script}:2", [20, 0, 20, 0, 0])])

    def test_each_table_covers_its_own_second_and_a_closed_pipe_ends_them(self):
        php = self.start_asleep()
        top = self.start([harness.tool("php-stackwalk"), "-t", "-P", f"-f {php.script}"], stdout=subprocess.PIPE)
        first, second = (rows(b"".join(iter(top.stdout.readline, b"\n")).decode())["sleep <internal>:-1"]
                         for _ in range(2))
        self.assertEqual(second[1], first[1] + second[3])
        top.stdout.close()
        self.assertEqual(top.wait(harness.TIMEOUT), -signal.SIGPIPE)

    def test_filters_apply(self):
        php = self.start_php("for (;;) { usleep(2000); time_nanosleep(0, 2000000); }")
        text = self.top("-p", php.pid, "-l", 10, "-H", 1000, "-f", "usleep")
        self.assertEqual(rows(text)["usleep <internal>:-1"][:2], [10, 10])
        self.assertNotIn("time_nanosleep", text)

    def test_endless_new_functions_are_forgotten_and_the_busy_ones_kept(self):
        php = self.start_php("""
            function nap() { usleep(3000); }
            for ($n = 0; $n < 60000; $n += 500) {
                $code = '';
                for ($i = $n; $i < $n + 500; $i++)
                    $code .= "function f$i() { " . ($i < $n + 499 ? 'f' . ($i + 1) : 'nap') . '(); }';
                eval($code);
                "f$n"();
            }""", harness.php() + ["-dmemory_limit=-1"])
        text = self.top("-p", php.pid, "-H", 1000).split("\n\n")[-2]
        self.assertLessEqual(int(re.search(r"func_count=(\d+)", text).group(1)), 20000)
        self.assertGreater(rows(text)[f"<main> {php.script}:1"][0], 0.9 * sample_count(text))


class InTerminal(sampling.TestCase):
    def tmux(self, *words):
        command = [harness.need("tmux"), "-u", "-f", "/dev/null", "-S", self.dir / "tmux", *words]
        return self.succeed(command).stdout.decode()

    def setUp(self):
        super().setUp()
        self.tmux("new-session", "-d", "-x", 100, "-y", 12, "-c", self.dir,
                  "exec env LC_ALL=C.UTF-8 HISTFILE= PS1=% bash --norc --noediting")
        self.addCleanup(self.tmux, "kill-server")
        self.settings = self.terminal_state()

    def terminal_state(self):
        tty, *modes = self.tmux("display", "-p", "#{pane_tty} #{alternate_on} #{cursor_flag} #{wrap_flag}").split()
        return modes, self.succeed(["stty", "-g", "-F", tty]).stdout

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def wait_for_screen(self, condition):
        return harness.wait_for(lambda: condition(text := self.screen()) and text, "the screen to change")

    def begin(self, *options):
        """Returns our pid."""
        command = ["sh", "-c", 'ulimit -c 0; echo $$ > pid; exec "$@"', "sh", harness.tool("php-stackwalk"), "-t"]
        (self.dir / "run").write_text("exec " + shlex.join(command + [str(option) for option in options]))
        self.tmux("send-keys", "clear; sh run", "Enter")
        self.wait_for_screen(lambda text: "q quits" in text)
        return int((self.dir / "pid").read_text())

    def assert_ended_with(self, pid, status):
        harness.wait_for(lambda: not Path(f"/proc/{pid}").exists(), "php-stackwalk to end")
        self.assertEqual(self.terminal_state(), self.settings)
        self.tmux("send-keys", "echo status=$?.", "Enter")
        self.assertIn(f"status={status}.", self.wait_for_screen(lambda text: re.search(r"status=\d", text)))

    def test_it_escapes_names_fits_the_window_freezes_and_quits(self):
        name = "\\x1b[2J\\u{65e5}\\u{672c}" + "x" * 150
        php = self.start_asleep(f'$file = __DIR__ . "/{name}"; file_put_contents($file, "<?php sleep(600);");'
                                "include $file;")
        pid = self.begin("-p", php.pid)
        text = self.wait_for_screen(lambda text: "xxx" in text)
        self.assertTrue(text.startswith(f"php-stackwalk -t -p {php.pid}\n"), text)
        self.assertRegex(text, r"\n.* 100\.00  sleep <internal>:-1\n")
        self.assertRegex(text, "/\\\\x1b\\[2J\u65e5\u672cx+\u2026\n")

        self.tmux("send-keys", "p")
        frozen = sample_count(self.wait_for_screen(lambda text: "frozen" in text))
        self.tmux("resize-window", "-x", 50, "-y", 5)
        text = self.wait_for_screen(lambda text: text.endswith("sleep <intern\u2026\n"))
        self.assertEqual((len(text.splitlines()), sample_count(text)), (5, frozen))
        self.tmux("resize-window", "-x", 100, "-y", 12)
        self.tmux("send-keys", "p")
        self.wait_for_screen(lambda text: sample_count(text) > frozen and "xxx" in text)

        self.tmux("send-keys", "q")
        self.assert_ended_with(pid, 0)
        self.assertIn("(the whole run)", self.screen())

    def test_a_signal_gives_the_terminal_back(self):
        php = self.start_asleep()
        for number in (signal.SIGTERM, signal.SIGQUIT, signal.SIGUSR1):
            pid = self.begin("-p", php.pid)
            self.assertNotEqual(self.terminal_state(), self.settings)
            os.kill(pid, number)
            self.assert_ended_with(pid, 128 + number)

    def test_suspending_gives_the_terminal_back_until_it_resumes(self):
        pid = self.begin("-p", self.start_asleep().pid)
        self.tmux("send-keys", "C-z")
        self.wait_for_screen(lambda text: "Stopped" in text)
        self.assertEqual(self.terminal_state(), self.settings)
        self.tmux("send-keys", "fg", "Enter")
        self.wait_for_screen(lambda text: "q quits" in text)
        self.tmux("send-keys", "C-c")
        self.assert_ended_with(pid, 130)

    def test_a_command_writes_to_a_log_and_its_end_is_ours(self):
        pid = self.begin(*harness.php(), "-r", "echo 'hello'; while (!file_exists('go')) usleep(1000); exit(3);")
        (self.dir / "go").touch()
        self.assert_ended_with(pid, 3)
        log, = self.dir.glob("php-stackwalk.*.log")
        self.assertEqual(log.read_text(), "hello")
        self.assertIn(log.name, self.screen())
