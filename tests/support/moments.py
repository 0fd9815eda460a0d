"""Runs heap-dump --when on moments.php, and reads the dump. For tests and benchmarks."""

import json
import re
import subprocess
from pathlib import Path

import dumping
import fpm
import harness

SCRIPT = harness.workload("moments.php")
LIMIT = 16 << 20
LARGE_LIMIT = 64 << 20


def php(version="8.2", limit=LIMIT, **options):
    return harness.php(version, **options) + [f"-dmemory_limit={limit}", "-dfatal_error_backtraces=0", SCRIPT]


def without_perf():
    """A prefix, under which breakpoints are set as on Debian's kernels or in a container."""
    return [harness.helper("deny"), "perf_event_open"]


def tracer(pid):
    return int(re.search(r"TracerPid:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def has_breakpoints(our_pid):
    return "perf_event" in Path(f"/proc/{our_pid}/maps").read_text()


class TestCase(dumping.TestCase):
    def setUp(self):
        super().setUp()
        self.rdump = self.dir / "moment.rdump"

    def launch(self, when, command, prefix=(), **options):
        return harness.run([*prefix, harness.tool("heap-dump"), f"--when={when}", "-o", self.rdump, "--", *command],
                           **options)

    def wait_on(self, when, *targets, prefix=()):
        """Returns once the breakpoints are set."""
        waiter = self.start([*prefix, harness.tool("heap-dump"), f"--when={when}", "-o", self.rdump, *targets],
                            stderr=subprocess.PIPE)
        self.assertIn(b"waiting on", waiter.stderr.readline())
        return waiter

    def finish(self, waiter, status=0):
        waiter.wait(harness.TIMEOUT)
        said = waiter.stderr.read().decode()
        self.assertEqual(waiter.returncode, status, said)
        return said

    def start_ready(self, case, command=None):
        """It goes on when its input is closed."""
        process = self.start((command or php()) + [case, "wait"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.assertEqual(process.stdout.readline(), b"ready\n")
        return process

    def pool(self, version="8.2", limit=LIMIT, settings="", **options):
        pool = fpm.Pool(self, version, settings=f"php_admin_value[memory_limit]={limit}\n{settings}", **options)
        harness.wait_for(lambda: all(pool.name in Path(f"/proc/{pid}/cmdline").read_text() for pid in pool.workers()),
                         "the workers' titles, which -P matches")
        return pool

    def report(self, path=None):
        graph = self.succeed([harness.tool("heap-graph"), path or self.rdump]).stdout
        return json.loads(self.succeed([harness.tool("heap-report"), "--json"], graph).stdout)

    def assert_explains(self, output, function, holder, path=None):
        """The dump agrees with the fatal error that PHP printed in `output`."""
        size, file, line = re.search(r"allocate (\d+) bytes\) in (?:<b>)?(.*?)(?:</b>)? on line (?:<b>)?(\d+)",
                                     output).groups()
        report = self.report(path)
        [finding] = [finding for finding in report["findings"] if finding["kind"] == "memory_limit_hit"]
        facts = finding["facts"]
        self.assertEqual((facts["function"], facts["file"], facts["line"], facts.get("path")),
                         (function, file, int(line), holder))
        self.assertEqual(facts["requested_bytes"], int(size))
        summary = report["meta"]
        self.assertGreater(summary["memory_get_usage"], 0.9 * summary["peak_bytes"])
        return finding
