"""heap-graph and heap-report, against PHP's own walk over the same data."""

import subprocess

import harness
import heaps
from measure import figure, timed

RUNS = 5


def peak_bytes(command):
    """A child of this large process would start with its size, so the command is a grandchild."""
    return int(timed([harness.need("time"), "-f", "%M", *command]).stderr.split()[-1]) * 1024


def serialize_seconds(count, scratch, capture):
    command = harness.php() + ["-dmemory_limit=-1", harness.workload("heap.php"), "objects", count, "time"]
    with subprocess.Popen([str(word) for word in command], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as php:
        heap = heaps.Heap(php, scratch)
        if capture:
            heap.capture()
        return heap.drop_subject()["serialize_seconds"], heap


def measure(count, scratch):
    """Returns heap-graph's time and its peak memory."""
    _, heap = serialize_seconds(count, scratch, True)
    graph = [harness.tool("heap-graph"), heap.rdump]
    report = [harness.tool("heap-report"), heap.rmem]
    runs = [(serialize_seconds(count, scratch, False)[0], timed(graph + ["-o", heap.rmem]).wall, timed(report).wall)
            for _ in range(RUNS)]
    serialize, graphing, reporting = map(min, zip(*runs))
    size = heap.rdump.stat().st_size
    peak = peak_bytes(graph)

    figure(f"{count}: the dump", size / 1e6, "MB")
    figure(f"{count}: the graph", heap.rmem.stat().st_size / 1e6, "MB")
    figure(f"{count}: serialize()", serialize * 1e3, "ms")
    figure(f"{count}: heap-graph / serialize()", graphing / serialize, "x", at_most=3)
    figure(f"{count}: heap-report / serialize()", reporting / serialize, "x", at_most=1)
    figure(f"{count}: heap-graph's peak memory / the dump", peak / size, "x", at_most=3)
    figure(f"{count}: heap-report's peak memory / the dump", peak_bytes(report) / size, "x", at_most=3)
    return graphing, peak


def bench_analysis(scratch):
    """heap.php's objects, from file to file; each time is the best of five"""
    small, large = measure(100000, scratch), measure(1000000, scratch)
    figure("ten times the objects: heap-graph's time", large[0] / small[0], "x", at_most=15)
    figure("ten times the objects: heap-graph's peak memory", large[1] / small[1], "x", at_most=11)
