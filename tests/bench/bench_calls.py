"""What requests, routes and calls add to a sample's cost, on real applications under FPM.

A sample's cost is the profiler's own CPU time and that of its BPF programs. The timer's interrupt, which is the same
with and without them, is left out, so the true ratio is somewhat lower.
"""

import statistics
import subprocess
import time
from functools import partial

import harness
import kernel_bpf
import laravel
import sampling
import servers
import symfony
import wordpress
from bench_cost import bytes_written, process_seconds
from measure import figure, interleaved

RATE = 1000
ROUNDS = 7
TURN_SECONDS = 0.5
MODES = {"--bare": ["--bare"], "defaults": []}


def take_turn(site, engine, options, uris):
    """Microseconds for each tick at which the worker had a request."""
    (worker,) = site.pool.workers()
    command = [harness.tool("php-stackwalk"), "-p", worker, "-H", RATE, "--engine", engine, *options]
    with sampling.running(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as profiler:
        def seconds():
            return process_seconds(profiler.pid) + kernel_bpf.program_seconds(profiler.pid)

        harness.wait_for(lambda: site.page(uris[0]) and bytes_written(profiler) > 100, "the profiler to sample")
        site.forget()
        before = seconds()
        site.load(uris, clients=2, seconds=TURN_SECONDS)
        time.sleep(0.1)  # the kernel's last records are collected
        spent = seconds() - before
    return spent * 1e6 / (sum(access.duration_us for access in site.access_log()) * RATE / 1e6)


def compare(application):
    with servers.outside_a_test() as test, kernel_bpf.timing_programs():
        site = application.Site(test, workers=1)
        site.warm_up(["n-plus-one"])
        uris = site.healthy(8) + site.faulty("n-plus-one", 8)
        for engine in "bpf", "preempt":
            costs = interleaved({mode: partial(take_turn, site, engine, options, uris)
                                 for mode, options in MODES.items()}, ROUNDS)
            for mode, values in costs.items():
                figure(f"{engine}, {mode}", statistics.median(values), "µs")
            ratios = [full / bare for bare, full in zip(*costs.values())]
            figure(f"{application.__name__}, {engine}: defaults / --bare", statistics.median(ratios), "x", at_most=1.25)


def bench_wordpress(scratch):
    """one sample at 1 kHz of WordPress with MariaDB; half of the pages make 40 more queries"""
    compare(wordpress)


def bench_laravel(scratch):
    """the same of Laravel"""
    compare(laravel)


def bench_symfony(scratch):
    """the same of Symfony"""
    compare(symfony)
