"""Loads a real FPM pool, or starts plain workers, and samples them all. For tests and benchmarks."""

import itertools
import os
import re
import secrets
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harness
import sampling


def load(pool, clients, seconds=None, requests=None, spin_us=500, wait_us=20000):
    """Returns the seconds that each worker, by its own clock, spent in endpoint.php."""
    end = time.monotonic() + (seconds or harness.TIMEOUT * 10)
    numbers = itertools.count()

    def client(_):
        spent = Counter()
        while time.monotonic() < end and (number := next(numbers)) < (requests or 10 ** 6):
            pid, took = pool.get(harness.workload("endpoint.php"), REQUEST_NUMBER=str(number), SPIN_US=str(spin_us),
                                 WAIT_US=str(wait_us), REQUEST_URI=f"/request{number}").split()
            spent[pid] += float(took)
        return spent

    with ThreadPoolExecutor(clients) as threads:
        return sum(threads.map(client, range(clients)), Counter())


def by_pid(samples):
    return Counter(sample.comments["pid"] for sample in samples)


def cpu_seconds(pid):
    """Of all its threads that are still there."""
    return sum(int((task / "schedstat").read_text().split()[0]) for task in Path(f"/proc/{pid}/task").iterdir()) / 1e9


def descriptor_count(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))


class Recording:
    """php-stackwalk, running until it is stopped. Returns once it has looked at every process."""

    def __init__(self, test, *options, stdout=None):
        self.path = test.dir / f"{secrets.token_hex(4)}.txt"
        with open(self.path, "wb") as trace:
            self.process = test.start([harness.tool("php-stackwalk"), *options], stdout=stdout or trace,
                                      stderr=subprocess.PIPE)
        # It first sleeps after that.
        waits_in = Path(f"/proc/{self.process.pid}/wchan")
        harness.wait_for(lambda: re.search("poll|nanosleep", waits_in.read_text()), "sampling to begin")

    def wait_for_pid(self, pid):
        harness.wait_for(lambda: f"# pid = {pid}\n" in self.path.read_text(), f"a sample of {pid}")

    def stop(self):
        self.process.terminate()
        self.stderr = self.process.communicate(timeout=harness.TIMEOUT)[1].decode()
        assert self.process.returncode == -15, self.stderr
        return sampling.parse(self.path.read_bytes())


class TestCase(sampling.TestCase):
    def setUp(self):
        super().setUp()
        self.token = f"token{secrets.token_hex(8)}"

    def start_worker(self, code="sleep(600);", token=None, command=None):
        """PHP with the test's token on its command line."""
        return self.start_php(code, (command or harness.php()) + [f"-duser_agent={token or self.token}"])
