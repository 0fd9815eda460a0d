"""rbt-report on a pool of 32 busy workers, with stacks 40 deep and requests of 20 to 180 ms.

An hour's text would be 50 GB, so md5sum is timed on that of 20 seconds, in the page cache, and scaled.
"""

import json
import os
import subprocess

import harness
from measure import figure, timed

HOUR = 3600
SLICE = 20


def pool(seconds, *options):
    return [str(harness.build() / "tests/bench/busy-pool"), str(seconds), *options]


def write(path, command):
    with open(path, "wb") as file:
        timed(command, stdout=file)
    return path


def bench_hour(scratch):
    """an hour of 32 workers, against md5sum"""
    hour = write(scratch / "hour.rbt", pool(HOUR))
    text = write(scratch / "slice.txt", [harness.tool("rbt-decode"), write(scratch / "slice.rbt", pool(SLICE))])
    md5sum = min(timed([harness.need("md5sum"), text]).wall for _ in range(3)) * HOUR / SLICE
    command = [harness.tool("rbt-report"), "--json", "-o", scratch / "report.json", hour]
    report = min(timed(command).wall for _ in range(3))
    result = json.loads((scratch / "report.json").read_text())
    if round(result["time"]["total_us"] / 1e6) != 32 * HOUR:
        raise RuntimeError("rbt-report did not count every sample")
    figure("requests", sum(route["count"] for route in result["routes"]) / 1e6, "million")
    figure("size of the text", text.stat().st_size * HOUR / SLICE / 1e9, "GB")
    figure("md5sum over the text", md5sum, "s")
    figure("rbt-report", report, "s")
    figure("md5sum's time over rbt-report's", md5sum / report, "times", at_least=50)


def peak_mb(source):
    with subprocess.Popen(source, stdout=subprocess.PIPE) as writer:
        report = subprocess.Popen([harness.tool("rbt-report")], stdin=writer.stdout, stdout=subprocess.DEVNULL)
        _, report.returncode, usage = os.wait4(report.pid, 0)
    if report.returncode != 0:
        raise RuntimeError("rbt-report failed")
    return usage.ru_maxrss / 1e3


def bench_memory(scratch):
    """peak memory, also when paths and queries never repeat"""
    for name, options in ("", []), (", all new", ["endless"]):
        short, long = (peak_mb(pool(seconds, *options)) for seconds in (HOUR // 2, 2 * HOUR))
        figure(f"half an hour{name}", short, "MB")
        figure(f"two hours{name}", long, "MB", at_most=500)
        figure(f"the second over the first{name}", long / short, "times", at_most=1.1)
