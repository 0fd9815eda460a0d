"""What a sample costs in all: the time that it takes from PHP, and the profiler's own CPU.

The profilers take many short turns, each on a new PHP, with their default options.
"""

import contextlib
import json
import re
import statistics
import subprocess
import time
import unittest
from collections import namedtuple
from functools import partial
from pathlib import Path

import browser
import harness
import kernel_bpf
import sampling
from bench_sampler import ENGINES, PEERS, PHPSPY, sampler
from measure import figure, interleaved

UNPROFILED, CONTROL, BARE = "unprofiled", "the control", "bare interrupt"
PROFILERS = [BARE, *ENGINES, "Excimer", *PEERS]
EXCIMER = browser.CONSUMERS / "excimer.so"
RATE = 1000
ROUNDS = 12
TURN_SECONDS = 0.3
WINDOW_SECONDS = 4 / 99  # a whole number of samples at the default rate
MAX_INTERVAL_SECONDS = 0.001

# `windows` are the workload's reports. `cpu` is the profiler's own share of a core, and `programs` that of its BPF
# programs while they are timed.
Turn = namedtuple("Turn", "windows cpu programs")

# Shares of a core. `in_all` counts the profiler's CPU once, though what it spends on PHP's CPU is `taken` too.
Cost = namedtuple("Cost", "taken cpu in_all")


def process_seconds(pid):
    """Its CPU time, with that of the threads that have ended. This is clock_getcpuclockid(3)'s clock."""
    return time.clock_gettime(~pid << 3 | 2)


def other_threads_seconds(pid):
    def main_thread():
        return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9

    while True:
        before, total = main_thread(), process_seconds(pid)
        if main_thread() == before:
            return total - before


