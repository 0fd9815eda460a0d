"""Records a server or a worker, and compares the requests in the trace with what really happened."""

import json
import os
import re
import secrets
import signal
import subprocess
from collections import defaultdict
from pathlib import Path

import harness
import sampling

NUMBERED = harness.workload("numbered.php")
# All that an ordinary user has over their own processes: no bpf, and no real-time priority.
UNPRIVILEGED = ["prlimit", "--rtprio=0"] + (["setpriv", "--bounding-set=-all,+sys_ptrace"] if os.geteuid() == 0 else [])
# The words before the program, and its options.
SAMPLERS = {**{engine: ([], ["--engine", engine]) for engine in sampling.BPF + ["preempt", "remote", "pause"]},
            "unprivileged": (UNPRIVILEGED, [])}


class Recording:
    """Returns once the sampler has looked at every process. `sampler` is one of SAMPLERS."""

    def __init__(self, test, pids, *options, sampler=None):
        prefix, engine = SAMPLERS[sampler] if sampler else ([], [])
        self.path = test.dir / f"{secrets.token_hex(4)}.txt"
        with open(self.path, "wb") as trace:
            self.process = test.start(
                [*prefix, harness.tool("php-stackwalk"), "-p", ",".join(map(str, pids)), *engine, *options],
                stdout=trace, stderr=subprocess.PIPE)
        folder = Path(f"/proc/{self.process.pid}")
        harness.wait_for(lambda: self.process.poll() is not None
                         or re.search("poll|nanosleep", (folder / "wchan").read_text()), "sampling to begin")

    def wait_for(self, text):
        harness.wait_for(lambda: text in self.path.read_text(), f"{text!r} in the trace")

    def stop(self):
        """The text of the trace."""
        self.process.terminate()
        self.stderr = self.process.communicate(timeout=harness.TIMEOUT)[1].decode()
        assert self.process.returncode in (0, -signal.SIGTERM), self.stderr
        return self.path.read_text()

    def report(self):
        result = harness.run([harness.tool("rbt-report"), "--json", self.path])
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)


def number_of(sample):
    """What the stack spells in numbered.php, or None."""
    names = sampling.names(sample)
    if "spelt" in names:
        return int("".join({"zero": "0", "one": "1"}.get(name, "") for name in reversed(names)), 2)


def grouped(pairs):
    groups = defaultdict(set)
    for key, value in pairs:
        groups[key].add(value)
    return groups


def mix_ups(samples, route_of):
    """What is wrong with the requests and routes of numbered samples. route_of(number) is the true route."""
    seen = [(number_of(sample), sample.comments.get("request"), sample.comments.get("route"))
            for sample in samples if number_of(sample) is not None]
    numbers = grouped((request, number) for number, request, _ in seen)
    requests = grouped((number, request) for number, request, _ in seen)
    return ([f"request {request} is all of {sorted(them)}" for request, them in numbers.items()
             if len(them) > 1 or request is None]
            + [f"number {number} is split into {them}" for number, them in requests.items() if len(them) > 1]
            + sorted({f"number {number} has the route {route}" for number, _, route in seen
                      if route != route_of(number)}))
