"""What php-probe --allocs costs the process that it watches, and whether its figures are right."""

import os
import re
import signal
import statistics
import subprocess
import unittest
from pathlib import Path

import harness
import measure
import probing
import sampling

ALLOCATIONS = 60000
ROUNDS = 3

# For each line of input, prints the CPU nanoseconds of one round of work. The kernel runs a probe in
# the thread that hit it, so this includes the tracer's part.
LOOP = """
function cpu() { $u = getrusage(); return ($u['ru_utime.tv_sec'] + $u['ru_stime.tv_sec']) * 1e9
    + ($u['ru_utime.tv_usec'] + $u['ru_stime.tv_usec']) * 1e3; }
work(1); echo "ready\\n";
while ($rounds = (int) fgets(STDIN)) { $start = cpu(); work($rounds); echo (cpu() - $start) / $rounds, "\\n"; }
"""

# A round is one string, which _emalloc() allocates, DEPTH frames deep.
STRINGS = """<?php function work($rounds, $depth = DEPTH - 2) {
    if ($depth) return work($rounds, $depth - 1);
    for ($a = str_repeat('a', 20), $i = 0; $i < $rounds; $i++) $s = $a . $a;
}""" + LOOP

# A round compiles a new template, and renders it.
TWIG = """<?php require '/usr/share/php/Twig/autoload.php';
function work($rounds) {
    static $number = 0;
    for ($i = 0; $i < 20; $i++) $items[] = ['name' => "item <$i>", 'price' => $i * 1.5];
    $twig = new Twig\\Environment(new Twig\\Loader\\ArrayLoader());
    while ($rounds--) $twig->createTemplate('<h1>' . $number++ . ' {{ title }}</h1>{% for item in items %}'
        . '{% if item.price > 3 and not loop.last %}<li>{{ item.name }}: {{ item.price|round(1) }}</li>'
        . '{% else %}-{% endif %}{% endfor %}')->render(['title' => 'Shop', 'items' => $items]);
}""" + LOOP

BLAME = """<?php
function big() { return strlen(str_repeat('x', 200000)); }
function small() { static $k = []; $k[] = str_repeat('y', 1000); }
$before = memory_get_usage();
for ($i = 0; $i < 100000; $i++) { big(); small(); }
echo memory_get_usage() - $before;
"""


def need_probe():
    tool = harness.tool("php-probe")
    if os.geteuid() != 0 or not Path(tool).exists():
        raise unittest.SkipTest("it needs root and php-probe")
    return tool


def watching(*options):
    return lambda pid: [need_probe(), *options, "--duration=5m", "-p", pid]


def cost(script, rounds, tracer=None):
    """Nanoseconds a round, and the number that the tracer's messages give for the hits of its probes."""
    with subprocess.Popen([*harness.php(extensions=["mbstring"]), script], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, bufsize=0) as php:
        php.stdout.readline()
        process = tracer and subprocess.Popen(tracer(str(php.pid)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE,
                                              bufsize=0)
        try:
            if process and b"tracing" not in (line := process.stderr.readline()):
                raise RuntimeError(line.decode())
            for count in (rounds // 4, rounds):
                php.stdin.write(b"%d\n" % count)
                nanoseconds = float(php.stdout.readline())
        finally:
            if process:
                process.send_signal(signal.SIGINT)
                messages = process.communicate(timeout=harness.TIMEOUT)[1]
        if process and b"lost " in messages:
            raise RuntimeError(messages.decode())
        return nanoseconds, process and int(re.search(rb"([\d,]+) block", messages)[1].replace(b",", b""))


def places(php):
    """The offsets in the file of _emalloc(), and of its first instruction that the kernel can emulate."""
    listing = harness.run([harness.need("objdump"), "-dF", "--disassemble=_emalloc", php]).stdout.decode()
    start, offset, branch = (int(number, 16) for number in re.search(
        r"(?ms)^(\w+) <_emalloc[^\n]*Offset: (\w+).*?^ *(\w+):[^\n]*\t(?:j|push|call)", listing).groups())
    return offset, offset + branch - start


def bench_cost_per_allocation(scratch):
    """CPU time of the target for each allocation of a small string; medians of interleaved rounds"""
    need_probe()
    start, branch = places(harness.php()[0])

    def counting(offset):
        return lambda pid: [harness.build() / "tests/bench/bare-uprobe", pid, str(offset)]

    for depth in (2, 10, 50):
        (scratch / f"{depth}.php").write_text(STRINGS.replace("DEPTH", str(depth)))
    bare, nearest = "a bare counting uprobe on _emalloc", "the same at its first branch"
    ways = {
        "untraced": (10, None), bare: (10, counting(start)), nearest: (10, counting(branch)),
        **{f"--allocs, {depth} frames": (depth, watching("--allocs")) for depth in (2, 10, 50)},
        "--allocs=live, 10 frames": (10, watching("--allocs=live")),
    }
    rounds = [{name: cost(scratch / f"{depth}.php", ALLOCATIONS, tracer) for name, (depth, tracer) in ways.items()}
              for _ in range(ROUNDS)]
    for name in ways:
        if name != "untraced" and "live" not in name and any((costs[name][1] or 0) < ALLOCATIONS for costs in rounds):
            raise RuntimeError(f"{name} did not see the allocations")
        measure.figure(name, statistics.median(costs[name][0] for costs in rounds) / 1000, "us")
    for name, other, goal in (("--allocs, 10 frames", bare, 1.5), ("--allocs, 50 frames", bare, 1.5),
                              ("--allocs, 10 frames", nearest, None)):
        measure.figure(f"{name} against {other}",
                       statistics.median(costs[name][0] / costs[other][0] for costs in rounds), "x", at_most=goal)


def bench_allocs_on_twig(scratch):
    """CPU time of the target to compile and render a template; medians of interleaved rounds"""
    sampling.need_twig()
    script, templates = scratch / "twig.php", 60
    script.write_text(TWIG)
    ways = {"untraced": None, **{" ".join(options): watching(*options) for options in
                                 (["--allocs"], ["--allocs=live"], ["--allocs=live", "--malloc"])}}
    rounds = [{name: cost(script, templates, tracer) for name, tracer in ways.items()} for _ in range(ROUNDS)]
    measure.figure("untraced", statistics.median(costs["untraced"][0] for costs in rounds) / 1e6, "ms")
    measure.figure("allocations for each", rounds[0]["--allocs"][1] / (templates + templates // 4))
    for name in list(ways)[1:]:
        measure.figure(name, statistics.median(costs[name][0] / costs["untraced"][0] for costs in rounds), "x")


def bench_blame_for_memory(scratch):
    """how far the bytes of a function that keeps nothing, and of one that keeps all, are from the truth"""
    script = scratch / "blame.php"
    script.write_text(BLAME)
    for option, function in (("--allocs", "big"), ("--allocs=live", "small")):
        result = harness.run([need_probe(), "-q", option, "--", *harness.php(), "-dmemory_limit=-1", script])
        truth = int(result.stderr) if function == "small" else 100000 * 200000
        measure.figure(f"{option}: {function}()", 100 * abs(probing.bytes_under(result.stdout)[function] / truth - 1),
                       "%", at_most=10)
