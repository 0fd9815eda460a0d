"""What a dump costs a busy process."""

import subprocess

import harness
import measure
import rdump

ROUNDS = 7


def longest_gap(php):
    php.stdin.write(b"\n")
    php.stdin.flush()
    return float(php.stdout.readline())


def measure_pause(php, count, path):
    dump = [harness.tool("heap-dump"), "-p", php.pid, "-o"]
    whole = measure.timed(dump + [path]).wall
    regions = [(start, len(data)) for start, data in rdump.parse(path.read_bytes()).regions]
    path.unlink()
    listing = "".join(f"{start} {size}\n" for start, size in regions)

    pauses, copies = [], []
    for _ in range(ROUNDS):
        longest_gap(php)
        if "paused for" not in measure.timed(dump + ["/dev/null"]).stderr:
            raise RuntimeError("the target was not paused")
        pauses.append(longest_gap(php))
        copies.append(float(harness.run([harness.build() / "tests/bench/bare-copy", php.pid], listing).stdout))

    name = f"{count:,} objects"
    measure.figure(f"{name}: size of the dump", sum(size for _, size in regions) / 1e6, "MB")
    measure.figure(f"{name}: heap-dump to a file, start to end", whole * 1e3, "ms")
    measure.figure(f"{name}: bare copy on one thread", min(copies) * 1e3, "ms")
    measure.figure(f"{name}: pause that the target sees", min(pauses) * 1e3, "ms")
    measure.figure(f"{name}: pause / bare copy", min(pauses) / min(copies), "x", at_most=1.3)


def bench_pause(scratch):
    """the longest gap in a busy target's own clock during a dump; the best of several"""
    for count in (1_000_000, 100_000):
        php = subprocess.Popen(harness.php() + ["-dmemory_limit=-1", harness.workload("busy-heap.php"), str(count)],
                               stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        try:
            php.stdout.readline()
            measure_pause(php, count, scratch / "a.rdump")
        finally:
            harness.stop(php)
