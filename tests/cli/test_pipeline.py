"""php-stackwalk | rbt-encode, read by rbt-analyze while it grows."""

import json
import os
import signal
import subprocess

import harness
import sampling


class Pipeline(sampling.TestCase):
    def record(self, pid, *options):
        """Starts the pipeline in a process group of its own, as a shell does."""
        sampler = self.start([harness.tool("php-stackwalk"), "-p", pid, *options], stdout=subprocess.PIPE,
                             stderr=subprocess.PIPE, preexec_fn=lambda: join_group(0))
        with open(self.dir / "t.rbt", "wb") as trace:
            encoder = self.start([harness.tool("rbt-encode")], stdin=sampler.stdout, stdout=trace,
                                 preexec_fn=lambda: join_group(sampler.pid))
        sampler.stdout.close()
        return sampler, encoder

    def report(self):
        with open(self.dir / "t.rbt", "rb") as trace:
            return json.loads(self.succeed([harness.tool("rbt-analyze"), "--json"], stdin=trace).stdout)

    def test_the_file_grows_while_the_stack_stands_still(self):
        php = self.start_asleep()
        self.record(php.pid)
        seen = 0
        for _ in range(5):
            seen = harness.wait_for(lambda: (now := self.report()["samples"]) > seen and now, "more samples")
        self.assertLess(seen, 500)
        self.assertEqual([(row["function"], row["file"], row["line"]) for row in self.report()["total"]],
                         [("sleep", "<internal>", -1), ("<main>", php.script, 1)])

    def test_ctrl_c_loses_no_sample(self):
        php = self.start(harness.php() + [harness.workload("chains.php"), 600])
        for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) * 2:
            sampler, encoder = self.record(php.pid, "-H", 1000, "-d", "pt")
            harness.wait_for(lambda: self.report()["samples"] > 100, "samples")
            os.killpg(sampler.pid, signal_number)
            self.assertEqual(sampler.wait(harness.TIMEOUT), -signal_number)
            encoder.wait(harness.TIMEOUT)
            self.assertEqual(self.report()["samples"], sampling.closing_line(sampler.stderr.read())[1]["taken"])

    def test_the_samplers_text_survives_the_round_trip(self):
        text = self.succeed([harness.tool("php-stackwalk"), "-H", 1000, "-d", "pt", "--", *harness.php("8.4"),
                             harness.workload("reuse.php"), "closure", 0.3, self.dir]).stdout
        self.assertGreater(len(sampling.parse(text)), 10)
        encoded = self.succeed([harness.tool("rbt-encode")], text).stdout
        self.assertEqual(self.succeed([harness.tool("rbt-decode")], encoded).stdout, text)

    def test_the_samplers_memory_is_bounded_under_ever_new_code(self):
        php = self.start_php("""
            for ($i = 0;; $i++) {
                $name = 'f' . $i . str_repeat('x', 3000);
                eval("function $name() { usleep(300); }");
                $name();
            }""", harness.php() + ["-dmemory_limit=-1"])
        sampler = self.start([harness.tool("php-stackwalk"), "-q", "-p", php.pid, "-H", 2000],
                             stdout=subprocess.PIPE, env={**os.environ, "ASAN_OPTIONS": "quarantine_size_mb=1"})
        numbers, peaks = [], []
        for line in sampler.stdout:
            if line.startswith(b"1 f"):
                numbers.append(int(line[3:line.index(b"x")]))
                if len(numbers) % 4000 == 0:
                    peaks.append(sampling.peak_resident_kb(sampler.pid))
            if len(peaks) == 3:
                break
        # Names stay right while the tables are emptied and filled again.
        self.assertEqual(numbers, sorted(numbers))
        self.assertGreater(len(set(numbers)), 4000)
        self.assertLess(peaks[2] - peaks[0], 3000)


def join_group(leader):
    os.setpgid(0, leader)
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
