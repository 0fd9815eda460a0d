"""Runs php-stackwalk on real PHP, and measures how true its samples are. For tests and benchmarks."""

import contextlib
import json
import os
import random
import re
import shutil
import statistics
import subprocess
import tempfile
import unittest
from collections import Counter, namedtuple
from pathlib import Path

import harness

Frame = namedtuple("Frame", "function file line")
Sample = namedtuple("Sample", "frames comments")

NOBODY = 65534
BPF = ["bpf"] if os.geteuid() == 0 else []  # to add to a list of engines; test_engine_bpf says if it is skipped
CPUS = sorted(os.sched_getaffinity(0))


REQUEST_KEYS = ("request", "request_start", "route", "route_source", "call", "call_number")
DEFAULT_KEYS = (*REQUEST_KEYS, "state", "trace_ts", "pid")


def without(keys, text):
    """The text without the comments that have those keys."""
    text = text.decode() if isinstance(text, bytes) else text
    return re.sub(rf"(?m)(?:^|(?<=\t))# (?:{'|'.join(keys)}) = [^\t\n]*[\t\n]", "", text)


def blocks_of(text):
    if isinstance(text, bytes):
        text = text.decode(errors="surrogateescape")
    *blocks, rest = text.split("\n\n")
    assert rest == "", f"the text ends inside a sample: {rest[-200:]!r}"
    return blocks


def records(text, kind):
    """The comments of each record of that kind."""
    return [parse_sample(block).comments for block in blocks_of(text) if block.startswith(f"# record = {kind}\n")]


def parse(text):
    """Strictly: anything but records, and whole samples with depths 0, 1, 2..., is a failure."""
    blocks = [block for block in blocks_of(text) if not block.startswith("# record = ")]
    known = {}
    for block in blocks:
        if block not in known:
            known[block] = parse_sample(block)
    return [known[block] for block in blocks]


def parse_sample(block):
    frames, comments = [], {}
    for line in block.split("\n"):
        if line.startswith("# "):
            key, value = line[2:].split(" = ", 1)
            comments[key] = value
        else:
            depth, function, place = line.split(" ", 2)
            file, number = place.rsplit(":", 1)
            assert int(depth) == len(frames) and not comments, line
            frames.append(Frame(function, file, int(number)))
    return Sample(tuple(frames), comments)


def names(sample):
    return [frame.function for frame in sample.frames]


def in_code(samples):
    """Without those from before a request's first line and after its last."""
    return [sample for sample in samples if sample.frames[-1].function not in ("<startup>", "<shutdown>")]


def closing_line(stderr):
    """The engine and the counts that php-stackwalk ends with."""
    text = stderr.decode() if isinstance(stderr, bytes) else stderr
    engine, rest = re.search(r"engine (\w+): ([^.\n]*)", text).groups()
    counts = Counter({name: int(count) for count, name in re.findall(r"(\d+) (\w+)", rest)})
    assert counts["wanted"] == sum(counts[name] for name in ("taken", "idle", "missed", "lost")), text
    return engine, counts


def state(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


def peak_resident_kb(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()).group(1))


@contextlib.contextmanager
def running(command, **options):
    process = subprocess.Popen([str(word) for word in command], stdin=subprocess.DEVNULL, **options)
    try:
        yield process
    finally:
        harness.stop(process)


@contextlib.contextmanager
def every_core_busy():
    with contextlib.ExitStack() as stack:
        for _ in CPUS:
            stack.enter_context(running(harness.php() + ["-r", "set_time_limit(600); for (;;);"]))
        yield


class Setting:
    """Who runs the sampler and the target. This one is the user who runs the tests."""

    def __init__(self):
        self.as_user = []
        self.php = harness.php()
        self.sampler = [harness.tool("php-stackwalk")]
        self.workloads = harness.WORKLOADS


@contextlib.contextmanager
def unprivileged(short_slice=True):
    """A Setting for a user with no real-time priority, working from copies that anyone can read."""
    with tempfile.TemporaryDirectory(prefix="pipespy-") as folder:
        os.chmod(folder, 0o755)
        setting = Setting()
        setting.as_user = ["prlimit", "--rtprio=0"]
        if os.geteuid() == 0:
            setting.as_user += ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        setting.php = setting.as_user + [harness.need("php")]
        deny = [] if short_slice else [shutil.copy(harness.helper("deny"), folder), "sched_setattr"]
        setting.sampler = setting.as_user + deny + [shutil.copy(harness.tool("php-stackwalk"), folder)]
        setting.workloads = Path(shutil.copytree(harness.WORKLOADS, Path(folder) / "workloads"))
        subprocess.run(["chmod", "-R", "a+rX", folder], check=True)
        yield setting


