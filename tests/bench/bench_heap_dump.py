"""What a dump costs a busy process."""

import os
import subprocess
from statistics import median

import harness
import measure
import rdump

ROUNDS = 9


def longest_gap(php):
    php.stdin.write(b"\n")
    php.stdin.flush()
    return float(php.stdout.readline())


def pause_seen(php, dump, **options):
    longest_gap(php)
    if "paused for" not in measure.timed(dump + ["/dev/null"], **options).stderr:
        raise RuntimeError("the target was not paused")
    return longest_gap(php)


def measure_pause(php, count, path):
    dump = [harness.tool("heap-dump"), "-p", php.pid, "-o"]
    whole = median(measure.timed(dump + [path]).wall for _ in range(3))
    regions = [(start, len(data)) for start, data in rdump.parse(path.read_bytes()).regions]
    path.unlink()
    listing = "".join(f"{start} {size}\n" for start, size in regions)

    pauses, lone_pauses, copies = [], [], []
    for _ in range(ROUNDS):
        pauses.append(pause_seen(php, dump))
        copies.append(float(harness.run([harness.build() / "tests/bench/bare-copy", php.pid], listing).stdout))
    # A target that shared that one CPU would count the rest of heap-dump's work as a pause.
    first, *others = os.sched_getaffinity(0)
    if others:
        os.sched_setaffinity(php.pid, others)
        lone_pauses = [pause_seen(php, dump, preexec_fn=lambda: os.sched_setaffinity(0, [first]))
                       for _ in range(ROUNDS)]

    name = f"{count:,} objects"
    measure.figure(f"{name}: size of the dump", sum(size for _, size in regions) / 1e6, "MB")
    measure.figure(f"{name}: heap-dump to a file, start to end", whole * 1e3, "ms")
    measure.figure(f"{name}: bare copy on one thread", median(copies) * 1e3, "ms")
    measure.figure(f"{name}: pause that the target sees", median(pauses) * 1e3, "ms")
    measure.figure(f"{name}: longest such pause", max(pauses) * 1e3, "ms")
    measure.figure(f"{name}: pause / bare copy", median(pauses) / median(copies), "x", at_most=1.3)
    if lone_pauses:
        measure.figure(f"{name}: the same with heap-dump on one CPU", median(lone_pauses) / median(copies), "x",
                       at_most=1.3)


def bench_pause(scratch):
    """the longest gap in a busy target's own clock during a dump; medians"""
    for count in (1_000_000, 100_000):
        php = subprocess.Popen(harness.php() + ["-dmemory_limit=-1", harness.workload("busy-heap.php"), str(count)],
                               stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        try:
            php.stdout.readline()
            measure_pause(php, count, scratch / "a.rdump")
        finally:
            harness.stop(php)
