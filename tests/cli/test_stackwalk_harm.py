"""Whatever happens to the sampler, the target carries on as it would have."""

import os
import random
import select
import signal
import subprocess
import time
from pathlib import Path

import harness
import sampling


class NoHarm(sampling.TestCase):
    def start_sampler(self, pid, *options, stdout=subprocess.DEVNULL):
        return self.start([harness.tool("php-stackwalk"), "-p", pid, *options], stdout=stdout,
                          stderr=subprocess.PIPE, preexec_fn=os.setpgrp)

    def assert_runs(self, pid):
        harness.wait_for(lambda: sampling.state(pid) == "R", "the target to run")

    def test_no_ending_of_500_leaves_a_target_stopped(self):
        token = f"token{os.getpid()}{random.getrandbits(48)}"
        php = self.start_spinning(harness.php() + [f"-duser_agent={token}"])
        for run in range(500 // harness.stride()):
            ending = ("limit", signal.SIGINT, signal.SIGKILL, "pipe")[run % 4]
            choice = ["-P", f"-f {token}"] if run % 5 == 0 else ["-p", php.pid]
            sampler = self.start([harness.tool("php-stackwalk"), "-S", "-H", 20000, *choice]
                                 + (["-l", 3] if ending == "limit" else []),
                                 stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
            if ending == "pipe":
                sampler.stdout.close()
            elif ending != "limit":
                while sampling.state(php.pid) != "t" and not select.select([sampler.stdout], [], [], 0)[0]:
                    pass
                sampler.send_signal(ending)
            sampler.communicate(timeout=harness.TIMEOUT) if ending != "pipe" else sampler.wait(harness.TIMEOUT)
            self.assertEqual(sampling.state(php.pid), "R", (run, ending))

    def test_a_worker_that_ends_while_it_is_paused_reaches_its_parent(self):
        php = self.start_php("""
            fgets(STDIN);
            for ($i = 0; $i < 200; $i++) {
                if (!($child = pcntl_fork())) { for ($end = hrtime(true) + 3e6; hrtime(true) < $end;); exit; }
                if ($i % 2) { usleep(2500); exec('kill -9 ' . $child); }
                pcntl_wait($status);
            }""", stdin=subprocess.PIPE)
        sampler = self.start_sampler(php.pid, "-S", "--follow", "-H", 20000)
        php.stdin.close()
        self.assertEqual(php.wait(harness.TIMEOUT), 0)
        self.assertGreater(sampling.closing_line(sampler.communicate(timeout=harness.TIMEOUT)[1])[1]["taken"], 200)

    def test_ctrl_z_never_leaves_the_target_paused(self):
        php = self.start_spinning(["taskset", "-c", sampling.CPUS[0]] + harness.php())
        # By CPU time, the thread that pauses it is not the one that takes signals.
        dice = random.Random(1)
        for clock in "wall", "cpu":
            sampler = self.start_sampler(php.pid, "-S", "-H", 50000, "--clock", clock)
            os.sched_setaffinity(sampler.pid, sampling.CPUS[-1:])
            harness.wait_for(lambda: len(os.listdir(f"/proc/{sampler.pid}/task")) > 1, "sampling to begin")
            for _ in range(40):
                time.sleep(dice.uniform(0, 0.003))
                sampler.send_signal(signal.SIGTSTP)
                harness.wait_for(lambda: sampling.state(sampler.pid) == "T", "the sampler to stop")
                self.assertEqual(sampling.state(php.pid), "R", clock)
                sampler.send_signal(signal.SIGCONT)
            harness.stop(sampler)

    def test_a_stopped_target_stays_stopped(self):
        php = self.start_spinning()
        php.send_signal(signal.SIGSTOP)
        harness.wait_for(lambda: sampling.state(php.pid) == "T", "PHP to stop")
        for engine in ("preempt", "remote", "pause"):
            self.assertEqual(len(self.samples("-p", php.pid, "-l", 3, "--engine", engine)), 3)
            self.assertEqual(sampling.state(php.pid), "T")

    def test_pausing_loses_no_signal(self):
        php = self.start_php("""
            pcntl_async_signals(true);
            pcntl_signal(SIGUSR1, function () { echo "got\\n"; });
            echo "armed\\n";
            for (;;);""")
        php.stdout.readline()
        self.start_sampler(php.pid, "-S", "-H", 50000)
        harness.wait_for(lambda: sampling.state(php.pid) == "t", "a pause")
        os.set_blocking(php.stdout.fileno(), False)
        for _ in range(300):
            php.send_signal(signal.SIGUSR1)
            self.assertEqual(harness.wait_for(php.stdout.readline, "the handler"), b"got\n")

    def test_a_receive_with_a_timeout_is_not_interrupted(self):
        sockets = harness.php_file("8.2", "ext/sockets.so")
        php = self.start_asleep("""
            socket_create_pair(AF_UNIX, SOCK_STREAM, 0, $pair);
            socket_set_option($pair[0], SOL_SOCKET, SO_RCVTIMEO, ['sec' => 600, 'usec' => 0]);
            socket_recv($pair[0], $bytes, 1, 0);""", harness.php() + [f"-dextension={sockets}"])
        for engine in ("preempt", "remote", "pause"):
            for pool in [], ["--follow"]:
                samples = self.samples("-p", php.pid, "-l", 100, "-H", 1000, "--engine", engine, *pool)
                self.assertEqual([sampling.names(sample)[0] for sample in samples], ["socket_recv"] * 100)
        self.assertIsNone(php.poll())

    def test_a_blocked_pipe_holds_neither_the_target_nor_ever_more_memory(self):
        php = self.start_php("function f($n) { if ($n) f($n - 1); for (;;); } f(2000);")
        sampler = self.start_sampler(php.pid, "-S", "-H", 2000, stdout=subprocess.PIPE)

        def is_blocked():
            return all(sampling.state(php.pid) == "R" and sampling.state(sampler.pid) == "S"
                       and not time.sleep(0.001) for _ in range(300))

        sampler.stdout.peek(1)
        harness.wait_for(is_blocked, "the sampler to block")
        sampler.terminate()
        text, stderr = sampler.communicate(timeout=harness.TIMEOUT)
        counts = sampling.closing_line(stderr)[1]
        self.assertLess(counts["taken"], 200)
        self.assertGreater(counts["missed"], 100)

    def test_ticks_that_were_missed_are_not_made_up(self):
        php = self.start_asleep()
        sampler = self.start_sampler(php.pid, "-H", 100, "-l", 60, "-d", "t", "--engine=preempt",
                                     stdout=subprocess.PIPE)
        sampler.stdout.peek(1)
        sampler.send_signal(signal.SIGSTOP)
        time.sleep(1)
        sampler.send_signal(signal.SIGCONT)
        times = [float(sample.comments["trace_ts"]) for sample in sampling.parse(sampler.stdout.read())]
        self.assertGreater(times[-1] - times[0], 1.5)
        self.assertGreaterEqual(sampling.closing_line(sampler.stderr.read())[1]["missed"], 95)

    def test_a_closed_pipe_ends_it_quietly(self):
        sampler = self.start_sampler(self.start_asleep().pid, stdout=subprocess.PIPE)
        sampler.stdout.close()
        self.assertEqual((sampler.wait(harness.TIMEOUT), sampler.stderr.read()), (-signal.SIGPIPE, b""))

    def test_a_closed_pipe_ends_it_even_with_nothing_to_write(self):
        for option in "--filter=nothing", "--clock=cpu":
            sampler = self.start_sampler(self.start_asleep().pid, option, stdout=subprocess.PIPE)
            sampler.stdout.close()
            self.assertEqual((sampler.wait(harness.TIMEOUT), sampler.stderr.read()), (-signal.SIGPIPE, b""))


class SharedCpu(sampling.TestCase):
    needs_quiet = True

    def test_an_absurd_rate_leaves_the_target_most_of_its_cpu(self):
        php = self.start_php("function f($n) { if ($n) f($n - 1); for (;;); } f(5000);")
        sampler = self.start([harness.tool("php-stackwalk"), "-q", "-p", php.pid, "-s", 1, "-o", os.devnull,
                              "--engine=preempt"])
        harness.wait_for(lambda: len(os.listdir(f"/proc/{sampler.pid}/task")) > 1, "sampling to begin")

        def cpu_seconds():
            return [int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9 for pid in (sampler.pid, php.pid)]

        def spent():
            return [now - then for now, then in zip(cpu_seconds(), before)]

        before = cpu_seconds()
        harness.wait_for(lambda: sum(spent()) > 1, "a second of CPU time between them")
        ours, its = spent()
        self.assertLess(ours, its)
