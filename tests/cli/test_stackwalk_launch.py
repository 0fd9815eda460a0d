"""php-stackwalk -- COMMAND."""

import os
import re
import shlex
import signal
import subprocess

import harness
import sampling

NOISY = "echo 'to out'; fwrite(STDERR, 'to err'); usleep(200000);"


class Launch(sampling.TestCase):
    def launch(self, code, *options, **run_options):
        return self.stackwalk(*options, "--", *harness.php(), "-r", code, **run_options)

    def test_the_commands_output_stays_out_of_the_trace(self):
        result = self.launch(NOISY)
        self.assertIn(["usleep", "<main>"], [sampling.names(s) for s in sampling.parse(result.stdout)])
        self.assertIn(b"to outto err", result.stderr)

    def test_its_output_can_go_to_files(self):
        result = self.launch(NOISY + "echo ' ', getmypid();", "-q", "-O", self.dir / "%d.out", "-E", self.dir / "err")
        out, = self.dir.glob("*.out")
        self.assertEqual(out.read_text(), f"to out {out.stem}")
        self.assertEqual(((self.dir / "err").read_text(), result.stderr), ("to err", b""))

        self.launch(NOISY, "-O", self.dir / "both", "-E", self.dir / "both")
        self.assertEqual((self.dir / "both").read_text(), "to outto err")

    def test_a_dash_lends_it_our_streams(self):
        result = self.launch(NOISY, "-q", "-O", "-", "-E", "-", "-o", self.dir / "trace")
        self.assertEqual((result.stdout, result.stderr), (b"to out", b"to err"))

    def test_it_keeps_our_standard_input(self):
        self.assertIn(b"HELLO", self.launch("echo strtoupper(fgets(STDIN));", input=b"hello").stderr)

    def test_its_status_becomes_ours_even_after_the_limit(self):
        self.assertEqual(self.launch("usleep(300000); exit(7);", "-l", 1).returncode, 7)
        self.assertEqual(self.launch("usleep(100000); exit(7);", "-S", "-H", 5000).returncode, 7)
        self.assertEqual(self.launch("exec('kill -9 ' . getmypid());").returncode, 128 + 9)

    def test_its_status_survives_an_ignored_sigchld_which_it_inherits(self):
        for status in (0, 7):
            result = self.launch(f"usleep(100000); readfile('/proc/self/status'); exit({status});",
                                 preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))
            self.assertEqual(result.returncode, status)
            ignored = int(re.search(rb"SigIgn:\s*(\w+)", result.stderr).group(1), 16)
            self.assertTrue(ignored >> signal.SIGCHLD - 1 & 1)

    def test_a_script_that_ends_at_once_gives_a_valid_profile(self):
        for _ in range(20):
            result = self.launch("")
            self.assert_refused(result, 0)
            sampling.parse(result.stdout)

    def test_a_wrapper_is_waited_for_and_its_time_is_not_counted(self):
        php = shlex.join(harness.php() + ["-r", "usleep(200000);"])
        result = self.stackwalk("-H", 100, "--", "sh", "-c", f"sleep 1.5; exec {php}")
        counts = sampling.closing_line(result.stderr)[1]
        self.assertGreater(counts["taken"], 0)
        self.assertLess(counts["wanted"], 150)

    def check_exec(self, wrapper=(), prefix=()):
        second = [*wrapper, *harness.php("8.4"), "-r", "function second() { usleep(600000); } second();"]
        arguments = ", ".join(f"'{word}'" for word in second[1:])
        code = f"function first() {{ usleep(300000); }} first(); pcntl_exec('{second[0]}', [{arguments}]);"
        result = self.succeed([harness.tool("php-stackwalk"), "-H", 100, "-d", "t", "--", *prefix, *harness.php(),
                               "-r", code])
        naps = [sample for sample in sampling.parse(result.stdout) if len(sample.frames) == 3]
        callers = [sampling.names(sample)[1] for sample in naps]
        self.assertEqual((callers[0], callers[-1]), ("first", "second"))
        return sampling.closing_line(result.stderr)[1], [float(sample.comments["trace_ts"]) for sample in naps]

    def test_sampling_follows_php_into_another_php(self):
        self.check_exec()

    def test_sampling_follows_it_without_address_randomisation(self):
        if harness.run(["setarch", "-R", "true"]).returncode != 0:
            self.skipTest("a system call filter forbids setarch -R")
        self.check_exec(prefix=["setarch", "-R"])

    def test_no_tick_is_wanted_between_one_php_and_the_next(self):
        counts, times = self.check_exec(wrapper=["/bin/sh", "-c", 'sleep 0.7; exec "$@"', "sh"])
        # Were the wrapper's time counted, every tick from the first sample to the last would be wanted.
        self.assertLess(counts["wanted"], (times[-1] - times[0]) * 100 - 10)

    def test_it_inherits_neither_our_priority_nor_our_affinity_nor_our_signals(self):
        code = ("usleep(200000); echo explode(' ', file_get_contents('/proc/self/stat'))[40], PHP_EOL;"
                "echo implode(preg_grep('/^(Cpus_allowed_list|SigBlk|SigIgn)/', file('/proc/self/status')));")
        alone = self.succeed(harness.php() + ["-r", code]).stdout
        self.assertEqual(self.launch(code, "-q").stderr, alone)

    def test_the_next_stage_sees_the_end_while_the_command_still_runs(self):
        sampler = self.start([harness.tool("php-stackwalk"), "-q", "-l", 2, "--", *harness.php(),
                              "-r", "fgets(STDIN);"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.assertEqual(len(sampling.parse(sampler.stdout.read())), 2)
        self.assertIsNone(sampler.poll())
        # Sampling is over, and so are its claims on the scheduler.
        self.assertEqual(os.sched_getscheduler(sampler.pid) & ~os.SCHED_RESET_ON_FORK, os.SCHED_OTHER)
        self.assertEqual(sorted(os.sched_getaffinity(sampler.pid)), sampling.CPUS)
        sampler.stdin.close()
        self.assertEqual(sampler.wait(harness.TIMEOUT), 0)

    def test_a_signal_to_us_reaches_the_command(self):
        sampler = self.start([harness.tool("php-stackwalk"), "-q", "--", *harness.php(), "-r", "sleep(100);"],
                             stdout=subprocess.PIPE)
        sampler.stdout.readline()
        sampler.terminate()
        self.assertEqual(sampler.wait(50), -signal.SIGTERM)

    def test_a_command_that_cannot_run_or_is_not_php(self):
        self.assert_refused(self.stackwalk("--", self.dir / "absent"), 1, "absent: cannot run it: No such file")
        self.assert_refused(self.stackwalk("--", "sleep", "0.3"), 1, "not a PHP process", "exec")
        self.assert_refused(self.launch("", "-O", self.dir / "no" / "out"), 1, "no/out: cannot create it")
