"""How the benchmarks time a command and print a figure."""

import os
import statistics
import subprocess
import time
from collections import namedtuple

Usage = namedtuple("Usage", "wall cpu stderr")

missed_goals = []


def timed(command, **options):
    """Runs a command that must succeed. Times are in seconds, and cpu includes its children."""
    options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("stdout", subprocess.DEVNULL)
    started = time.perf_counter()
    with subprocess.Popen([str(word) for word in command], stderr=subprocess.PIPE, **options) as process:
        stderr = process.stderr.read().decode(errors="replace")
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise RuntimeError(f"{command} ended with status {process.returncode}: {stderr}")
    return Usage(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, stderr)


def interleaved(measures, rounds):
    """The results of each measure. They are taken in turn, so that a change in the machine's speed hits all alike."""
    results = [{name: measure() for name, measure in measures.items()} for _ in range(rounds)]
    return {name: [each[name] for each in results] for name in measures}


def medians(measures, rounds=15):
    return {name: statistics.median(values) for name, values in interleaved(measures, rounds).items()}


def figure(name, value, unit="", at_least=None, at_most=None):
    """Prints one figure, and whether it meets its goal if it has one."""
    line = f"  {name:<62}{value:>10.2f} {unit:<7}"
    if at_least is not None or at_most is not None:
        met = value >= at_least if at_most is None else value <= at_most
        goal = f">= {at_least}" if at_most is None else f"<= {at_most}"
        line += f" goal {goal:<8} {'met' if met else 'MISSED'}"
        if not met:
            missed_goals.append(name)
    print(line.rstrip(), flush=True)
