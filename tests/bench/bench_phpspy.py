"""Whether --phpspy prints the same bytes as phpspy, which PHPSPY names."""

import os
import re
import subprocess
import unittest

import harness
import measure
import sampling

PHPSPY = os.environ.get("PHPSPY")
# phpspy cuts names and paths at 255 bytes.
CUT_SHAPES = {"path_long", "long_name"}
FLAGS = [[], ["-1"], ["-n", 2], ["-d", "p"], ["-d", "pt"], ["-1", "-dpt"], ["-f", "^0 time_"], ["-F", "nothing"],
         ["-m"], ["-r", "qcup"], ["-r", "p", "-1"], ["-g", "server.argc"], ["-g", "server.SCRIPT_NAME", "-dp"]]


def first_samples(program, pid, flags):
    """Empty if it cannot read that stack."""
    text = harness.run([*program, "-p", pid, "-l", 2, "-i", 300, "-H", 500, "-b", 1 << 20, *flags]).stdout
    # From PHP 8.4 a closure's name can hold spaces, which phpspy leaves and we escape.
    text = re.sub(rb"\{closure:.*?\}", lambda name: name.group().replace(b" ", b"?"), text)
    return re.sub(rb"trace_ts = \d+\.\d{6}", b"trace_ts = TIME", text)


def compare_shape(php, shape, report):
    """Yields "same", "unread" or a description of the difference, for each set of flags."""
    script = harness.workload("shapes.php")
    with sampling.running(php + [script, shape, report, 600], stdout=subprocess.DEVNULL) as target:
        harness.wait_for(lambda: report.exists() and sampling.state(target.pid) == "S", shape)
        for flags in FLAGS + [["-e", f"whole@{script}:28-48"]] if shape == "method" else FLAGS[:1]:
            theirs = first_samples([PHPSPY], target.pid, flags)
            ours = first_samples([harness.tool("php-stackwalk"), "--phpspy"], target.pid, flags)
            yield "unread" if not theirs else "same" if ours == theirs else f"{shape} {flags}:\n{theirs}\n{ours}"


def bench_same_bytes(scratch):
    """every parked shape, and the flags that add lines"""
    if not PHPSPY:
        raise unittest.SkipTest("PHPSPY does not name phpspy")
    for version in harness.PHP_VERSIONS:
        php = harness.php(version)
        shapes = harness.run(php + [harness.workload("shapes.php"), "--list"]).stdout.decode().split()
        results = [result for shape in shapes if shape not in CUT_SHAPES
                   for result in compare_shape(php, shape, scratch / f"{version}-{shape}.json")]
        different = [result for result in results if result not in ("same", "unread")]
        print(f"  PHP {version}: {results.count('same')} the same, {len(different)} different, "
              f"{results.count('unread')} that phpspy cannot read", *different, sep="\n", flush=True)
        if different:
            measure.missed_goals.append(f"the same bytes as phpspy on PHP {version}")
