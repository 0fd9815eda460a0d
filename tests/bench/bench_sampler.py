"""What sampling costs, against phpspy (when PHPSPY names it) and against the floor."""

import contextlib
import json
import os
import statistics
import struct
import subprocess
import time

import harness
import sampling
from measure import figure, timed

PHPSPY = os.environ.get("PHPSPY")


@contextlib.contextmanager
def target(script, *arguments):
    command = [harness.need("php"), "-dmemory_limit=-1", harness.workload(script), *arguments]
    with sampling.running(command, stdout=subprocess.PIPE) as php:
        timed([harness.tool("php-stackwalk"), "-p", php.pid, "-l", 3])
        yield php


def used_stack(pid):
    """The address and size of the part of the VM stack that is in use."""
    globals_at = int(harness.run([harness.tool("php-eg-addr"), "-p", pid]).stdout, 16)
    version = harness.run([harness.need("php"), "-r", "echo PHP_MAJOR_VERSION, PHP_MINOR_VERSION;"]).stdout
    table = (harness.ROOT / f"libcommon/zend/layout/tables/php{version.decode()}.inc").read_text()
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        def read(field):
            offset = int(table.split(f".{field} = ")[1].split(",")[0])
            return struct.unpack("Q", os.pread(memory.fileno(), 8, globals_at + offset))[0]
        return read("eg_vm_stack"), read("eg_vm_stack_top") - read("eg_vm_stack")


def sampler(program, pid, rate, count):
    # phpspy drops any sample larger than its buffer.
    buffer = ["-b", 1 << 20] if program == PHPSPY else []
    return [program, "-p", pid, "-H", rate, "-l", count, *buffer]


def cost_per_sample(command_for, count=400):
    """In µs of CPU. A run of one sample is subtracted, to leave start-up out."""
    return (timed(command_for(count + 1)).cpu - timed(command_for(1)).cpu) / count * 1e6


def medians(measures, turns=15):
    """Takes the measures in turn, so that a change in the machine's mood hits all alike."""
    rounds = [{name: measure() for name, measure in measures.items()} for _ in range(turns)]
    return {name: statistics.median(each[name] for each in rounds) for name in measures}


def bench_cpu_per_sample(scratch):
    """CPU for one sample at 1 kHz, all threads, user and system, text written to /dev/null"""
    floor = harness.build() / "tests" / "bench" / "floor"
    for depth, goal in ((10, 5), (50, 15), (200, 40)):
        with target("depth.php", depth, 600) as php:
            stack = used_stack(php.pid)
            commands = {
                "ours": lambda count: sampler(harness.tool("php-stackwalk"), php.pid, 1000, count),
                "floor": lambda count: [floor, php.pid, *stack, 1000, count],
            }
            if PHPSPY:
                commands["phpspy"] = lambda count: sampler(PHPSPY, php.pid, 1000, count)
            cost = medians({name: lambda c=command: cost_per_sample(c) for name, command in commands.items()})
        for name, value in cost.items():
            figure(f"depth {depth}: {name}", value, "µs")
        figure(f"depth {depth}: ours / floor", cost["ours"] / cost["floor"], "x", at_most=2)
        if PHPSPY:
            figure(f"depth {depth}: phpspy / ours", cost["phpspy"] / cost["ours"], "x", at_least=goal)


def bench_cpu_on_twig(scratch):
    """the same on Twig, whose stack changes at every sample and whose code is ever new"""
    programs = {"ours": harness.tool("php-stackwalk"), **({"phpspy": PHPSPY} if PHPSPY else {})}

    def measure(program):
        with target("twig.php", 600) as php:
            return cost_per_sample(lambda count: sampler(program, php.pid, 1000, count), 1000)

    for name, value in medians({name: lambda p=p: measure(p) for name, p in programs.items()}, 5).items():
        figure(name, value, "µs")


def bench_native(scratch):
    """CPU for one sample at 1 kHz of usort calling back into PHP, with C frames and without"""
    with target("callbacks.php", "keep_sorting") as php:
        def measure(*options):
            return cost_per_sample(lambda n: sampler(harness.tool("php-stackwalk"), php.pid, 1000, n) + list(options))

        cost = medians({"default": measure, "-S": lambda: measure("-S"), "--native": lambda: measure("--native")})
    for name, value in cost.items():
        figure(name, value, "µs")
    figure("--native / default", cost["--native"] / cost["default"], "x")
    figure("--native / -S", cost["--native"] / cost["-S"], "x", at_most=2)


def bench_high_rate(scratch):
    """10 kHz at depth 200 for 5 s, through a pipe into rbt-encode"""
    with target("depth.php", 200, 600) as php:
        with subprocess.Popen([harness.tool("rbt-encode"), "-o", scratch / "t.rbt"],
                              stdin=subprocess.PIPE) as encode:
            run = timed([harness.tool("php-stackwalk"), "-p", php.pid, "-H", 10000, "-i", 5000],
                        stdout=encode.stdin)
    counts = sampling.closing_line(run.stderr)[1]
    figure("samples taken, of those wanted", 100 * counts["taken"] / counts["wanted"], "%", at_least=97)


def bench_attach(scratch):
    """CPU to start, find PHP and take one sample, child processes included"""
    programs = {"ours": harness.tool("php-stackwalk"), **({"phpspy": PHPSPY} if PHPSPY else {})}
    with target("depth.php", 10, 600) as php:
        cost = medians({name: lambda p=program: timed(sampler(p, php.pid, 99, 1)).cpu * 1e3
                        for name, program in programs.items()})
    for name, value in cost.items():
        figure(name, value, "ms")
    if PHPSPY:
        figure("phpspy / ours", cost["phpspy"] / cost["ours"], "x", at_least=10)


def bench_memory(scratch):
    """peak resident size over 10 s"""
    for name, rate, script, *arguments in (("depth 200 at 10 kHz", 10000, "depth.php", 200, 600),
                                           ("Twig, ever new classes, at 1 kHz", 1000, "twig.php", 11)):
        command = [harness.tool("php-stackwalk"), "-q", "-H", rate, "-p"]
        with target(script, *arguments) as php:
            with sampling.running(command + [php.pid], stdout=subprocess.DEVNULL) as ours:
                time.sleep(10)
                figure(name, sampling.peak_resident_kb(ours.pid) / 1024, "MB", at_most=8)


def stalled_percent(options):
    command = [harness.need("php"), harness.workload("stall.php"), 50, 0.5]
    if options is not None:
        command = [harness.tool("php-stackwalk"), "-q", "-o", "/dev/null", "-O", "-", *options, "--"] + command
    report = json.loads(harness.run(command).stdout)
    return report["gap_us"] / report["seconds"] / 1e4


def bench_stall(scratch):
    """time that stall.php loses at 99 Hz and depth 50, less what it loses unprofiled just before"""
    for engine, goal in (("preempt", 0.5), ("pause", None)):
        # Many short pairs, because the machine's own gaps are larger than ours, and drift.
        pairs = [(stalled_percent(None), stalled_percent(["--engine", engine])) for _ in range(50)]
        figure(f"{engine}: unprofiled", statistics.median(alone for alone, _ in pairs), "%")
        figure(f"{engine}: more when profiled", statistics.median(ours - alone for alone, ours in pairs), "%",
               at_most=goal)