def on_separate_cpus():
    """A Setting in which the sampler starts on another CPU than the target's, so that reads can tear."""
    if len(CPUS) < 2:
        raise unittest.SkipTest("a read can be torn only from another CPU, and there is one")
    setting = Setting()
    setting.php = ["taskset", "-c", CPUS[0]] + setting.php
    setting.sampler = ["taskset", "-c", CPUS[1]] + setting.sampler
    return setting


Profile = namedtuple("Profile", "samples counts output")


def profile(script, arguments, options, setting=None):
    """Samples a workload from start to end. It is launched by the sampler, which Yama allows."""
    setting = setting or Setting()
    php = setting.php[len(setting.as_user):]
    with tempfile.TemporaryFile() as trace:
        result = harness.run(
            setting.sampler + options + ["--"] + php + [setting.workloads / script] + arguments, stdout=trace)
        assert result.returncode == 0, result.stderr
        trace.seek(0)
        samples = in_code(parse(trace.read()))
    printed = [line for line in result.stderr.decode().splitlines() if line.startswith("{")]
    return Profile(samples, closing_line(result.stderr)[1], json.loads(printed[0]) if printed else None)


POSSIBLE_CHAIN = re.compile(
    r"<main>( hrtime| json_encode| max| drive( hrtime| max| intdiv|"
    r" ([a-d])1( \3[2]( \3[3]( \3[4]( \3[5]( \3[6]( \3[7]( \3[8])?)?)?)?)?)?)?)?)?")


def impossible_share(stacks):
    """Of lists of names from chains.php, innermost first, the share that never existed."""
    return sum(not POSSIBLE_CHAIN.fullmatch(" ".join(reversed(stack))) for stack in stacks) / len(stacks)


def split_error(run):
    """In points, how far the worst phase's share of samples is from what PHP itself measured."""
    truth = run.output["split"]
    seen = Counter(name for sample in run.samples for name in set(names(sample)) if name in truth)
    return max(abs(seen[phase] / sum(seen.values()) - share) for phase, share in truth.items()) * 100


def misplaced_self_time(first, second):
    """The percentage of samples that must change function to turn one profile into the other."""
    a, b = (Counter(sample.frames[0].function for sample in samples) for samples in (first, second))
    return sum(abs(a[name] / len(first) - b[name] / len(second)) for name in a | b) * 50


def need_twig():
    if not os.path.exists("/usr/share/php/Twig/autoload.php"):
        raise unittest.SkipTest("php-twig is not installed; contrib/bootstrap test installs it")


def self_time_against_pause(turns):
    """For preempt and remote on Twig: self time misplaced, and what chance alone misplaces."""
    need_twig()
    setting = on_separate_cpus()
    samples = {"pause": [], "preempt": [], "remote": []}
    with running(setting.php + ["-dmemory_limit=-1", harness.workload("twig.php"), 600]) as php:
        # In short turns, because the workload changes as its classes pile up.
        for _ in range(turns):
            for engine, taken in samples.items():
                taken += parse(harness.run(
                    setting.sampler + ["--bare", "-p", php.pid, "-H", 2000, "-l", 500, "--engine", engine]).stdout)

    paused = samples.pop("pause")
    results = {}
    for engine, taken in samples.items():
        pooled = paused + taken
        noise = []
        for _ in range(9):
            random.shuffle(pooled)
            noise.append(misplaced_self_time(pooled[:len(paused)], pooled[len(paused):]))
        results[engine] = misplaced_self_time(paused, taken), statistics.mean(noise)
    return results


class TestCase(harness.TestCase):
    """For tests that attach to a PHP process of their own."""

    def stackwalk(self, *options, **run_options):
        return harness.run([harness.tool("php-stackwalk"), *options], **run_options)

    def samples(self, *options):
        return parse(self.succeed([harness.tool("php-stackwalk"), *options]).stdout)

    def start_php(self, code, command=None, **options):
        """Returns once PHP has begun to run the code."""
        script = self.dir / f"script{len(list(self.dir.glob('script*')))}.php"
        script.write_text(f"<?php echo 'ready', PHP_EOL; {code}")
        php = self.start((command or harness.php()) + [script], stdout=subprocess.PIPE, **options)
        self.assertEqual(php.stdout.readline(), b"ready\n")
        php.script = str(script)
        return php

    def start_asleep(self, code="sleep(600);", command=None, **options):
        php = self.start_php(code, command, **options)
        harness.wait_for(lambda: state(php.pid) == "S", "PHP to sleep")
        return php

    def start_as_version(self, version, label, code="sleep(600);"):
        """A real PHP whose version string says something else."""
        original = Path(harness.php(version)[0])
        real = self.succeed([original, "-n", "-r", "echo PHP_VERSION;"]).stdout
        program = self.dir / "php"
        program.write_bytes(original.read_bytes().replace(real + b"\0", label + real[3:] + b"\0"))
        program.chmod(0o755)
        return self.start_asleep(code, [program, "-n"])

    def start_spinning(self, command=None):
        return self.start_php("function spin() { for (;;); } set_time_limit(600); spin();", command)