def bytes_written(process):
    """By its own threads, since the process's count includes the children that phpspy runs."""
    assert process.poll() is None, process.stderr.read().decode()
    total = 0
    for path in Path(f"/proc/{process.pid}/task").glob("*/io"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            total += int(re.search(r"wchar: (\d+)", path.read_text()).group(1))
    return total


@contextlib.contextmanager
def attached(profiler, pid, rate):
    """Yields the profiler's pid once it is sampling. Fails if ours then took too few samples to be judged."""
    if profiler in (UNPROFILED, CONTROL, "Excimer"):
        yield None
        return
    command = [harness.build() / "tests/bench/bare-interrupt", pid, rate] if profiler == BARE \
        else sampler(profiler, pid, rate)
    with sampling.running(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        # An engine writes a few bytes while it loads.
        harness.wait_for(lambda: bytes_written(process) > (0 if profiler == BARE else 100), f"{profiler} to sample")
        yield process.pid
        if profiler in ENGINES:
            process.terminate()
            counts = sampling.closing_line(process.stderr.read())[1]
            assert counts["taken"] > counts["wanted"] / 2, (profiler, counts)


def php_for(profiler, rate):
    php = [harness.need("php"), "-dmemory_limit=-1"]
    if profiler != "Excimer":
        return php
    if not EXCIMER.exists():
        raise unittest.SkipTest(f"{EXCIMER} is missing; contrib/test-consumers unpacks it")
    return ["env", f"EXCIMER_HZ={rate}", *php, f"-dextension={EXCIMER}",
            f"-dauto_prepend_file={Path(__file__).with_name('excimer.php')}"]


def windows_between(path, start, end):
    """Leaves out those next to a long interval: time that PHP was queued there may have been counted as theirs."""
    windows = [json.loads(line) for line in path.read_text().split("\n")[:-1]]
    intervals = [after["start"] - before["start"] - before["seconds"] for before, after in zip(windows, windows[1:])]
    return [window for window, *around in zip(windows[1:], intervals, intervals[1:])
            if start <= window["start"] <= end - window["seconds"] and max(around) < MAX_INTERVAL_SECONDS]


def take_turn(scratch, profiler, rate, command, settle_seconds=0):
    path = scratch / "windows"
    with open(path, "wb") as output, sampling.running(command, stdout=output) as php:
        harness.wait_for(lambda: path.stat().st_size or settle_seconds and process_seconds(php.pid) > 0.05, "PHP")
        with attached(profiler, php.pid, rate) as pid:
            time.sleep(settle_seconds)

            def clocks():
                return (time.monotonic(), process_seconds(pid) if pid else other_threads_seconds(php.pid),
                        kernel_bpf.program_seconds(pid) if pid else 0)

            start, cpu, programs = clocks()
            time.sleep(TURN_SECONDS)
            end, cpu_later, programs_later = clocks()
    seconds = end - start
    return Turn(windows_between(path, start, end), (cpu_later - cpu) / seconds, (programs_later - programs) / seconds)


def stall_turn(scratch, profiler, rate, depth):
    command = php_for(profiler, rate) + [harness.workload("stall.php"), depth, 60, WINDOW_SECONDS]
    return take_turn(scratch, profiler, rate, command)


def calm(values, parts):
    """The lowest quantile. Interrupts on a virtual machine cost up to three times as much while its host is busy."""
    return statistics.quantiles(values, n=parts, method="inclusive")[0]


def interrupted(turns):
    """The share of stall.php's time that went to gaps in which no other task had its CPU.

    Their number is taken apart from their length, lest the windows that chanced to have few samples be chosen.
    """
    windows = [window for turn in turns for window in turn.windows]
    return (calm([(window["gap_us"] - window["queued_us"]) / window["gaps"] for window in windows], 10) / 1e6
            * statistics.median(window["gaps"] / window["seconds"] for window in windows))


def queued(turns):
    return calm([statistics.mean(window["queued_us"] / window["seconds"] for window in turn.windows) / 1e6
                 for turn in turns if turn.windows], 4)


def cost_of(turns, unprofiled):
    interruptions, cpu = interrupted(turns) - interrupted(unprofiled), calm([turn.cpu for turn in turns], 4)
    return Cost(interruptions + queued(turns) - queued(unprofiled), cpu, interruptions + cpu)


def compare_on_stall(scratch, profilers, rate, depth):
    turns = interleaved({name: partial(stall_turn, scratch, name, rate, depth) for name in [UNPROFILED, *profilers]},
                        ROUNDS)
    return {name: cost_of(turns[name], turns[UNPROFILED]) for name in profilers}


def print_cost(name, cost, scale, unit):
    figure(f"{name}: taken from PHP", cost.taken * scale, unit)
    if name != BARE:
        figure(f"{name}: its own CPU", cost.cpu * scale, unit)
        figure(f"{name}: in all", cost.in_all * scale, unit)


def compare_at_depth(scratch, depth, phpspy_goal):
    costs = compare_on_stall(scratch, PROFILERS, RATE, depth)
    for name, cost in costs.items():
        print_cost(name, cost, 1e6 / RATE, "µs")
    ours = costs["bpf"]
    if min(ours.taken, costs[BARE].taken) <= 0:
        raise unittest.SkipTest("the machine is too busy for these figures to mean anything")
    figure(f"depth {depth}: bpf / {BARE}, taken from PHP", ours.taken / costs[BARE].taken, "x", at_most=1.5)
    figure(f"depth {depth}: bpf / preempt, in all", ours.in_all / costs["preempt"].in_all, "x", at_most=0.4)
    figure(f"depth {depth}: bpf / Excimer, in all", ours.in_all / costs["Excimer"].in_all, "x", at_most=1)
    if PHPSPY:
        figure(f"depth {depth}: phpspy / bpf, in all", costs["phpspy"].in_all / ours.in_all, "x", at_least=phpspy_goal)


def bench_depth_10(scratch):
    """one sample of stall.php at 1 kHz, written to /dev/null"""
    compare_at_depth(scratch, 10, phpspy_goal=5)


def bench_depth_50(scratch):
    """the same under 50 frames"""
    compare_at_depth(scratch, 50, phpspy_goal=15)


def bench_depth_200(scratch):
    """the same under 200 frames"""
    compare_at_depth(scratch, 200, phpspy_goal=40)


def bench_default_rate(scratch):
    """shares of a core at 99 Hz and depth 50; the control, which is no profiler, shows the error"""
    costs = compare_on_stall(scratch, [CONTROL, *PROFILERS], 99, 50)
    for name, cost in costs.items():
        print_cost(name, cost, 100, "%")
    figure("99 Hz: the most that an engine takes from PHP", max(costs[name].taken for name in ENGINES) * 100, "%",
           at_most=0.5)


def bench_twig(scratch):
    """one sample at 1 kHz of Twig, whose stack changes at every sample and whose code is ever new"""
    sampling.need_twig()
    profilers = [*ENGINES, *PEERS]
    twig = php_for(UNPROFILED, RATE) + [harness.workload("twig.php"), 60]
    with kernel_bpf.timing_programs():
        turns = interleaved({
            **{(name, "stall"): partial(stall_turn, scratch, name, RATE, 10) for name in [UNPROFILED, *ENGINES]},
            **{(name, "Twig"): partial(take_turn, scratch, name, RATE, twig, 0.3) for name in profilers}}, 9)

    def programs(name, workload):
        return calm([turn.programs for turn in turns[name, workload]], 4)

    in_all = {}
    for name in profilers:
        cpu = calm([turn.cpu for turn in turns[name, "Twig"]], 4)
        figure(f"{name}: its own CPU", cpu * 1e6 / RATE, "µs")
        if name in ENGINES:
            # Twig cannot see its own gaps. They are stall.php's, with the programs' time on Twig for theirs there.
            in_all[name] = (cpu + interrupted(turns[name, "stall"]) - interrupted(turns[UNPROFILED, "stall"])
                            + programs(name, "Twig") - programs(name, "stall"))
            figure(f"{name}: in all, estimated", in_all[name] * 1e6 / RATE, "µs")
    figure("bpf: its programs in the kernel", programs("bpf", "Twig") * 1e6 / RATE, "µs")
    figure("bpf: the same on stall.php at depth 10", programs("bpf", "stall") * 1e6 / RATE, "µs")
    figure("Twig: bpf / preempt, in all", in_all["bpf"] / in_all["preempt"], "x", at_most=0.5)


def bench_context_switch(scratch):
    """what sampling at 99 Hz adds to each context switch of pingpong.php, and to each of a bystander's"""
    command = ["taskset", "-c", sampling.CPUS[-1], *harness.php(), harness.workload("pingpong.php"), 60, 0.02]

    def as_bystander():
        with sampling.running(harness.php() + ["-r", "sleep(60);"]) as other, attached("bpf", other.pid, 99):
            return take_turn(scratch, UNPROFILED, 99, command)

    turns = interleaved({**{name: partial(take_turn, scratch, name, 99, command)
                            for name in (UNPROFILED, CONTROL, BARE, *ENGINES)},
                         "bpf, on a bystander": as_bystander}, ROUNDS)
    switch_us = {name: calm([window["seconds"] / window["trips"] / 2 for turn in taken for window in turn.windows], 10)
                 * 1e6 for name, taken in turns.items()}
    unprofiled = switch_us.pop(UNPROFILED)
    figure("a switch, with its write and read", unprofiled, "µs")
    for name, value in switch_us.items():
        figure(f"added by {name}", value - unprofiled, "µs")
