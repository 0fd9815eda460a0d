"""Whether samples are true, on workloads whose answers are known.

These are statistical. Each takes enough samples for its bound to be at least four standard
deviations away from a correct sampler.
"""

import os
import struct

import accuracy
import harness
import sampling


def naive_stack(memory, executor_globals):
    """Walks PHP 8.2's frames one read at a time, as a sampler with no guard and no checks does."""
    def word(address):
        return struct.unpack("Q", os.pread(memory, 8, address))[0]

    names = []
    frame = word(executor_globals + 488)
    while frame and len(names) < 50:
        name = word(word(frame + 24) + 8)
        names.append(os.pread(memory, min(word(name + 16), 20), name + 24).decode("latin-1") if name else "<main>")
        frame = word(frame + 48)
    return names


@harness.per_version
class TornStacks(sampling.TestCase):
    needs_quiet = True

    def check_chains(self, setting, engine="preempt", seconds=3):
        run = sampling.profile("chains.php", [seconds], ["-H", 1000, "--engine", engine], setting)
        self.assertGreater(len(run.samples), 300)
        self.assertLessEqual(sampling.impossible_share([sampling.names(s) for s in run.samples]), 0.001)
        self.assertLessEqual(run.counts["lost"], run.counts["wanted"] / 1000, run.counts)
        return run

    @harness.for_each_php
    def test_preempt_sees_only_stacks_that_existed(self, version):
        setting = sampling.Setting()
        setting.php = harness.php(version)
        run = self.check_chains(setting, seconds=2)
        # Every depth of every chain turns up, so short calls are not being dropped.
        leaves = {sampling.names(sample)[0] for sample in run.samples}
        self.assertLessEqual({f"{chain}{level}" for chain in "abcd" for level in range(1, 9)}, leaves)
        self.assertLessEqual(run.counts["unguarded"], run.counts["taken"] / 50, run.counts)

    def test_bpf_sees_only_stacks_that_existed(self):
        for engine in sampling.BPF:
            for command in harness.php("7.3"), harness.php("8.5", opcache=True), harness.php("8.2", jit=True):
                setting = sampling.Setting()
                setting.php = command
                run = sampling.profile("chains.php", [0.7], ["-H", 5000, "--engine", engine], setting)
                self.assertGreater(len(run.samples), 1000)
                self.assertEqual(sampling.impossible_share([sampling.names(s) for s in run.samples]), 0)

    def test_pause_sees_only_stacks_that_existed(self):
        self.check_chains(None, "pause")

    def test_remote_rejects_what_is_torn(self):
        self.check_chains(sampling.on_separate_cpus(), "remote", seconds=5)

    def test_jit_compiled_code_gives_stacks_that_existed(self):
        for version in ("8.2", "8.5"):
            setting = sampling.Setting()
            setting.php = harness.php(version, jit=True)
            self.check_chains(setting, seconds=2)

    def test_an_unprivileged_user_sees_only_stacks_that_existed(self):
        for short_slice in (True, False):
            with sampling.unprivileged(short_slice) as setting:
                self.check_chains(setting, "auto")

    def test_an_unguarded_read_from_another_cpu_fails_this_measure(self):
        php = self.start(sampling.on_separate_cpus().php + [harness.workload("chains.php"), 600])
        self.samples("-p", php.pid, "-l", 5)
        executor_globals = int(self.succeed([harness.tool("php-eg-addr"), "-p", php.pid]).stdout, 16)
        os.sched_setaffinity(0, [sampling.CPUS[1]])
        self.addCleanup(os.sched_setaffinity, 0, sampling.CPUS)
        with open(f"/proc/{php.pid}/mem", "rb", buffering=0) as memory:
            stacks = []
            while len(stacks) < 20000:
                try:
                    stacks.append(naive_stack(memory.fileno(), executor_globals))
                except (OSError, OverflowError):
                    pass
        self.assertGreater(sampling.impossible_share(stacks), 0.05)


class TimeSplit(sampling.TestCase):
    needs_quiet = needs_full_speed = True

    # Runs are short here, and the machine may not be quiet. The benchmark holds the real bounds.
    NOISE = 1.5
    NOISE_WITHOUT_PRIVILEGE = 6

    def check_split(self, script, workers=0, ways=accuracy.WAYS):
        for way in ways:
            with self.subTest(way.name):
                run = accuracy.profile(way, script, [2], ["-H", 2000], workers)
                noise = self.NOISE if way in accuracy.PRIVILEGED_WAYS else self.NOISE_WITHOUT_PRIVILEGE
                self.assertLessEqual(accuracy.split_error(run), way.points + noise, run.counts)

    def test_phases_are_within_one_and_a_half_points(self):
        for way in accuracy.PRIVILEGED_WAYS:
            run = accuracy.profile(way, "split.php", [4], ["-H", 5000])
            self.assertLessEqual(accuracy.split_error(run), 1.5, (way.name, run.counts))

    def test_phases_with_every_core_busy(self):
        with sampling.every_core_busy():
            self.check_split("split.php", ways=accuracy.PRIVILEGED_WAYS)

    def test_short_waits_against_short_work(self):
        self.check_split("naps.php")

    def test_short_waits_with_every_core_busy(self):
        with sampling.every_core_busy():
            self.check_split("naps.php", ways=accuracy.PRIVILEGED_WAYS)

    def test_waits_of_several_lengths_in_a_pool(self):
        self.check_split("waits.php", workers=2)

    def test_a_loop_with_the_period_of_the_ticks(self):
        for way in accuracy.PRIVILEGED_WAYS:
            # Ticks that keep step with it give the work none of the samples, or all.
            run = accuracy.profile(way, "periodic.php", [2, 20, 10, "spin"], ["-H", 50])
            self.assertLessEqual(accuracy.split_error(run), 20, way.name)


