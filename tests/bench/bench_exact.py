"""What php-stackwalk --exact costs the processes that it counts in."""

import statistics
import subprocess
import time
from pathlib import Path

import exact
import harness
import measure
import sampling
import servers
import wordpress

CALLS = 20000
ROUNDS = 9
REQUESTS = 96

# For each line of input, makes that many quick queries, ten frames deep.
SCRIPT = """<?php
function run($depth, $statement, $calls) {
    if ($depth) return run($depth - 1, $statement, $calls);
    for ($i = 0; $i < $calls; $i++) $statement->execute();
}
$statement = (new PDO('sqlite::memory:'))->prepare('SELECT 1');
echo "ready\\n";
while ($calls = (int) fgets(STDIN)) { run(7, $statement, $calls); echo "done\\n"; }
"""


def cpu_ns(pids):
    """Of processes that sleep. The kernel runs a probe in the thread that hit it, so this includes that."""
    exact.wait_until_idle(pids)
    return sum(int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) for pid in pids)


def call_cost_us(test, pool_size):
    script = test.dir / "calls.php"
    script.write_text(SCRIPT)
    plain, *pool = [test.start([*harness.php(extensions=["pdo", "pdo_sqlite"]), script], stdin=subprocess.PIPE,
                               stdout=subprocess.PIPE, bufsize=0) for _ in range(pool_size + 1)]
    for php in plain, *pool:
        php.stdout.readline()

    def cost(php):
        before = cpu_ns([php.pid])
        php.stdin.write(b"%d\n" % CALLS)
        php.stdout.readline()
        return (cpu_ns([php.pid]) - before) / CALLS / 1000

    recording = exact.Recording(test, "-p", ",".join(str(php.pid) for php in pool))
    costs = measure.medians({"plain": lambda: cost(plain), "probed": lambda: cost(pool[0])}, ROUNDS)
    assert exact.totals(recording.stop())["sql SELECT ?"] == CALLS * ROUNDS
    return costs["probed"] - costs["plain"]


def print_call_cost(name, pool_size):
    exact.need_probes()
    with servers.outside_a_test() as test:
        measure.figure(name, call_cost_us(test, pool_size), "us", at_most=4)


def bench_cost_per_call(scratch):
    """CPU time that is added to a query, ten frames deep, against a PHP that is not profiled at all"""
    print_call_cost("one process", 1)


def bench_pool_cost_per_call(scratch):
    """The same in a pool of 100"""
    print_call_cost("100 processes", 100)


def cost_ratio(probed, plain):
    """Each request goes to both sites in turn. Returns the usual ratio of their costs, and the second's in ms."""
    def cost(site, uri):
        pids = site.pool.workers()
        before = cpu_ns(pids)
        site.page(uri)
        return cpu_ns(pids) - before

    # The second of a pair finds the CPU's caches warm, so they take turns at that.
    pairs = [(cost(probed, uri), cost(plain, uri)) if n // 4 % 2 else (cost(plain, uri), cost(probed, uri))[::-1]
             for n, uri in enumerate(probed.healthy(REQUESTS))]
    return statistics.median(one / other for one, other in pairs), statistics.median(ns for _, ns in pairs) / 1e6


def print_request_cost(name, workers):
    """A site of one worker shows the machine's speed, both before the recording and during it."""
    exact.need_probes()
    with servers.outside_a_test() as first, servers.outside_a_test() as second:
        probed, plain = wordpress.Site(first, workers=workers), wordpress.Site(second, workers=1)
        probed.load(probed.healthy(8 + 2 * workers), clients=2)
        plain.load(plain.healthy(8), clients=1)
        before, plain_ms = cost_ratio(probed, plain)
        began = time.monotonic()
        recording = exact.Recording(first, "-P", f"-f {probed.pool.name}")
        start_seconds = time.monotonic() - began
        probed.load(probed.healthy(workers), clients=2)
        during, _ = cost_ratio(probed, plain)
        began = time.monotonic()
        trace = recording.stop()
        end_seconds = time.monotonic() - began
    assert len(sampling.records(trace, "request")) == workers + REQUESTS
    calls = sum(exact.totals(trace).values()) / (workers + REQUESTS)
    measure.figure(f"{name}: {calls:.0f} calls in {plain_ms:.1f} ms", (during / before - 1) * 100, "%", at_most=2)
    measure.figure(f"{name}: until counting begins", start_seconds, "s")
    measure.figure(f"{name}: until the probes are out", end_seconds, "s")


def bench_wordpress_worker(scratch):
    """CPU time that is added to a WordPress request, against the same pool when it is not profiled at all"""
    print_request_cost("one worker", 1)


def bench_wordpress_pool(scratch):
    """The same in a pool of 100"""
    print_request_cost("100 workers", 100)
