"""php-probe keeps within its target's max_execution_time, and within bounds of its own."""

import json
import os
import re
from pathlib import Path
from unittest import mock

import fpm
import harness
import probing
from probing import by_function

# Some hundredths of a second alone, and several seconds with probes.
CALLS = 2_000_000
BUSY = f"function f() {{}} for ($i = 0; $i < {CALLS}; $i++) f(); echo 'done';"
WAIT = 'echo "\\n"; fgets(STDIN);'


class TimeLimit(probing.TestCase):
    def test_a_limit_that_was_set_before_we_came(self):
        for version, options, mark in (("8.2", ["--count"], r"\nThese counts are partial"),
                                       ("7.4", [], r" \d+ detached partial=true\n$"),
                                       ("8.2", ["--json"], r'"probe":"detached","partial":true}\n$'),
                                       ("8.2", ["--stacks"], r"\n0 <partial:detached> <unknown>:-1\n")):
            php = self.start_php("set_time_limit(2);" + WAIT + BUSY, harness.php(version))
            probe = self.attach(*options, "-p", php.pid)
            self.assertEqual(self.step(php), b"done")
            output, messages = self.finish(probe)
            self.assertRegex(output[-500:].decode(), mark)
            self.assertRegex(messages, rf"pid {php.pid}: no longer traced.* max_execution_time of 2 s")
            self.assertIn("the results are partial", messages)

    def test_messages_that_nobody_reads_keep_no_probe_in_place(self):
        workers = [self.start_php("set_time_limit(2);" + WAIT + BUSY) for _ in range(2)]
        reader, writer = os.pipe2(os.O_NONBLOCK)
        self.addCleanup(os.close, reader)
        os.write(writer, bytes(1 << 20))
        os.set_blocking(writer, True)
        self.start([self.tool, "--count", "-o", os.devnull, "-p", ",".join(str(php.pid) for php in workers)],
                   stderr=writer)
        os.close(writer)
        for php in workers:
            harness.wait_for(lambda: probing.semaphore(php.pid), "the probes")
            self.assertEqual(self.step(php), b"done")

    def test_a_launched_script_that_sets_a_limit(self):
        result = self.probe(["--count", "--json"], "set_time_limit(2);" + BUSY)
        report = json.loads(result.stdout)
        self.assertIn(b"done", result.stderr)
        self.assertEqual((report["partial"], report["detached_processes"]), (True, 1))
        self.assertTrue(0 < by_function(report)["f"] < CALLS)

    def test_nothing_is_given_up_without_a_limit_or_when_told(self):
        for option, code in (("--max-overhead=1", "set_time_limit(1); set_time_limit(0);"),
                             ("--max-overhead=0", "set_time_limit(100);")):
            result = self.probe(["--count", "--json", option], code + BUSY.replace(str(CALLS), "30000"))
            report = json.loads(result.stdout)
            self.assertEqual((by_function(report)["f"], "partial" in report), (30000, False))

    def test_a_worker_has_its_pools_limit_anew_for_each_request(self):
        with mock.patch.dict(os.environ, probing.WITH_VARIABLE):
            pool = fpm.Pool(self, settings="php_admin_value[max_execution_time]=3")
        worker, = pool.workers()
        probe = self.attach("--count", "--json", "-P", f"-P {pool.master.pid}")
        harness.wait_for(lambda: probing.semaphore(worker), "the worker to join")
        light = self.script("function light() {} for ($i = 0; $i < 500; $i++) light();", "light.php")
        for _ in range(300):
            pool.get(light)
        self.assertEqual(pool.get(self.script(BUSY)), "done")
        harness.wait_for(lambda: probing.semaphore(worker) == 0, "the probes to go")
        pool.get(light)
        output, messages = self.finish(probe, interrupt=True)
        report = json.loads(output)
        self.assertEqual((by_function(report)["light"], report["detached_processes"]), (150000, 1))
        self.assertIn("max_execution_time of 3 s", messages)


class Tables(probing.TestCase):
    # Each call has a name of 4,000 bytes that was never seen before.
    NAMES = """class Magic { function __call($name, $arguments) {} } $n = 0;
        while (true) { echo "\\n"; if (!fgets(STDIN)) break;
            for ($i = 0; $i < 1000; $i++) (new Magic)->{str_repeat('x', 4000) . $n++}(); }"""

    def test_stacks_forget_old_names_and_lose_no_call(self):
        php = self.start_php(self.NAMES)
        probe = self.attach("--stacks", "-f", "^Magic::x", "-p", php.pid)
        output, sizes = open(probe.stdout.fileno(), "rb", closefd=False), []
        for batch in range(12):
            self.step(php)
            for number in range(batch * 1000, batch * 1000 + 1000):
                sample = b"".join(iter(output.readline, b"\n"))
                self.assertRegex(sample.replace(b"x" * 4000, b"x"), rb"^0 Magic::x%d \S+\n1 <main> " % number)
            sizes.append(int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{probe.pid}/status").read_text())[1]))
        self.assertIn("12,000 calls from 1 process, 0 lost", self.finish(probe, interrupt=True)[1])
        if not harness.is_sanitized():
            self.assertLess(max(sizes), 64 * 1024)

    def test_counts_take_no_more_names_and_say_so(self):
        php = self.start_php(self.NAMES)
        probe = self.attach("--count", "--json", "--buffer=256M", "-f", "__call", "-p", php.pid)
        for _ in range(40):
            self.step(php)
        output, messages = self.finish(probe, interrupt=True)
        report = json.loads(output)
        self.assertEqual(by_function(report), {"Magic::__call": 40000})
        self.assertTrue(0 < report["lost_events"] < 10000, report)
        self.assertIn("the table of function names was full", messages)
