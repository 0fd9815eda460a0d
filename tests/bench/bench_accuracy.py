"""How true the samples are, for each kind of user and machine."""

import contextlib
import os

import sampling
from measure import figure

SECONDS = 15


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
    for name, setting in each_user():
        report_chains(name, setting, "preempt")
    for engine in ("pause", "remote"):
        report_chains(f"engine {engine}", sampling.on_separate_cpus(), engine)


def report_chains(name, setting, engine):
    run = sampling.profile("chains.php", [SECONDS], ["-H", 1000, "--engine", engine], setting)
    impossible = sampling.impossible_share([sampling.names(sample) for sample in run.samples])
    figure(f"{name}: impossible", 100 * impossible, "%", at_most=0.1)
    figure(f"{name}: lost", 100 * run.counts["lost"] / run.counts["wanted"], "%", at_most=0.1)


def report_splits(script, goals):
    for load in each_load():
        for user, setting in each_user():
            run = sampling.profile(script, [SECONDS], ["-H", 1000], setting)
            figure(f"{load}, {user}: worst phase", sampling.split_error(run), "points", at_most=goals.get(load))
            for count in ("missed", "late"):
                figure(f"{load}, {user}: {count}", 100 * run.counts[count] / run.counts["wanted"], "%")


def bench_split(scratch):
    """split.php at 1 kHz: distance from the split that PHP measured"""
    report_splits("split.php", {"idle": 1.5, "busy": 3})


def bench_naps(scratch):
    """naps.php at 1 kHz, which waits a thousand times a second: the same"""
    report_splits("naps.php", {})


def bench_self_time(scratch):
    """Twig: self time that an engine puts elsewhere than `pause` does"""
    for engine, (distance, noise) in sampling.self_time_against_pause(turns=40).items():
        figure(f"{engine}: misplaced", distance, "%")
        figure(f"{engine}: sampling noise", noise, "%")
