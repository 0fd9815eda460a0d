"""Runs php-watch on PHP processes that do as they are told. For tests and benchmarks."""

import json
import re
import signal
import subprocess
import tempfile
from pathlib import Path

import harness
import sampling

PHP_WATCH = "php-watch"


def names(event):
    return [trigger["name"] for trigger in event["triggers"]]


def conditions(event):
    return [trigger["condition"] for trigger in event["triggers"]]


def skips(event):
    return [(skip["action"], skip["reason"]) for skip in event["skipped"]]


def whole_lines(path):
    return path.read_text().split("\n")[:-1]


def wait_for_polls(pid, count=3):
    """Returns once php-watch has slept so many more times, as it does between two polls."""
    seen = set()

    def sleeps():
        status = Path(f"/proc/{pid}/status").read_text()
        if "poll" in Path(f"/proc/{pid}/wchan").read_text():
            seen.add(re.search(r"\nvoluntary_ctxt_switches:\s*(\d+)", status)[1])
        return len(seen)

    harness.wait_for(lambda: sleeps() > count, "some polls")


class Php:
    """Runs obedient.php."""

    def __init__(self, test, version="8.2", token="", prefix=()):
        self.process = test.start([*prefix, *harness.php(version), harness.workload("obedient.php"), token],
                                  stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.pid = self.process.pid
        self.answer()

    def tell(self, code):
        self.process.stdin.write(f"{code}\n".encode())
        self.process.stdin.flush()

    def answer(self):
        """Returns once PHP has gone on to wait for the next line."""
        answer = json.loads(self.process.stdout.readline())
        harness.wait_for(lambda: sampling.state(self.pid) == "S", "PHP to wait")
        return answer

    def run(self, code=""):
        self.tell(code)
        return self.answer()


class Watch:
    """Has polled once by the time that this returns. Its files go to .folder."""

    def __init__(self, test, *options, prefix=(), poll_ms=100, folder=None):
        own = Path(tempfile.mkdtemp(dir=test.dir))
        self.test, self.folder, self.out, self.err = test, folder or own / "spool", own / "out", own / "err"
        self.taken = 0
        with self.out.open("wb") as out, self.err.open("wb") as err:
            self.process = test.start([*prefix, harness.tool(PHP_WATCH), f"--poll-interval={poll_ms}",
                                       "-d", self.folder, *options], stdout=out, stderr=err)
        self.wait_for(lambda: "watching" in self.err.read_text(), "the first poll")

    def wait_for(self, condition, what):
        harness.wait_for(lambda: self.process.poll() is not None or condition(), what)
        self.test.assertTrue(condition(), f"no sign of {what}: {self.err.read_text()}")

    def events(self):
        return [json.loads(line) for line in whole_lines(self.out)]

    def next(self):
        self.wait_for(lambda: len(whole_lines(self.out)) > self.taken, "an event")
        self.taken += 1
        return self.events()[self.taken - 1]

    def wait(self, status=0):
        """Returns the events that next() has not."""
        self.test.assertEqual(self.process.wait(harness.TIMEOUT), status, self.err.read_text())
        return self.events()[self.taken:]

    def stop(self, signal_number=signal.SIGTERM):
        self.process.send_signal(signal_number)
        return self.wait(-signal_number)

    def files(self):
        return sorted(self.folder.iterdir())
