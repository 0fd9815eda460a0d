"""What php-watch costs while nothing fires."""

import time

import fpm
import pools
from bench_pool import Fixture, resident_kb
from measure import figure
from watching import Watch

SECONDS = 10
MEMORY = ["--memory-usage=1G"]
ALL = [*MEMORY, "--rss-usage=1G", "--memory-growth-rate=100G/s", "--watch-function=absent", "--trace-depth-limit=999",
       "--cpu-usage=100", "--cpu-sustain=1h", "--watch-var=global::$request:lt:0", "--request-time=1h"]


def bench_watch(scratch):
    """php-watch on 100 FPM workers once a second, for ten seconds"""
    for name, clients in ("8 busy", 8), ("all busy", 100):
        with Fixture() as test:
            pool = fpm.Pool(test, workers=100)
            cases = [("memory usage", MEMORY, 1), ("memory usage and request time", [*MEMORY, ALL[-1]], 1),
                     ("eight triggers", ALL, 1), ("memory usage, --before=10", [*MEMORY, "--before=10"], None)]
            for triggers, options, goal in cases:
                watch = Watch(test, "-P", f"-f {pool.name}", *options, poll_ms=1000)
                pid = watch.process.pid
                before, started = pools.cpu_seconds(pid), time.monotonic()
                pools.load(pool, clients, seconds=SECONDS, spin_us=1000, wait_us=200000)
                share = (pools.cpu_seconds(pid) - before) / (time.monotonic() - started) * 100
                figure(f"{name}, {triggers}: CPU, of one core", share, "%", at_most=goal)
                figure(f"{name}, {triggers}: resident", resident_kb(pid) / 1024, "MB")
                test.assertIn("watching 100 processes", watch.err.read_text())
                test.assertEqual(watch.stop(), [])
