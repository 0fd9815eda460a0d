"""Measures how far samples are from what PHP and the kernel measured. For tests and benchmarks."""

import contextlib
import json
import secrets
import unittest
from collections import Counter, namedtuple
from pathlib import Path

import harness
import sampling

# `points` is how far a phase's share of the samples may be from the truth.
Way = namedtuple("Way", "name engine setting points")

WAYS = [
    *(Way(engine, engine, lambda: contextlib.nullcontext(sampling.Setting()), 1.5) for engine in sampling.BPF),
    Way("preempt", "preempt", lambda: contextlib.nullcontext(sampling.Setting()), 3),
    Way("no privilege, no short slice", "auto", lambda: sampling.unprivileged(short_slice=False), 3),
]

# Those that can be put under a quota, which takes root.
PRIVILEGED_WAYS = [way for way in WAYS if way.engine != "auto"]

# These promise a true state, but no true split.
OTHER_WAYS = [WAYS[-2]._replace(name=engine, engine=engine) for engine in ("remote", "pause")]


def profile(way, script, arguments, options, workers=0, inside=()):
    """Samples a lone PHP, or a pool of so many workers. The output is a list, with an item for each."""
    with way.setting() as setting:
        command = setting.php[len(setting.as_user):] + [setting.workloads / script] + arguments
        if workers:
            command = ["sh", "-c", '"$@" & ' * workers + "wait", "sh"] + command
        follow = ["--follow"] if workers else []
        result = harness.run(
            setting.sampler + ["--engine", way.engine] + follow + options + ["--"] + list(inside) + command)
    assert result.returncode == 0, result.stderr
    printed = [json.loads(line) for line in result.stderr.decode().splitlines() if line.startswith("{")]
    assert len(printed) == max(workers, 1), result.stderr
    return sampling.Profile(sampling.parse(result.stdout), sampling.closing_line(result.stderr)[1], printed)


def split_error(run):
    """In points, how far the worst phase is from the mean of what the workers measured."""
    splits = [printed["split"] for printed in run.output]
    mean = {phase: sum(split[phase] for split in splits) / len(splits) for phase in splits[0]}
    return sampling.split_error(run._replace(output={"split": mean}))


def cpu_error(run, rate):
    """In percent, how far the samples are from adding up to getrusage()."""
    return abs(len(run.samples) / rate / sum(printed["cpu_seconds"] for printed in run.output) - 1) * 100


def state_shares(samples):
    states = Counter(sample.comments.get("state") for sample in samples)
    return Counter({state: 100 * count / len(samples) for state, count in states.items()})


def running_error(run):
    """In points, how far the share of running samples is from the share of the time that was CPU time."""
    used, passed = (sum(printed[key] for printed in run.output) for key in ("cpu_seconds", "seconds"))
    return abs(state_shares(run.samples)["running"] - 100 * used / passed)


@contextlib.contextmanager
def short_lived_processes():
    with contextlib.ExitStack() as stack:
        for _ in sampling.CPUS:
            stack.enter_context(sampling.running(["sh", "-c", "while :; do /bin/true; done"]))
        yield


@contextlib.contextmanager
def cpu_quota(percent):
    """The start of a command line that runs under that quota."""
    first, second = Path("/sys/fs/cgroup/cpu"), Path("/sys/fs/cgroup")
    is_first = (first / "cpu.cfs_quota_us").exists()
    group = (first if is_first else second) / f"pipespy-{secrets.token_hex(8)}"
    with contextlib.ExitStack() as stack:
        try:
            group.mkdir()
            stack.callback(group.rmdir)
            with (group / ("cpu.cfs_quota_us" if is_first else "cpu.max")).open("r+") as setting:
                setting.write(str(percent * 1000))
        except OSError as error:
            raise unittest.SkipTest(f"no cgroup with a CPU quota can be made: {error}")
        yield ["sh", "-c", 'echo $$ >"$0" && exec "$@"', group / "cgroup.procs"]
