"""Attaching, memory, C frames and high rates. PHPSPY may name phpspy. bench_cost.py has the cost of a sample."""

import contextlib
import os
import struct
import subprocess
import time
from functools import partial

import harness
import kernel_bpf
import sampling
from measure import figure, medians, timed

PHPSPY = os.environ.get("PHPSPY")
ENGINES = ["bpf", "preempt"]
PEERS = ["phpspy"] if PHPSPY else []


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


def sampler(name, pid, rate, count=None):
    """The command for one of our engines, or for "phpspy", which drops any sample larger than its buffer."""
    program = [PHPSPY, "-b", 1 << 20] if name == "phpspy" else [harness.tool("php-stackwalk"), f"--engine={name}"]
    return [*program, "-p", pid, "-H", rate, *(["-l", count] if count else [])]


def cost_per_sample(command_for, count=400):
    """In µs of CPU. A run of one sample is subtracted, to leave start-up out."""
    return (timed(command_for(count + 1)).cpu - timed(command_for(1)).cpu) / count * 1e6


def bench_floor(scratch):
    """preempt's CPU for one sample at 1 kHz, against a timer and one read of the VM stack"""
    floor = harness.build() / "tests" / "bench" / "floor"
    for depth in 10, 200:
        with target("depth.php", depth, 600) as php:
            stack = used_stack(php.pid)
            cost = medians({"preempt": partial(cost_per_sample, partial(sampler, "preempt", php.pid, 1000)),
                            "floor": partial(cost_per_sample, lambda count: [floor, php.pid, *stack, 1000, count])})
        for name, value in cost.items():
            figure(f"depth {depth}: {name}", value, "µs")
        figure(f"depth {depth}: preempt / floor", cost["preempt"] / cost["floor"], "x", at_most=2)


def bench_native(scratch):
    """our CPU for one sample at 1 kHz of usort calling back into PHP, with C frames and without"""
    with target("callbacks.php", "keep_sorting") as php:
        def measure(engine, *options):
            return cost_per_sample(lambda count: [*sampler(engine, php.pid, 1000, count), *options])

        cost = medians({name: partial(measure, *name.split())
                        for name in ("bpf", "bpf --native", "pause", "pause --native")}, 11)
    for name, value in cost.items():
        figure(name, value, "µs")
    figure("pause --native / pause", cost["pause --native"] / cost["pause"], "x", at_most=2)


def bench_high_rate(scratch):
    """10 kHz at depth 200 for 5 s, through a pipe into rbt-encode"""
    for engine in ENGINES:
        with target("depth.php", 200, 600) as php:
            with subprocess.Popen([harness.tool("rbt-encode"), "-o", scratch / f"{engine}.rbt"],
                                  stdin=subprocess.PIPE) as encode:
                run = timed([*sampler(engine, php.pid, 10000), "-i", 5000], stdout=encode.stdin)
        counts = sampling.closing_line(run.stderr)[1]
        figure(f"{engine}: samples taken, of those wanted", 100 * counts["taken"] / counts["wanted"], "%", at_least=97)


def first_sample_ms(command):
    started = time.perf_counter()
    with sampling.running(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout.read(2) == b"0 ", command
        return (time.perf_counter() - started) * 1e3


def after_a_rest(measure, command):
    """The kernel makes a tracepoint that has just lost its last user wait some 40 ms for a new one."""
    time.sleep(0.2)
    return measure(command)


def bench_attach(scratch):
    """starting, finding PHP and taking one sample at 99 Hz; the CPU includes child processes"""
    with target("depth.php", 10, 600) as php:
        commands = {name: sampler(name, php.pid, 99, 1) for name in ENGINES + PEERS}
        first = medians({name: partial(after_a_rest, first_sample_ms, command) for name, command in commands.items()})
        cpu = medians({name: lambda c=command: timed(c).cpu * 1e3 for name, command in commands.items()})
    for name in commands:
        figure(f"{name}: until the sample is printed", first[name], "ms", at_most=50 if name in ENGINES else None)
        figure(f"{name}: CPU", cpu[name], "ms")
    if PHPSPY:
        figure("phpspy / preempt, CPU", cpu["phpspy"] / cpu["preempt"], "x", at_least=10)


def peak_memory_mb(pid):
    """Its peak resident size, with its BPF programs and maps."""
    return (sampling.peak_resident_kb(pid) + kernel_bpf.unmapped_kb(pid)) / 1024


def bench_memory(scratch):
    """peak resident size over 5 s, with the programs and maps in the kernel"""
    for engine, goal in ("bpf", 16), ("preempt", 8):
        for name, rate, *workload in (("depth 200 at 10 kHz", 10000, "depth.php", 200, 600),
                                      ("Twig, ever new classes, at 1 kHz", 1000, "twig.php", 600)):
            with target(*workload) as php:
                with sampling.running([*sampler(engine, php.pid, rate), "-q"], stdout=subprocess.DEVNULL) as ours:
                    time.sleep(5)
                    figure(f"{engine}: {name}", peak_memory_mb(ours.pid), "MB", at_most=goal)
