"""Samples that land while PHP enters or leaves a generator or a fiber."""

import re
from collections import Counter

import harness
import sampling

POSSIBLE = re.compile(
    r"<main>( hrtime| iterate( outer( middle( inner)?)?)?|"
    r" alternate( Fiber::(__construct|isTerminated|(start|resume)( body( Fiber::suspend)?)?))?)?")


@harness.per_version
class Switches(sampling.TestCase):
    def check_switches(self, version, engine, prefix=()):
        php = self.start([*prefix, *harness.php(version), harness.workload("switches.php"), 600])
        samples = sampling.parse(self.succeed([*prefix, harness.tool("php-stackwalk"), "-p", php.pid, "-H", 4000,
                                               "-l", 3000, "--engine", engine]).stdout)
        stacks = Counter(" ".join(reversed(sampling.names(sample))) for sample in sampling.in_code(samples))
        self.assertIn("<main> iterate outer middle inner", stacks)
        wrong = {stack: count for stack, count in stacks.items() if not POSSIBLE.fullmatch(stack)}
        self.assertLessEqual(sum(wrong.values()), len(samples) / 1000, wrong)

    @harness.for_each_php
    def test_no_caller_is_lost_or_repeated(self, version):
        self.check_switches(version, "preempt")

    def test_no_caller_is_lost_or_repeated_in_a_pause(self):
        self.check_switches("8.2", "pause")

    def test_remote_lets_a_target_on_its_own_cpu_finish_the_switch(self):
        self.check_switches("8.2", "remote", ["taskset", "-c", sampling.CPUS[0]])

    def test_a_fiber_that_is_destroyed_at_shutdown_is_shown_without_a_caller(self):
        php = self.start_asleep("""
            function body() { try { Fiber::suspend(); } finally { sleep(600); } }
            $fiber = new Fiber('body');
            $fiber->start();""")
        for engine in ("preempt", "remote", "pause"):
            sample, = self.samples("-p", php.pid, "-l", 1, "--engine", engine)
            self.assertEqual(sampling.names(sample), ["sleep", "body"])
