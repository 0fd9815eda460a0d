"""A pool is sampled as fully and as truly as one process, by either clock."""

import os
import select
import signal
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import fpm
import harness
import pools
import sampling

RATE = 99


def timed(samples):
    """Those from the part of endpoint.php that it times."""
    return [sample for sample in sampling.in_code(samples) if 11 <= sample.frames[-1].line <= 17]


class Fpm(pools.TestCase):
    needs_quiet = True

    def assert_unmixed(self, samples):
        times = [float(sample.comments["trace_ts"]) for sample in samples]
        self.assertEqual(times, sorted(times))
        working = [sample for sample in samples if "work" in sampling.names(sample)]
        self.assertGreater(len(working), len(sampling.in_code(samples)) / 3)
        for sample in working:
            inner, request, worker, _ = sampling.names(sample)[-4:]
            self.assertEqual((worker, inner.replace("inner", "request")), (f"worker{sample.comments['pid']}", request))
            self.assertEqual(sample.comments.get("uri", f"/{request}"), f"/{request}")

    def test_each_of_32_workers_is_seen_at_the_full_rate(self):
        pool = fpm.Pool(self, workers=32)
        recording = pools.Recording(self, "-P", f"-f {pool.name}", "-d", "t")
        spent = pools.load(pool, 32, seconds=3, spin_us=2000, wait_us=200000)
        samples = recording.stop()
        self.assertEqual(len(spent), 32)
        for pid, seconds in spent.items():
            self.assertAlmostEqual(pools.by_pid(timed(samples))[pid] / (seconds * RATE), 1, delta=0.05,
                                   msg=recording.stderr)
        self.assert_unmixed(samples)

    def test_workers_that_serve_ten_requests_and_end(self):
        pool = fpm.Pool(self, workers=32, settings="pm.max_requests=10")
        recording = pools.Recording(self, "--target-regex", pool.name, "-d", "t", "-r", "u")
        spent = pools.load(pool, 32, seconds=3)
        samples = recording.stop()
        self.assertGreater(len(spent), 100)
        self.assertAlmostEqual(len(timed(samples)) / (sum(spent.values()) * RATE), 1, delta=0.1, msg=recording.stderr)
        self.assert_unmixed(samples)

    def test_nothing_is_mixed_under_any_engine_or_into_a_slow_pipe(self):
        pool = fpm.Pool(self, workers=8, settings="pm.max_requests=200")
        for engine in "preempt", "remote", "pause":
            recording = pools.Recording(self, "--follow", "-p", pool.master.pid, "-H", 2000, "-d", "t",
                                        "-r", "u", "--engine", engine, stdout=subprocess.PIPE)
            with ThreadPoolExecutor(1) as thread:
                loading = thread.submit(pools.load, pool, 8, seconds=1.2, spin_us=100, wait_us=1000)
                text = b""
                while not loading.done():
                    if select.select([recording.process.stdout], [], [], 0)[0]:
                        text += os.read(recording.process.stdout.fileno(), 4000)
                    time.sleep(0.01)
                loading.result()
            recording.process.terminate()
            self.assert_unmixed(sampling.parse(text + recording.process.stdout.read()))


class Limits(pools.TestCase):
    def test_they_end_the_whole_run(self):
        for _ in range(7):
            self.start_worker()
        self.assertEqual(len(self.samples("-P", f"-f {self.token}", "-l", 10)), 10)
        counts = sampling.closing_line(self.stackwalk("-P", f"-f {self.token}", "-H", 10, "-i", 500).stderr)[1]
        self.assertAlmostEqual(counts["wanted"], 5 * 7, delta=6)

    def test_ticks_off_the_cpu_do_not_use_up_phpspy_s_limit(self):
        php = self.start_php("usleep(1400000); set_time_limit(600); for (;;);")
        self.assertEqual(len(self.samples("--phpspy", "--clock=cpu", "-p", php.pid, "-l", 5)), 5)


