"""php-stackwalk's BPF engine, under the kernel of an emulated machine."""

import re
import subprocess
from collections import Counter

import fpm
import harness
import kernel_bpf
import pools
import sampling


def voluntary_switches(pid):
    """A process that only computes gives up its CPU by choice when it is paused, and at no other time."""
    with open(f"/proc/{pid}/status") as status:
        return int(re.search(r"^voluntary_ctxt_switches:\s*(\d+)", status.read(), re.M).group(1))


def percent(samples, condition):
    return 100 * sum(map(condition, samples)) / len(samples)


class Engine(sampling.TestCase):
    needs_quiet = True

    def run_engine(self, *options):
        result = self.succeed([harness.tool("php-stackwalk"), "--engine=bpf", *options])
        engine, counts = sampling.closing_line(result.stderr)
        self.assertEqual((engine, counts["lost"]), ("bpf", 0), result.stderr)
        return result

    def record(self, *options):
        return sampling.parse(self.run_engine(*options).stdout)

    def start_in(self, function, code, command=None):
        """Returns once PHP is in that function, by the word of an engine that needs no BPF."""
        php = self.start_php(code, command)
        harness.wait_for(lambda: function in sampling.names(self.samples("-S", "-p", php.pid, "-l", 1)[0]), function)
        return php

    def test_it_is_the_default_and_can_be_named(self):
        php = self.start_spinning()
        for options in [], ["--engine=bpf"]:
            result = self.succeed([harness.tool("php-stackwalk"), "-p", php.pid, "-l", 3, *options])
            self.assertEqual(sampling.closing_line(result.stderr)[0], "bpf", result.stderr)
            self.assertEqual(len(sampling.parse(result.stdout)), 3)

    def test_a_busy_stack_is_whole_and_running(self):
        php = self.start_in("spin", "function spin() {\n for (;;); }\n"
                                    "class A { function down($n) {\n $n ? $this->down($n - 1) : spin(); } }\n"
                                    "(new A)->down(199);")
        samples = self.record("-p", php.pid, "-l", 50)
        frames = [("spin", 2)] + [("A::down", 4)] * 200 + [("<main>", 5)]
        self.assertEqual({sample.frames for sample in samples},
                         {tuple(sampling.Frame(function, php.script, line) for function, line in frames)})
        states = Counter(sample.comments["state"] for sample in samples)
        self.assertEqual((states.most_common(1)[0][0], states["waiting"]), ("running", 0), states)

    def test_a_stack_that_slept_before_we_came_is_waiting(self):
        php = self.start_asleep("function nap() {\n sleep(600); }\n nap();")
        samples = self.record("-p", php.pid, "-l", 20)
        self.assertEqual([(sampling.names(sample), sample.frames[1].line, sample.comments["state"])
                          for sample in samples], [(["sleep", "nap", "<main>"], 2, "waiting")] * 20)
        self.assertEqual(self.record("-p", php.pid, "--clock=cpu", "-i", 300), [])

    def test_work_and_waiting_have_the_shares_that_php_measured_and_their_states(self):
        result = self.run_engine("-H", 200, "--", *harness.php(), harness.workload("naps.php"), 5)
        samples = sampling.parse(result.stdout)
        work, wait = ([sample for sample in samples if phase in sampling.names(sample)]
                      for phase in ("phase_work", "phase_wait"))
        measured = float(re.search(r'"phase_work":([\d.]+)', result.stderr.decode()).group(1))
        self.assertAlmostEqual(len(work) / len(work + wait), measured, delta=0.08)
        self.assertEqual(percent(work, lambda sample: sample.comments["state"] == "waiting"), 0)
        # The rest is the way into the kernel and out again, which emulation makes long.
        self.assertGreater(percent(wait, lambda sample: sample.comments["state"] == "waiting"), 30)

    def test_the_line_is_the_running_one_under_opcache(self):
        php = self.start_in("work", """function work(int $n): float {
            $x = 1.0; $name = strrev("abc$n");
            for ($i = 0; $i < $n; $i++) { $x = $x * 1.0000001 + 1.0; }
            for ($i = 0, $m = 3 * $n; $i < $m; $i++) { $x = $x * 1.0000001 + 1.0; }
            return $x; }
            for (;;) work(20000);""", harness.php(opcache=True))
        samples = self.record("-p", php.pid, "-H", 200, "-l", 600, "--clock=cpu")
        for line, share in (3, 25), (4, 75):
            self.assertAlmostEqual(percent(samples, lambda sample: sample.frames[0].line == line), share, delta=10)

    def test_a_worker_of_a_pool_is_idle_or_has_its_own_stack_and_request(self):
        pool = fpm.Pool(self, opcache=True, workers=3)
        self.assertEqual(self.record("-p", pool.workers()[0], "-i", 100), [])
        # pools.Recording waits on /proc/PID/wchan, which Linux 5.10 does not fill in.
        trace = self.dir / "trace.txt"
        ours = self.start([harness.tool("php-stackwalk"), "--engine=bpf", "-P", f"-f {pool.name}", "-r", "u", "-q"],
                          stdout=self.enterContext(open(trace, "wb")))

        def has_every_worker():
            pools.load(pool, 3, requests=15, spin_us=50000, wait_us=100000)
            return all(f" worker{pid} " in trace.read_text() for pid in pool.workers())

        harness.wait_for(has_every_worker, "a sample of each worker")
        ours.terminate()
        ours.wait(harness.TIMEOUT)
        inside = [sample for sample in sampling.parse(trace.read_bytes()) if "work" in sampling.names(sample)]
        self.assertLessEqual({"running", "waiting"}, {sample.comments["state"] for sample in inside})
        for sample in inside:
            number = sample.comments["uri"].removeprefix("/request")
            self.assertEqual(sampling.names(sample)[-5:], ["work", f"inner{number}", f"request{number}",
                                                           f"worker{sample.comments['pid']}", "<main>"])

    def test_native_frames_lie_between_phps_and_nothing_is_paused(self):
        for innermost, code in ("spin", "for (;;);"), ("sleep", "sleep(600);"):
            php = self.start_in(innermost, f"function spin() {{ {code} }} $a = [2, 1]; usort($a, 'spin');")
            stops = voluntary_switches(php.pid)
            # The kernel copies no C stack until we have found where that ends, which is slow under emulation.
            samples = self.record("-p", php.pid, "--native", "-F", "c-frames-missing", "-l", 50, "-i", 60000)
            self.assertEqual(len(samples), 50)
            for sample in samples:
                self.assertRegex(" ".join(sampling.names(sample)),
                                 r"spin .*::execute_ex.*::zend_call_function.* usort .*<main> .*::execute_ex"
                                 r".*::php_execute_script.*::__libc_start_main")
            if innermost == "spin":
                self.assertEqual(voluntary_switches(php.pid), stops)
            harness.stop(php)

    def test_memory_usage_and_the_path_are_phps_own(self):
        for innermost, code in ("spin", "for (;;);"), ("sleep", "sleep(600);"):
            php = self.start_in(innermost, f"function spin() {{ {code} }} $s = str_repeat('x', 8 << 20);"
                                           "echo memory_get_usage(), PHP_EOL; spin();")
            usage = int(php.stdout.readline())
            text = self.run_engine("-p", php.pid, "-m", "-r", "p", "-l", 5).stdout.decode()
            self.assertEqual(re.findall(r"^# path = (.*)", text, re.M), [php.script] * 5)
            self.assertEqual(re.findall(r"^# mem (\d+) ", text, re.M), [str(usage)] * 5)
            harness.stop(php)

    def test_a_variable_is_read_with_every_other_addition_at_once(self):
        # Emulation is too slow for a running PHP to be held in time.
        php = self.start_asleep("function nap($word) { sleep(600); } nap('here');")
        text = self.run_engine("-p", php.pid, "-e", f"word@{php.script}:1", "-m", "-r", "upqc", "--native", "--opcodes",
                               "-l", 5).stdout.decode()
        self.assertEqual(re.findall(r"^# varpeek word@.* = (.*)", text, re.M), ["here"] * 5)

    def test_it_samples_from_inside_a_pid_namespace(self):
        result = self.succeed(["unshare", "-pf", "--mount-proc", harness.tool("php-stackwalk"), "--engine=bpf", "--",
                               *harness.php(), harness.workload("naps.php"), 1])
        seen = {(name, sample.comments["state"]) for sample in sampling.parse(result.stdout)
                for name in sampling.names(sample)}
        self.assertLessEqual({("phase_work", "running"), ("phase_wait", "waiting")}, seen)

    def test_nothing_is_left_in_the_kernel_after_sigkill(self):
        php = self.start_spinning()
        before = kernel_bpf.all_objects()
        ours = self.start([harness.tool("php-stackwalk"), "--engine=bpf", "-p", php.pid], stdout=subprocess.PIPE)
        self.assertIn(b"0 ", ours.stdout.readline())
        self.assertLessEqual({"program", "map"}, {kind for kind, _ in kernel_bpf.all_objects() - before})
        ours.kill()
        harness.wait_for(lambda: kernel_bpf.all_objects() <= before, "the kernel to free what we loaded")
        self.assertEqual(sampling.state(php.pid), "R")
