"""What php-probe costs the process that it traces."""

import os
import shutil
import signal
import statistics
import subprocess
import unittest
from pathlib import Path

import harness
import measure
import probing

CALLS = 100000
ROUNDS = 7

CLOCK = """<?php
namespace App\\Billing;
function cpu() { $u = getrusage(); return ($u['ru_utime.tv_sec'] + $u['ru_stime.tv_sec']) * 1e9
    + ($u['ru_utime.tv_usec'] + $u['ru_stime.tv_usec']) * 1e3; }"""

# For each line of input, prints the CPU nanoseconds of one call, ten frames deep. The kernel runs a
# probe in the thread that hit it, so this includes the tracer's part.
SCRIPT = CLOCK + """
class Invoice { function total($n) { return $n + 1; } }
function run($depth, $calls) {
    if ($depth) return run($depth - 1, $calls);
    $invoice = new Invoice; $start = cpu();
    for ($i = 0; $i < $calls; $i++) $invoice->total($i);
    return (cpu() - $start) / $calls;
}
echo "ready\\n";
while ($calls = (int) fgets(STDIN)) echo run(7, $calls), "\\n";
"""

# The same for a call that waits in a fiber. The one that has waited longest returns next.
FIBERS = CLOCK + """
function wait() { \\Fiber::suspend(); }
for ($i = 0; $i < FIBERS; $i++) ($fibers[] = new \\Fiber(function () { while (true) wait(); }))->start();
echo "ready\\n";
while ($calls = (int) fgets(STDIN)) {
    $start = cpu();
    for ($i = 0; $i < $calls; $i++) $fibers[$i % FIBERS]->resume();
    echo (cpu() - $start) / $calls, "\\n";
}
"""

# The least that counts both probes for each function: no class, time or memory.
BY_NAME = "usdt:{0}:php:function__entry {{ @in[str(arg0)] = count(); }} " \
          "usdt:{0}:php:function__return {{ @out[str(arg0)] = count(); }}"
HITS = "usdt:{0}:php:function__entry {{ @in = count(); }} usdt:{0}:php:function__return {{ @out = count(); }}"


def cost(script, tracer=None, env=probing.WITH_VARIABLE, evidence=b""):
    """`tracer` makes a command from a pid. Its output must hold the evidence that it saw the calls."""
    with subprocess.Popen([*harness.php(), script], env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          bufsize=0) as php, open(script.with_suffix(".out"), "w+b") as output:
        php.stdout.readline()
        process = tracer and subprocess.Popen(tracer(str(php.pid)), stdout=output, stderr=subprocess.DEVNULL)
        try:
            if process:
                harness.wait_for(lambda: probing.semaphore(php.pid), "the tracer")
            for calls in (CALLS // 2, CALLS):  # the first round also lets the tracer finish attaching
                php.stdin.write(b"%d\n" % calls)
                nanoseconds = float(php.stdout.readline())
        finally:
            if process:
                process.send_signal(signal.SIGINT)
                process.wait(harness.TIMEOUT)
        output.seek(0)
        if evidence not in output.read(100000):
            raise RuntimeError(f"{process.args} did not see the calls")
        return nanoseconds


def bench_cost_per_call(scratch):
    """CPU time of the target for each call of a trivial method; medians of interleaved rounds"""
    tool, bpftrace = harness.tool("php-probe"), shutil.which("bpftrace")
    if os.geteuid() != 0 or not Path(tool).exists() or not bpftrace:
        raise unittest.SkipTest("it needs root, php-probe, and bpftrace (apt-get install bpftrace)")
    script, php = scratch / "calls.php", os.path.realpath(harness.php()[0])
    script.write_text(SCRIPT)
    ways = {
        "without the variable": dict(env={}),
        "with the variable, untraced": {},
        "bpftrace, hits of both probes": dict(
            tracer=lambda pid: [bpftrace, "-p", pid, "-e", HITS.format(php)], evidence=b"@out: 1"),
        "bpftrace, both probes by name": dict(
            tracer=lambda pid: [bpftrace, "-p", pid, "-e", BY_NAME.format(php)], evidence=b"@out[total]: 1"),
        "--count": dict(tracer=lambda pid: [tool, "--count", "-p", pid], evidence=b"Invoice::total"),
        "events": dict(tracer=lambda pid: [tool, "-p", pid], evidence=b"function=total"),
        "--stacks, 10 frames": dict(tracer=lambda pid: [tool, "--stacks", "-p", pid], evidence=b"Invoice::total"),
    }
    rounds = [{name: cost(script, **way) for name, way in ways.items()} for _ in range(ROUNDS)]
    for name in ways:
        measure.figure(name, statistics.median(costs[name] for costs in rounds) / 1000, "us")
    for name, goal in (("bpftrace, both probes by name", 1.2), ("bpftrace, hits of both probes", None)):
        measure.figure(f"--count against {name}", statistics.median(costs["--count"] / costs[name] for costs in rounds),
                       "x", at_most=goal)


def bench_many_fibers(scratch):
    """CPU time of the target for each counted call, by how many others are suspended"""
    tool = harness.tool("php-probe")
    if os.geteuid() != 0 or not Path(tool).exists():
        raise unittest.SkipTest("it needs root and php-probe")
    costs = {}
    for fibers in (1, 4000):
        script = scratch / "fibers.php"
        script.write_text(FIBERS.replace("FIBERS", str(fibers)))
        costs[fibers] = statistics.median(
            cost(script, lambda pid: [tool, "--count", "-p", pid], evidence=b"wait") for _ in range(3))
    measure.figure("4,000 fibers against one", costs[4000] / costs[1], "x", at_most=3)
