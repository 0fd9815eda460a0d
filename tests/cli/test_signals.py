"""Ctrl-C and a hang-up on a real terminal, and signals that come twice or early."""

import contextlib
import ctypes
import fcntl
import json
import os
import re
import shlex
import signal
import subprocess
import termios
from pathlib import Path

import harness
import sampling
import traces

SAMPLE = b"0 f /a.php:1\n\n"


def default_signals():
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def take_terminal():
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    default_signals()


def end_group(leader):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)


class Signals(sampling.TestCase):
    def start_on_terminal(self, command, **options):
        """Returns the process, which leads a new session, and the terminal's keyboard."""
        master, slave = os.openpty()
        keyboard = open(master, "wb", buffering=0)
        self.addCleanup(keyboard.close)
        leader = self.start(command, stdin=slave, start_new_session=True, preexec_fn=take_terminal, **options)
        self.addCleanup(end_group, leader.pid)
        os.close(slave)
        return leader, keyboard

    def test_ctrl_c_on_a_pipeline_into_rbt_analyze_still_gives_the_report(self):
        sampler = shlex.join([harness.tool("php-stackwalk"), "--", *harness.php(), "-r",
                              "usleep(500000); echo 'ready', PHP_EOL; sleep(600);"])
        shell, keyboard = self.start_on_terminal(
            ["sh", "-c", f"trap : INT; {sampler} | {shlex.quote(harness.tool('rbt-analyze'))} --json"],
            stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.assertEqual(shell.stderr.readline(), b"ready\n")
        keyboard.write(b"\x03")
        report, messages = shell.communicate(timeout=harness.TIMEOUT)
        taken = sampling.closing_line(messages)[1]["taken"]
        self.assertGreater(taken, 0)
        self.assertEqual(json.loads(report)["samples"], taken)

    def test_rbt_analyze_dies_of_sigint_if_its_input_goes_on(self):
        analyzer = self.start([harness.tool("rbt-analyze")], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                              preexec_fn=default_signals)
        analyzer.stdin.write(SAMPLE * 20000)  # more than a pipe holds, so it has begun to read
        analyzer.stdin.flush()
        analyzer.send_signal(signal.SIGINT)
        self.assertEqual((analyzer.wait(harness.TIMEOUT), analyzer.stdout.read()), (-signal.SIGINT, b""))

    def test_a_signal_that_was_inherited_as_ignored_ends_nothing(self):
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            for name, *options in (["rbt-encode"], ["rbt-filter", "--match=f"], ["rbt-decode"], ["rbt-analyze"],
                                   ["rbt-split", "--size=1M", "--exec=true"], ["rbt-to-folded"]):
                process = self.start([harness.tool(name), *options], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
                                     stderr=subprocess.DEVNULL,
                                     preexec_fn=lambda: signal.signal(number, signal.SIG_IGN))
                traces.feed(process, SAMPLE)
                ignored = re.search(r"SigIgn:\s*(\w+)", Path(f"/proc/{process.pid}/status").read_text())[1]
                self.assertTrue(int(ignored, 16) >> (number - 1) & 1, (name, number))
                process.send_signal(number)
                process.stdin.close()
                self.assertEqual(process.wait(harness.TIMEOUT), 0)

    def test_a_hang_up_reaches_the_command_when_we_lead_the_session(self):
        sampler, keyboard = self.start_on_terminal(
            [harness.tool("php-stackwalk"), "-q", "--", *harness.php(), "-r", "sleep(600);"], stdout=subprocess.PIPE)
        sampler.stdout.readline()
        keyboard.close()
        self.assertEqual(sampler.wait(harness.TIMEOUT), -signal.SIGHUP)

    def test_a_signal_that_comes_twice_at_once_loses_no_sample(self):
        sampler = self.start([harness.tool("php-stackwalk"), "-p", self.start_asleep().pid, "-H", 1000],
                             stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        sampler.stdout.peek(1)
        # The kernel keeps a signal to the process apart from one to its thread, so both arrive.
        sampler.send_signal(signal.SIGSTOP)
        harness.wait_for(lambda: sampling.state(sampler.pid) == "T", "the sampler to stop")
        sampler.terminate()
        self.assertEqual(ctypes.CDLL(None).tgkill(sampler.pid, sampler.pid, int(signal.SIGTERM)), 0)
        sampler.send_signal(signal.SIGCONT)
        samples = sampling.parse(sampler.stdout.read())
        self.assertEqual(len(samples), sampling.closing_line(sampler.stderr.read())[1]["taken"])
        self.assertEqual(sampler.wait(harness.TIMEOUT), -signal.SIGTERM)

    def test_a_later_signal_ends_the_wait_for_a_stubborn_command(self):
        code = "pcntl_signal(SIGTERM, SIG_IGN); echo 'ready', PHP_EOL; fgets(STDIN);"
        sampler = self.start([harness.tool("php-stackwalk"), "-q", "-o", os.devnull, "--", *harness.php(), "-r", code],
                             stdin=subprocess.PIPE, stderr=subprocess.PIPE)
        self.assertEqual(sampler.stderr.readline(), b"ready\n")
        harness.wait_for(lambda: sampler.terminate() or sampler.poll(), "the end")
        self.assertEqual(sampler.returncode, -signal.SIGTERM)

    def test_a_signal_that_comes_before_the_command_has_started_reaches_it(self):
        # Opening a FIFO holds the child just before its exec.
        os.mkfifo(self.dir / "out")
        sampler, _ = self.start_on_terminal([harness.tool("php-stackwalk"), "-q", "-O", self.dir / "out", "--",
                                             *harness.php(), "-r", "sleep(600);"], stdout=subprocess.DEVNULL)
        harness.wait_for(Path(f"/proc/{sampler.pid}/task/{sampler.pid}/children").read_text, "the fork")
        sampler.terminate()
        with open(self.dir / "out", "rb"):
            self.assertEqual(sampler.wait(harness.TIMEOUT), -signal.SIGTERM)