class States(sampling.TestCase):
    needs_quiet = needs_full_speed = True

    def test_a_sample_says_whether_php_was_running_or_waiting(self):
        for way in accuracy.WAYS + accuracy.OTHER_WAYS:
            for workers in 0, 1:
                with self.subTest(way.name, workers=workers):
                    run = accuracy.profile(way, "periodic.php", [0.3, 100, 50], ["-H", 1000], workers)
                    working, resting = (
                        accuracy.state_shares([sample for sample in run.samples if phase in sampling.names(sample)])
                        for phase in ("phase_work", "phase_rest"))
                    self.assertGreater(working["running"] + working["queued"], 95, working)
                    self.assertGreater(working["running"], 50, working)
                    self.assertGreater(resting["waiting"], 80, resting)

    def test_a_pause_gives_the_state_of_its_own_stack(self):
        with sampling.unprivileged(short_slice=False) as setting, sampling.every_core_busy():
            run = sampling.profile("naps.php", [1], ["-H", 1000, "-S"], setting)
        working = [sample for sample in run.samples if "phase_work" in sampling.names(sample)]
        self.assertGreater(len(working), 50)
        self.assertLess(accuracy.state_shares(working)["waiting"], 1)

    def test_the_time_that_a_quota_holds_us_back_too_is_queued(self):
        setting = sampling.Setting()
        with accuracy.cpu_quota(25) as inside:
            setting.sampler = inside + setting.sampler
            run = sampling.profile("cpu-time.php", [1.5], ["-H", 200, "--engine=preempt"], setting)
        queued = sum(sample.comments["state"] == "queued" for sample in run.samples) / 200
        self.assertAlmostEqual(queued / (run.output["seconds"] - run.output["cpu_seconds"]), 1, delta=0.25)

    def test_php_that_a_quota_holds_back_is_queued(self):
        for way, workers in [(way, 0) for way in accuracy.PRIVILEGED_WAYS] + [
                (way, 2) for way in accuracy.PRIVILEGED_WAYS + accuracy.OTHER_WAYS[:1]]:
            with self.subTest(way.name, workers=workers), accuracy.cpu_quota(25) as inside:
                run = accuracy.profile(way, "cpu-time.php", [1], ["-H", 1000], workers, inside)
                self.assertLessEqual(accuracy.running_error(run), 6, run.counts)
                self.assertLess(accuracy.state_shares(run.samples)["waiting"], 2)


class CpuClock(sampling.TestCase):
    needs_quiet = needs_full_speed = True

    def check_total(self, way, arguments, workers=0, inside=()):
        run = accuracy.profile(way, "cpu-time.php", arguments, ["--clock=cpu", "-H", 500], workers, inside)
        self.assertLessEqual(accuracy.cpu_error(run, 500), 3, (way.name, run.counts))
        return run

    def test_it_adds_up_beside_short_lived_processes_and_leaves_out_waits(self):
        for way in accuracy.WAYS:
            # With no privilege, a pool on crowded CPUs has the right total but too much usleep().
            with accuracy.short_lived_processes():
                run = self.check_total(way, [3, 300], workers=2 if way in accuracy.PRIVILEGED_WAYS else 0)
            # Going to sleep and waking take some CPU time too.
            self.assertLess(sum(sampling.names(sample)[0] == "usleep" for sample in run.samples), len(run.samples) / 10)

    def test_it_adds_up_inside_a_quota(self):
        for way in accuracy.PRIVILEGED_WAYS:
            with sampling.every_core_busy(), accuracy.cpu_quota(25) as inside:
                self.check_total(way, [3], inside=inside)


class SelfTime(sampling.TestCase):
    needs_quiet = needs_full_speed = True

    def test_twig_agrees_with_pause_and_an_unguarded_read_does_not(self):
        results = sampling.self_time_against_pause(turns=16)
        distance, noise = results["preempt"]
        self.assertLess(distance, 1.6 * noise)
        distance, noise = results["remote"]
        self.assertGreater(distance, 1.6 * noise)
