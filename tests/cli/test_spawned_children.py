"""A child that PHP forks to run a program is not PHP, though it looks like its parent until then."""

import subprocess

import exact
import harness
import sampling

# On one CPU a child of exec() waits for its turn. That of proc_open() looks through a long PATH.
SPAWNING = """putenv('PATH=' . str_repeat('/no:', 3000) . getenv('PATH'));
    for ($i = 0; $i < 15; $i++) { exec('true'); proc_close(proc_open(['true'], [], $pipes)); }
    if (!($child = pcntl_fork())) { exec('sleep 0.2'); exit; }
    pcntl_wait($status); fprintf(STDERR, "pids %d %d\\n", getmypid(), $child);"""


class Children(sampling.TestCase):
    def check(self, *options):
        script = self.dir / "script.php"
        script.write_text("<?php " + SPAWNING)
        pinned = [harness.need("taskset"), "-c", sampling.CPUS[0]]
        rival = self.start([*pinned, "sh", "-c", "while :; do :; done"], stdout=subprocess.DEVNULL)
        result = self.succeed([harness.tool("php-stackwalk"), "-H", 1000, "--follow", *options, "--", *pinned,
                               *harness.php(extensions=["pcntl"]), script])
        rival.kill()
        pids = result.stderr.decode().split("pids ")[1].split()[:2]
        self.assertEqual({sample.comments["pid"] for sample in sampling.parse(result.stdout)}, set(pids))
        self.assertIn(b" 2 processes", result.stderr)
        return result, pids

    def test_only_a_child_that_goes_on_as_php_is_sampled(self):
        for engine in sampling.BPF + ["preempt"]:
            self.check(f"--engine={engine}")

    def test_only_such_a_child_is_probed(self):
        exact.need_probes()
        result, pids = self.check("--exact")
        self.assertEqual(set(exact.totals(result.stdout, key="pid")), set(pids))
        self.assertEqual(exact.totals(result.stdout)["process true"], 30)
        self.assertNotIn(b"makes no sense", result.stderr)
