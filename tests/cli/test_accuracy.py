"""Whether samples are true, on workloads whose answers are known.

These are statistical. Each takes enough samples for its bound to be at least four standard
deviations away from a correct sampler.
"""

import os
import struct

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
                self.check_chains(setting)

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

    def check_split(self, setting, points):
        run = sampling.profile("split.php", [10], ["-H", 2000], setting)
        self.assertLessEqual(sampling.split_error(run), points, run.counts)

    def test_phases_are_within_one_and_a_half_points(self):
        self.check_split(None, 1.5)

    def test_phases_are_within_three_points_with_every_core_busy(self):
        with sampling.every_core_busy():
            self.check_split(None, 3)

    def test_an_unprivileged_user_gets_the_same_split(self):
        with sampling.unprivileged() as setting:
            self.check_split(setting, 1.5)
            with sampling.every_core_busy():
                self.check_split(setting, 3)


class SelfTime(sampling.TestCase):
    needs_quiet = needs_full_speed = True

    def test_twig_agrees_with_pause_and_an_unguarded_read_does_not(self):
        results = sampling.self_time_against_pause(turns=16)
        distance, noise = results["preempt"]
        self.assertLess(distance, 1.6 * noise)
        distance, noise = results["remote"]
        self.assertGreater(distance, 1.6 * noise)
