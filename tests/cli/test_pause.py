"""A pause leaves room for other tracers, and a dump's pause has a limit."""

import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import accuracy
import dumping
import fpm
import harness
import sampling
import sidecars
from watching import Watch, skips

HEAP = "$kept = str_repeat('x', 96 << 20);"
SPIN = 'echo "ready\\n"; for (;;);'


def is_traced(pid):
    return "TracerPid:\t0\n" not in Path(f"/proc/{pid}/status").read_text()


class SlowLog(harness.TestCase):
    """FPM's own logs are the oracle. It tries once for each request."""

    def test_a_sampler_at_a_high_rate_costs_it_no_entry(self):
        log, page, gate = self.dir / "slow.log", self.dir / "page.php", self.dir / "gate"
        page.write_text(f"<?php function slow() {{ while (!file_exists('{gate}')) "
                        "for ($i = 0; $i < 100000; $i++); } slow();")
        pool = fpm.Pool(self, workers=2, settings=f"slowlog={log}\nrequest_slowlog_timeout=1")
        sampler = self.start([harness.tool("php-stackwalk"), "-S", "-H", 5000, "-P", f"-f {pool.name}"],
                             stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)

        def tries():
            return re.findall(r"failed to ptrace\(ATTACH\)|finished trace", (self.dir / "fpm.log").read_text())

        for count in 2, 4, 6, 8:
            with ThreadPoolExecutor(2) as clients:
                try:
                    for _ in range(2):
                        clients.submit(pool.get, page)
                    harness.wait_for(lambda: len(tries()) == count, "FPM to trace both requests")
                finally:
                    gate.touch()
            gate.unlink()
        self.assertEqual(tries(), ["finished trace"] * 8)
        self.assertEqual(log.read_text().count(" slow() "), 8)
        sampler.terminate()
        said = sampler.stderr.read()
        self.assertNotIn(b"is tracing it", said)
        self.assertGreater(sampling.closing_line(said)[1]["taken"], 0)


class OtherTracers(dumping.TestCase):
    def test_dumps_and_a_sampler_take_turns(self):
        php = self.start_php(SPIN)
        sampler = self.start([harness.tool("php-stackwalk"), "-S", "-H", 50000, "-p", php.pid],
                             stdout=subprocess.DEVNULL)
        harness.wait_for(lambda: is_traced(php.pid), "a pause")
        for _ in range(8):
            self.dump("-p", php.pid, "--exclude-heap")
        self.assertIsNone(sampler.poll())

    def test_a_tracer_that_stays_is_named(self):
        php = self.start_php(SPIN)
        seize = f"import ctypes, sys; ctypes.CDLL(None).ptrace(0x4206, {php.pid}, 0, 0); sys.stdin.read()"
        tracer = self.start(["python3", "-c", seize], stdin=subprocess.PIPE)
        harness.wait_for(lambda: is_traced(php.pid), "the other tracer")
        commands = [["heap-dump"], ["php-stackwalk", "-S"]]
        with ThreadPoolExecutor(len(commands)) as threads:
            for result in threads.map(lambda words: harness.run([harness.tool(words[0]), *words[1:], "-p", php.pid]),
                                      commands):
                self.assertEqual((result.returncode, result.stdout), (1, b""))
                self.assertIn(f"process {tracer.pid} is tracing it", result.stderr.decode())


class Limit(dumping.TestCase):
    def test_under_a_cpu_quota_php_resumes_and_the_old_file_stays(self):
        php, path = self.start_php(HEAP + SPIN), self.dir / "a.rdump"
        path.write_text("old")
        # A period's quota is 3 ms, in which no machine copies that much.
        inside = self.enterContext(accuracy.cpu_quota(3))
        result = harness.run([*inside, harness.tool("heap-dump"), "-p", php.pid, "-o", path,
                              "--max-pause=20ms"])
        self.assert_refused(result, 1, "within a pause of 20 ms", "--max-pause")
        self.assertEqual((path.read_text(), sampling.state(php.pid), is_traced(php.pid)), ("old", "R", False))

    def test_php_resumes_while_the_copy_is_stuck(self):
        """What does not fit in the buffer goes to a disk, which is frozen when the copy begins."""
        php, disk = self.start_php(HEAP + SPIN), dumping.Disk(self, 256)

        def attempt():
            dumper = self.start([harness.tool("heap-dump"), "-p", php.pid, "--max-buffer=1M", "--max-pause=500ms"],
                                stdout=subprocess.DEVNULL, stderr=subprocess.PIPE,
                                env={**os.environ, "TMPDIR": str(disk.path)})
            while dumper.poll() is None and not is_traced(php.pid):
                pass
            with disk.frozen():
                harness.wait_for(lambda: not is_traced(php.pid), "PHP to resume")
            return b"within a pause of 500 ms" in dumper.communicate(timeout=harness.TIMEOUT)[1]

        harness.wait_for(attempt, "a dump that is caught by the frozen disk")

    def test_php_watch_skips_the_dump(self):
        php = self.start_php(HEAP + SPIN)
        watch = Watch(self, "-p", php.pid, "--memory-usage=1", "--max-pause=1ms", "--oneshot")
        event, = watch.wait()
        self.assertEqual((skips(event), watch.files()), ([("memory-dump", "limit")], []))
        self.assertIn("--max-pause", event["skipped"][0]["message"])

    def test_zero_is_refused(self):
        self.assert_refused(self.attempt("-p", os.getpid(), "--max-pause=0"), 2, "--max-pause", "above 0")


class SidecarLimit(sidecars.TestCase):
    def test_a_client_that_runs_on_is_resumed_and_told(self):
        self.serve("--max-pause=1ms")
        code = (f"{HEAP} $s = stream_socket_client('unix://{self.socket}'); stream_set_blocking($s, false);"
                'fwrite($s, "{\\"command\\":\\"dump\\"}\\n"); while (!$reply = fgets($s)); echo $reply;')
        reply = json.loads(self.succeed([*harness.php(), "-dmemory_limit=-1", "-r", code]).stdout)
        self.assertIn("--max-pause", reply["message"])
        self.assertEqual(list(self.dumps.iterdir()), [])
