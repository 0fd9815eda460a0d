"""Recording with php-stackwalk --exact."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
import unittest
from collections import Counter
from pathlib import Path

import harness
import probing
import sampling


def need_probes():
    if os.geteuid() != 0:
        raise unittest.SkipTest("--exact needs root")
    if not Path(harness.tool("php-probe")).exists():
        raise unittest.SkipTest("--exact was left out: it needs libbpf and clang")


def has_probes(pid):
    """That at the beginning of a request goes in last."""
    symbols = harness.run([harness.need("nm"), "-D", f"/proc/{pid}/exe"]).stdout
    address = int(re.search(rb"(\w+) T php_request_startup", symbols)[1], 16)
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), 1, probing.base_of(pid) + address) == b"\xcc"


def wait_until_idle(pids):
    """FPM answers and logs a request just before it has ended."""
    harness.wait_for(lambda: all(sampling.state(pid) == "S" for pid in pids), "PHP to sleep")


class Recording:
    """Of running processes. Returns once they have their probes."""

    def __init__(self, test, *options, stdout=None):
        self.trace = tempfile.TemporaryFile(dir=test.dir)
        test.addCleanup(self.trace.close)
        self.process = test.start([harness.tool("php-stackwalk"), "--exact", *options], stdout=stdout or self.trace,
                                  stderr=subprocess.PIPE, bufsize=0)
        message = self.process.stderr.readline()
        assert b"counting in" in message, message

    @contextlib.contextmanager
    def stopped(self):
        self.process.send_signal(signal.SIGSTOP)
        harness.wait_for(lambda: sampling.state(self.process.pid) == "T", "php-stackwalk to stop")
        yield
        self.process.send_signal(signal.SIGCONT)

    def stop(self):
        """Returns the trace."""
        self.process.terminate()
        self.messages = self.process.communicate(timeout=harness.TIMEOUT)[1].decode()
        assert self.process.returncode in (0, -signal.SIGTERM), self.messages
        self.trace.seek(0)
        return self.trace.read()


def totals(trace, kind="calls", key="call", value="count"):
    sums = Counter()
    for record in sampling.records(trace, kind):
        sums[record.get(key)] += int(record[value])
    return sums