class Sleepers(pools.TestCase):
    def test_variables_follow_a_worker_that_wakes_and_sleeps_on_the_same_line(self):
        php = self.start_php("for ($turn = 0;; $turn++) fgets(STDIN);", harness.php() + [f"-duser_agent={self.token}"],
                             stdin=subprocess.PIPE)
        recording = pools.Recording(self, "-P", f"-f {self.token}", "-r", "p", "--trace-var=global::$turn")
        for turn in range(3):
            harness.wait_for(lambda: recording.path.read_text().count(f"(int) {turn}\n") >= 3, f"turn {turn}")
            os.write(php.stdin.fileno(), b"\n")
        self.assertEqual({sample.comments["path"] for sample in recording.stop()}, {php.script})

    def test_variables_that_are_read_now_and_then_are_not_repeated(self):
        self.start_asleep("$n = 7; sleep(600);", harness.php() + [f"-duser_agent={self.token}"])
        samples = self.samples("-P", f"-f {self.token}", "-l", 7, "--trace-var=global::$n", "--trace-var-every=3")
        self.assertEqual([place for place, sample in enumerate(samples) if "global::$n" in sample.comments], [0, 3, 6])


class Truth(pools.TestCase):
    needs_quiet = needs_full_speed = True

    def start_workers(self, count, script, *arguments):
        workers = [self.start(harness.php() + [f"-duser_agent={self.token}", harness.workload(script), *arguments],
                              stdout=subprocess.PIPE) for _ in range(count)]
        for php in workers:
            self.samples("-p", php.pid, "-l", 1)
        return workers

    def test_busy_workers_give_only_stacks_that_existed(self):
        workers = self.start_workers(2 * len(sampling.CPUS), "chains.php", 600)
        result = self.stackwalk("-P", f"-f {self.token}", "-H", 500, "-i", 2500, "--engine=preempt")
        samples, counts = sampling.parse(result.stdout), sampling.closing_line(result.stderr)[1]
        self.assertEqual(len(pools.by_pid(samples)), len(workers))
        self.assertLessEqual(sampling.impossible_share([sampling.names(sample) for sample in samples]), 0.001)
        self.assertLessEqual(counts["lost"], counts["wanted"] / 1000, counts)
        self.assertLessEqual(counts["unguarded"], counts["taken"] / 100, counts)
        self.assertLessEqual({f"a{level}" for level in range(1, 9)}, {sampling.names(sample)[0] for sample in samples})

    def spinning_share(self, *options):
        samples = self.samples(*options, "-H", 500, "-i", 2000, "--engine=preempt")
        phases = Counter(name for sample in samples for name in sampling.names(sample))
        return phases["spinning"] / (phases["spinning"] + phases["sleeping"]), samples

    def test_spinning_and_sleeping_by_each_clock(self):
        php, = self.start_workers(1, "alternate.php", 600)
        self.assertAlmostEqual(self.spinning_share("-P", f"-f {self.token}")[0], 0.5, delta=0.03)
        share, samples = self.spinning_share("-p", php.pid, "--clock=cpu")
        self.assertGreaterEqual(share, 0.97)
        self.assertEqual({(sample.comments["clock"], sample.comments["period_us"]) for sample in samples},
                         {("cpu", "2000")})

    def test_the_cpu_clock_passes_over_workers_that_only_wait_for_a_cpu(self):
        self.start_workers(4 * len(sampling.CPUS), "alternate.php", 600, 10)
        self.assertGreaterEqual(self.spinning_share("-P", f"-f {self.token}", "--clock=cpu")[0], 0.97)

    def test_cpu_samples_add_up_to_the_cpu_time_consumed(self):
        workers = self.start_workers(4 * len(sampling.CPUS), "chains.php", 600)
        before = sum(pools.cpu_seconds(php.pid) for php in workers)
        samples = self.samples("-P", f"-f {self.token}", "--clock=cpu", "-i", 3000, "--engine=preempt")
        consumed = sum(pools.cpu_seconds(php.pid) for php in workers) - before
        self.assertEqual(len(pools.by_pid(samples)), len(workers))
        self.assertAlmostEqual(len(samples) / RATE / consumed, 1, delta=0.1)

    def test_cpu_samples_add_up_though_ticks_are_missed(self):
        php, = self.start_workers(1, "chains.php", 600)
        recording = pools.Recording(self, "-P", f"-f {self.token}", "--clock=cpu", "-H", 200, "--engine=preempt")
        before = pools.cpu_seconds(php.pid)
        for _ in range(40):
            for number in signal.SIGSTOP, signal.SIGCONT:
                recording.process.send_signal(number)
                time.sleep(0.025)
        consumed = pools.cpu_seconds(php.pid) - before
        samples = recording.stop()
        self.assertEqual(sampling.closing_line(recording.stderr)[1]["taken"], len(samples))
        self.assertAlmostEqual(len(samples) / 200 / consumed, 1, delta=0.2, msg=recording.stderr)
