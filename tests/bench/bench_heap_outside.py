"""What heap-graph charges to documents and images, against what dropping them gives back to malloc."""

import json
import os
import subprocess

import harness
import heaps
from measure import figure, timed


def measure(scratch, kind, count, name):
    command = harness.php(extensions=["ffi", "dom", "gd"]) + [harness.workload("outside.php"), f"{kind}={count}"]
    with subprocess.Popen([str(word) for word in command], env={**os.environ, "PARAGRAPHS": "1000"},
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as php:
        used = json.loads(php.stdout.readline())["used"]
        dump, graph = scratch / "outside.rdump", scratch / "outside.rmem"
        heaps.checked([harness.tool("heap-dump"), "-p", php.pid, "-o", dump])
        freed = used - json.loads(php.communicate(b"$kept = null;\n")[0])["used"]
    seconds = timed([harness.tool("heap-graph"), dump, "-o", graph]).wall
    charged = {row["class"]: row["outside_bytes"] for row in heaps.report(graph)["classes"]}[name]
    figure(f"{count} {name}: freed", freed / 1e6, "MB")
    figure(f"{count} {name}: charged / freed", charged / freed, "x", at_least=0.85, at_most=1.15)
    figure(f"{count} {name}: heap-graph", seconds * 1e3, "ms")


def bench_charges(scratch):
    """documents of 1,000 paragraphs, and images of 500 x 400"""
    measure(scratch, "dom", 600, "DOMDocument")
    measure(scratch, "gd", 40, "GdImage")
