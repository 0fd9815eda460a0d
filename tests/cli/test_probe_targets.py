"""What php-probe attaches to, and what it leaves alone."""

import json
import os
import shlex
import shutil
import signal
import subprocess
from pathlib import Path
from unittest import mock

import fpm
import harness
import probing
from probing import by_function

LOOP = 'function f() {} while (true) { echo "\\n"; if (!fgets(STDIN)) break; f(); }'
LIBRARY = "/usr/lib/libphp8.2.so"


class Targets(probing.TestCase):
    def count_command(self, *command, status=0):
        result = harness.run([self.tool, "--count", "--json", "--", *command])
        self.assertEqual(result.returncode, status, result.stderr)
        return by_function(json.loads(result.stdout))

    def test_wrappers_forks_and_execs_are_followed_from_the_first_line(self):
        php = harness.php(extensions=["pcntl"])
        script = self.script("""function f() {} f(); echo 'not data';
            if ($argc == 1) exit;
            if (pcntl_fork() == 0) { f(); f(); exit; }
            pcntl_wait($status);
            pcntl_exec(PHP_BINARY, ['-n', __FILE__]);""")
        line = f"{shlex.join(php)} {script} more; {shlex.join(harness.php('7.4'))} {script} & wait; exit 7"
        self.assertEqual(self.count_command("sh", "-c", line, status=7), {"f": 5, "<main>": 3})

    def test_several_pids(self):
        first, second, unlisted = (self.start_php(LOOP) for _ in range(3))
        probe = self.attach("--count", "--json", "-p", f"{first.pid},{second.pid}")
        for php in first, second, second, unlisted:
            self.step(php)
        for php in first, second:
            php.stdin.close()
        self.assertEqual(by_function(json.loads(self.finish(probe)[0]))["f"], 3)

    def test_a_library_that_a_command_loads(self):
        if not Path(LIBRARY).exists():
            self.skipTest(f"{LIBRARY} is missing; contrib/bootstrap test installs it")
        counts = self.count_command("env", "PHP_INI_SCAN_DIR=", harness.helper("embed-host"), LIBRARY,
                                    "function f() {} f(); f();")
        self.assertEqual(counts["f"], 2)

    def test_a_deleted_file_in_other_namespaces(self):
        (self.dir / "private").mkdir()
        enter = 'mount -t tmpfs none "$0" && cp "$1" "$0/php" && exec "$0/php" -n "$2"'
        outer = self.start_php("unlink(PHP_BINARY);" + LOOP, ["unshare", "-pmf", "--kill-child", "sh", "-c", enter,
                                                              self.dir / "private", harness.php()[0]])
        pid = int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text())
        probe = self.attach("--json", "-e", "function-entry", "-l", 1, "-p", pid)
        self.step(outer)
        self.assertEqual([(event["pid"], event["function"]) for event in probing.lines(self.finish(probe)[0])],
                         [(pid, "f")])

    def test_another_process_of_the_same_file_is_untouched_and_so_is_ours_after_a_kill(self):
        ours, other = self.start_php(LOOP), self.start_php(LOOP)
        for way in ({}, {"PIPESPY_BPF_PERF_EVENTS": "1"}):
            probe = self.attach("--count", "--json", "-p", ours.pid, env={**os.environ, **way})
            self.assertEqual((probing.semaphore(ours.pid), probing.semaphore(other.pid)), (1, 0))
            for php in (other, ours, other):
                self.step(php)
            self.assertEqual(by_function(json.loads(self.finish(probe, interrupt=True)[0])), {"f": 1})
        self.attach("-p", ours.pid).kill()
        harness.wait_for(lambda: probing.semaphore(ours.pid) == 0, "the probes to go")
        self.assertEqual(self.step(ours), b"\n")

    def test_a_pool_with_opcache_whose_workers_are_replaced(self):
        with mock.patch.dict(os.environ, probing.WITH_VARIABLE):
            pool = fpm.Pool(self, opcache=True, settings="pm.max_requests=2")
        script = self.script("function serve($n) { return $n + 1; } for ($i = 0; $i < 7; $i++) serve($i);")
        probe = self.attach("--count", "--json", "-P", f"-P {pool.master.pid}")
        served = set()
        for requests in (2, 2, 1):
            worker, = harness.wait_for(lambda: set(pool.workers()) - served, "a new worker")
            harness.wait_for(lambda: probing.semaphore(worker), "the worker to join")
            served.add(worker)
            for _ in range(requests):
                pool.get(script)
        self.assertEqual(probing.semaphore(pool.master.pid), 0)
        output, messages = self.finish(probe, interrupt=True)
        report = json.loads(output)
        self.assertEqual((by_function(report), report["lost_events"], report["late_processes"]),
                         ({"serve": 35, "<main>": 5}, 0, 2))
        self.assertIn("2 processes joined during the run", messages)

    def launch(self, *options):
        probe = self.start([self.tool, *options, "--", *harness.php(), self.script("echo getmypid();" + LOOP)],
                           stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0)
        return probe, int(probe.stderr.readline())

    def test_a_signal_ends_the_command_and_leaves_whole_results(self):
        probe, _ = self.launch("--count", "--json")
        probe.stdin.write(b"\n")
        probe.stderr.readline()
        probe.terminate()
        self.assertEqual(by_function(json.loads(probe.stdout.read())), {"f": 1, "<main>": 1})
        self.assertEqual(probe.wait(harness.TIMEOUT), -signal.SIGTERM)

    def test_a_command_can_be_stopped_and_outlives_us(self):
        probe, pid = self.launch("--count")
        os.kill(pid, signal.SIGSTOP)
        harness.wait_for(lambda: "stop" in Path(f"/proc/{pid}/status").read_text(), "PHP to stop")
        os.kill(pid, signal.SIGCONT)
        for _ in range(2):
            probe.stdin.write(b"\n")
            self.assertEqual(probe.stderr.readline(), b"\n")
            probe.kill()
            probe.wait()

    def test_php_on_a_second_thread(self):
        if not Path(LIBRARY).exists():
            self.skipTest(f"{LIBRARY} is missing; contrib/bootstrap test installs it")
        host = f"""if 1:
            import ctypes, sys, threading
            php = ctypes.CDLL({LIBRARY!r}, ctypes.RTLD_GLOBAL)
            def run():
                php.php_embed_init(0, None)
                php.zend_eval_string(b"require '" + sys.argv[1].encode() + b"';", None, b"host")
            threading.Thread(target=run).start()"""
        php = self.start_php('define("IN", fopen("php://stdin", "r"));' + LOOP.replace("STDIN", "IN"),
                             [shutil.which("python3"), "-c", host], {**probing.WITH_VARIABLE, "PHP_INI_SCAN_DIR": ""})
        for way in ({}, {"PIPESPY_BPF_PERF_EVENTS": "1"}):
            probe = self.attach("--count", "--json", "-p", php.pid, env={**os.environ, **way})
            self.step(php)
            row, = json.loads(self.finish(probe, interrupt=True)[0])["functions"]
            self.assertEqual((row["function"], row["calls"], row["memory_delta"]), ("f", 1, 0))
