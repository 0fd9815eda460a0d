"""The converters against md5sum, on the hour that bench_traces.py makes."""

import harness
from bench_traces import best, write_hour
from measure import figure, timed

CONVERTERS = [["rbt-to-pprof"], ["rbt-to-speedscope", "--aggregate"], ["rbt-to-callgrind"], ["rbt-to-folded"],
              ["rbt-to-flamegraph"]]
HOURS = 8


def peak_mb(command):
    return int(timed([harness.need("time"), "-f", "%M", *command]).stderr.split()[-1]) / 1000


def bench_converters(scratch):
    """an hour with times and pids; for memory, the same stacks eight times over"""
    text, hour, hours = scratch / "hour.txt", scratch / "hour.rbt", scratch / "hours.rbt"
    write_hour(text, with_fields=True)
    md5sum = best(2, [harness.need("md5sum"), text])
    timed([harness.tool("rbt-encode"), "-o", hour, text])
    hours.write_bytes(hour.read_bytes() * HOURS)

    figure("md5sum over the text", md5sum * 1e3, "ms")
    for name, *options in CONVERTERS:
        command = [harness.tool(name), *options]
        wall = best(5, [*command, hour])
        peak = peak_mb([*command, hour])
        figure(" ".join([name, *options]), wall * 1e3, "ms")
        figure(f"md5sum's time over {name}'s", md5sum / wall, "times", at_least=5)
        figure(f"peak memory of {name}", peak, "MB")
        figure(f"peak memory of {name}, {HOURS} hours over one", peak_mb([*command, hours]) / peak, "times",
               at_most=1.5)
