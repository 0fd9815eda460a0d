"""How true the samples are, for each kind of user and machine."""

import contextlib
import os

import accuracy
import sampling
from measure import figure

SECONDS = 15
SHORT_SECONDS = 8


def each_user():
    if os.geteuid() == 0:
        yield "real time", sampling.Setting()
    for name, short_slice in (("unprivileged", True), ("unprivileged, no short slice", False)):
        with sampling.unprivileged(short_slice) as setting:
            yield name, setting


def each_load():
    for name, load in (("idle", contextlib.nullcontext), ("busy", sampling.every_core_busy)):
        with load():
            yield name


def bench_chains(scratch):
    """chains.php at 1 kHz: stacks that never existed, and samples lost"""
    for engine in sampling.BPF:
        report_chains(f"engine {engine}", None, engine)
    for name, setting in each_user():
        report_chains(name, setting, "preempt")
    for engine in ("pause", "remote"):
        report_chains(f"engine {engine}", sampling.on_separate_cpus(), engine)


def report_chains(name, setting, engine):
    run = sampling.profile("chains.php", [SECONDS], ["-H", 1000, "--engine", engine], setting)
    impossible = sampling.impossible_share([sampling.names(sample) for sample in run.samples])
    figure(f"{name}: impossible", 100 * impossible, "%", at_most=0.1)
    figure(f"{name}: lost", 100 * run.counts["lost"] / run.counts["wanted"], "%", at_most=0.1)


def each_case():
    for load in each_load():
        for way in accuracy.WAYS:
            for workers in 0, 2:
                yield f"{load}, {way.name}, {'pool' if workers else 'lone'}", way, workers


def report_splits(script):
    for name, way, workers in each_case():
        run = accuracy.profile(way, script, [SHORT_SECONDS], ["-H", 1000], workers)
        figure(f"{name}: worst phase", accuracy.split_error(run), "points", at_most=way.points)
        figure(f"{name}: unguarded", 100 * run.counts["unguarded"] / run.counts["taken"], "%")


def bench_split(scratch):
    """split.php at 1 kHz: distance from the split that PHP measured"""
    report_splits("split.php")


def bench_naps(scratch):
    """naps.php at 1 kHz, which waits a thousand times a second: the same"""
    report_splits("naps.php")


def bench_waits(scratch):
    """waits.php at 1 kHz, with waits of three lengths and short work after each: the same"""
    report_splits("waits.php")


def bench_periodic(scratch):
    """Loops that keep step with the rate: distance from their split, in standard deviations of chance"""
    for way in accuracy.WAYS:
        for name, rate, arguments in (("3 ms in 10", 100, [10, 3]), ("always busy", 100, [10, 3, "spin"]),
                                      ("always busy, 1 kHz", 1000, [4, 1, "spin"]), ("4 ms in 100", 100, [100, 4])):
            run = accuracy.profile(way, "periodic.php", [SHORT_SECONDS] + arguments, ["-H", rate])
            share = run.output[0]["split"]["phase_work"]
            deviation = 100 * (share * (1 - share) / len(run.samples)) ** 0.5
            figure(f"{way.name}: {name}", accuracy.split_error(run) / deviation, "deviations", at_most=4)


def bench_cpu_time(scratch):
    """cpu-time.php: distance from getrusage() of --clock=cpu at 99 Hz, and of running samples at 500 Hz"""
    def report(name, way, nap_us, inside=()):
        for workers in 0, 2:
            label = f"{name}, {way.name}, {'pool' if workers else 'lone'}"
            arguments = [SHORT_SECONDS, nap_us]
            run = accuracy.profile(way, "cpu-time.php", arguments, ["--clock=cpu"], workers, inside)
            figure(f"{label}: CPU clock", accuracy.cpu_error(run, 99), "%", at_most=3)
            run = accuracy.profile(way, "cpu-time.php", arguments, ["-H", 500], workers, inside)
            figure(f"{label}: running", accuracy.running_error(run), "points", at_most=3)

    for way in accuracy.WAYS:
        with accuracy.short_lived_processes():
            report("short-lived processes", way, 300)
    for way in accuracy.PRIVILEGED_WAYS if os.geteuid() == 0 else []:
        with sampling.every_core_busy(), accuracy.cpu_quota(25) as inside:
            report("25% quota", way, 0, inside)


def bench_self_time(scratch):
    """Twig: self time that an engine puts elsewhere than `pause` does"""
    for engine, (distance, noise) in sampling.self_time_against_pause(turns=40).items():
        figure(f"{engine}: misplaced", distance, "%")
        figure(f"{engine}: sampling noise", noise, "%")
