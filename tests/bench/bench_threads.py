"""What a thread-safe PHP costs, against the same version without threads."""

import os
import signal
import subprocess

import harness
import sampling
import threads
from bench_pool import Fixture
from bench_sampler import cost_per_sample, sampler
from measure import figure, medians, timed


def bench_cold_attach(scratch):
    """CPU to start, find the threads of a stripped host that has served nothing, and look at each once"""
    stripped = scratch / "libphp.so"
    subprocess.run(["strip", "-o", stripped, harness.php_file(threads.ZTS, "lib/libphp.so")], check=True)
    with Fixture() as test:
        host = threads.Host(test, 33, stripped)
        for _ in range(32):
            host.add("cold")
        command = [harness.tool("php-stackwalk"), "--engine=preempt", "-p", host.pid, "-i", 1]
        assert "33 threads" in timed(command).stderr
        figure("33 threads", medians({"": lambda: timed(command).cpu * 1e3})[""], "ms", at_most=50)


def bench_threaded_sample(scratch):
    """preempt's CPU for one sample of depth.php at 1 kHz"""
    ours = [harness.tool("php-stackwalk"), "--engine=preempt"]

    def cost(version, depth):
        command = harness.php(version) + [harness.workload("depth.php"), depth, 600]
        with sampling.running(command, stdout=subprocess.DEVNULL) as php:
            timed(sampler("preempt", php.pid, 99, 3))
            return cost_per_sample(lambda count: sampler("preempt", php.pid, 1000, count))

    for depth in 10, 200:
        costs = medians({version: lambda version=version: cost(version, depth) for version in ("8.2", threads.ZTS)})
        figure(f"depth {depth}: plain", costs["8.2"], "µs")
        figure(f"depth {depth}: thread-safe / plain", costs[threads.ZTS] / costs["8.2"], "x", at_most=1.2)

    # Four of either kind, all computing.
    with Fixture() as test:
        host = threads.Host(test, 5)
        code = f"$argv = ['', 50, 600]; ob_start(); require '{harness.workload('depth.php')}';"
        for _ in range(4):
            host.add("worker", code)
        family = test.start(["sh", "-c", 'for i in 1 2 3 4; do "$@" & done; wait', "", *harness.php(), "-r",
                             f"set_time_limit(120); {code}"], start_new_session=True)
        test.addCleanup(os.killpg, family.pid, signal.SIGKILL)
        targets = {"threads": ["-p", host.pid], "processes": ["--follow", "-p", family.pid]}
        costs = medians({name: lambda target=target: cost_per_sample(lambda n: [*ours, *target, "-H", 250, "-l", n])
                         for name, target in targets.items()})
        figure("four processes", costs["processes"], "µs")
        figure("four threads / four processes", costs["threads"] / costs["processes"], "x", at_most=1.2)
