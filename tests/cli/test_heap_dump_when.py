"""heap-dump --when: the dump is of the moment that was asked for, and PHP goes on as it would have."""

import errno
import os
import shutil
import signal
import subprocess
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harness
import moments
import sampling
from moments import LARGE_LIMIT, SCRIPT, php
from php_versions import on_versions

ROWS = "load()::$rows"
needs_registers = unittest.skipUnless(os.uname().machine == "x86_64", "only x86-64 does without perf events")


def context_switches(pid):
    return [line for line in Path(f"/proc/{pid}/status").read_text().splitlines() if "ctxt_switches" in line]


def oom_score(pid):
    return int(Path(f"/proc/{pid}/oom_score_adj").read_text())


@harness.per_version
class Launched(moments.TestCase):
    def die(self, command, prefix=()):
        result = self.launch("oom", command, prefix)
        self.assertEqual(result.returncode, 255, result.stderr)
        return result.stdout.decode()

    @on_versions(*harness.PHP_VERSIONS, "8.2-zts")
    def test_the_fatal_error_is_explained_and_unchanged(self, version):
        command = php(version) + ["endless"]
        output = self.die(command)
        self.assertEqual(output, harness.run(command).stdout.decode())
        self.assert_explains(output, "load", ROWS)

    @on_versions("7.3", "8.4")
    def test_one_huge_allocation_is_named_as_the_cause(self, version):
        finding = self.assert_explains(self.die(php(version, opcache=version == "8.4") + ["huge"]), "read_whole",
                                       "read_whole()::$contents")
        self.assertIn("That one allocation", finding["hypothesis"])

    @on_versions("8.1", "8.4")
    def test_an_error_in_a_fiber_has_the_fibers_variables(self, version):
        self.assert_explains(self.die(php(version) + ["fiber"]), "load", ROWS)

    def test_a_runaway_recursion_has_its_whole_depth(self):
        finding = self.assert_explains(self.die(php() + ["recursion"]), "descend", None)
        depth = int(finding["hypothesis"].split()[4].replace(",", ""))
        self.assertGreater(depth, 100000, "the stack that is listed ends there")

    def test_php_is_followed_through_a_shell_and_a_fork(self):
        result = self.launch("oom", ["sh", "-c", '"$@"; exit 3', "sh", *php(), "fork"])
        self.assertEqual(result.returncode, 3)
        self.assert_explains(result.stdout.decode(), "load", ROWS)

    def assert_has_peak(self, case, version="8.2", prefix=()):
        result = self.launch("peak", php(version, LARGE_LIMIT) + [case], prefix)
        report = self.report()
        self.assertAlmostEqual(report["meta"]["memory_get_usage"] / int(result.stdout), 1, delta=0.1)
        return report

    def test_a_script_that_dies_has_its_error_as_its_peak(self):
        """Its usage was higher before the error, and the system's PHP may go higher after it."""
        code = "function load() { strlen(str_repeat('x', 9 << 20)); $rows = str_repeat('y', 6 << 20); " \
               "return str_repeat($rows, 2); } load();"
        for command in (harness.php("7.4"), [harness.need("php"), "-n"]):
            self.launch("peak", [*command, "-dmemory_limit=16M", "-r", code])
            finding = self.report()["findings"][0]
            self.assertEqual((finding["kind"], finding["facts"].get("limit")), ("memory_limit_hit", 16 << 20))

    def test_an_exit_far_below_the_peak_says_so(self):
        code = "function main() { $rows = str_repeat('x', 8 << 20); } main();"
        self.assertIn(b"far below its peak of 8.", self.launch("exit", [*harness.php(), "-r", code]).stderr)

    def test_a_crash_is_named(self):
        self.assert_refused(self.launch("oom", ["sh", "-c", "kill -USR1 $$"]), 138, "died of signal 10")

    def test_the_peak_is_found_after_it_has_been_freed(self):
        self.assertEqual(self.assert_has_peak("hill")["findings"][0]["facts"]["path"], ROWS)

    def test_a_peak_in_memory_that_php_already_had_is_found(self):
        self.assert_has_peak("reuse")

    @on_versions("7.3", "8.4")
    def test_a_huge_block_is_dumped_once_it_is_in_its_variable(self, version):
        self.launch("10M", php(version, LARGE_LIMIT) + ["spike"])
        self.assertEqual(self.report()["findings"][0]["facts"]["path"], "read_whole()::$contents")

    def test_a_block_that_is_in_no_variable_yet_is_blamed_on_its_line(self):
        for version, code, function in [("8.2", "strlen(str_repeat('x', 9 << 20));", "str_repeat"),
                                        ("7.4", "$r = range(1, 1 << 17); $r['key'] = 1;", "<main>")]:
            script = self.dir / "build.php"
            script.write_text("<?php\n" + code)
            self.launch("peak", [*harness.php(version), script])
            report = self.report()
            found = {finding["kind"]: finding["facts"] for finding in report["findings"]}
            self.assertEqual((found["being_built"]["function"], found["being_built"]["line"]), (function, 2))
            self.assertNotIn("coverage_gap", found)
            self.assertEqual(report["meta"]["peak_bytes"], report["meta"]["memory_get_usage"])

    def test_a_size_is_dumped_as_it_is_passed(self):
        self.launch("5M", php() + ["hill"])
        self.assertTrue(5 << 20 <= self.report()["meta"]["memory_get_usage"] < 7 << 20)

    def test_the_exit_has_the_globals_and_the_commands_status(self):
        result = self.launch("exit", php() + ["hill"], env={**os.environ, "STATUS": "7"})
        self.assertEqual(result.returncode, 7)
        self.assertEqual(self.report()["retainers"][0]["path"], "$survivor")

    def test_a_command_alone_means_its_peak_and_its_output_stays_out_of_the_dump(self):
        result = self.attempt("--", *php(), "none")
        self.assertRegex(result.stderr.decode(), r"^\d+\nheap-dump: .* of a peak of")
        self.rdump.write_bytes(result.stdout)
        self.assertGreater(self.report()["meta"]["memory_get_usage"], 1 << 20)

    def test_a_moment_that_never_comes_is_told_and_nothing_is_written(self):
        self.rdump.write_text("older")
        self.assert_refused(self.launch("oom", php() + ["none"]), 0, "memory_limit was not hit")
        self.assert_refused(self.launch("1G", php() + ["none"]), 0, "did not reach 1.0 GiB")
        self.assert_refused(self.launch("oom", ["true"]), 1, "ran no PHP")
        self.assert_refused(self.launch("oom", ["/no/such"]), 1, "cannot run it")
        self.assertEqual(self.rdump.read_text(), "older")

    def test_a_script_that_blocks_the_signal_is_not_said_to_have_stayed_within_its_limit(self):
        code = "pcntl_sigprocmask(SIG_BLOCK, [SIGURG]); str_repeat('x', 1 << 30);"
        self.assert_refused(self.launch("oom", [*harness.php(), "-r", code]), 255, "blocks SIGURG")

    @unittest.skipUnless(os.uname().machine == "x86_64", "only x86-64 restarts the call")
    def test_a_child_of_php_causes_no_warning_and_its_end_interrupts_no_read(self):
        code = """socket_create_pair(AF_UNIX, SOCK_STREAM, 0, $pair);
            socket_set_option($pair[0], SOL_SOCKET, SO_RCVTIMEO, ['sec' => 0, 'usec' => 150000]);
            $child = popen('sleep 0.03', 'r');
            @socket_recv($pair[0], $byte, 1, 0);
            echo socket_last_error();"""
        sockets = harness.php_file("8.2", "ext/sockets.so")
        result = self.launch("oom", [*harness.php(), f"-dextension={sockets}", "-r", code])
        self.assertEqual(result.stdout, b"%d" % errno.EAGAIN)
        self.assertEqual(result.stderr, b"heap-dump: no dump: memory_limit was not hit before PHP ended\n")

    def test_a_pause_that_reaches_its_limit_gives_no_dump(self):
        result = self.attempt("--when=oom", "--max-pause=1ms", "--", *php(), "endless")
        self.assertEqual((result.returncode, result.stdout), (255, b""))
        self.assertIn(b"Raise --max-pause", result.stderr)

    def test_what_makes_no_sense_is_refused(self):
        for words, phrase in [(["--when=soon", "-p", 1], "expected oom"), (["--when=0", "-p", 1], "expected oom"),
                              (["-P", "php"], "-P needs --when"), (["-p", 1, "x.rdump"], "use -o"),
                              (["--track", "5s", "-p", 1], "--track=5s"),
                              (["--when=oom", "--core=c"], "--core"), (["--no-pause", "php"], "--no-pause")]:
            self.assert_refused(self.attempt(*words), 2, phrase)

    @needs_registers
    def test_it_needs_neither_privilege_nor_perf_events(self):
        self.dir.chmod(0o777)
        deny, tool = (shutil.copy(path, self.dir) for path in (harness.helper("deny"), harness.tool("heap-dump")))
        with sampling.unprivileged() as user:
            result = harness.run([*user.as_user, deny, "perf_event_open", tool, "--when=oom", "-o", self.rdump, "--",
                                  harness.need("php"), "-n", "-dmemory_limit=16M", user.workloads / "moments.php",
                                  "endless"])
        self.assertEqual(result.returncode, 255, result.stderr)
        self.assert_explains(result.stdout.decode(), "load", ROWS)

    @needs_registers
    def test_the_peak_is_found_without_perf_events(self):
        self.assert_has_peak("spike", prefix=moments.without_perf())


class Running(moments.TestCase):
    def test_a_running_script_is_dumped_at_its_error(self):
        for version in ("8.4", "8.2-zts"):
            process = self.start_ready("endless", php(version))
            waiter = self.wait_on("oom", "-p", process.pid)
            output = process.communicate()[0].decode()
            self.finish(waiter)
            self.assertEqual(process.returncode, 255)
            self.assert_explains(output, "load", ROWS)

    def test_a_script_that_ends_first_gives_no_dump(self):
        process = self.start_ready("none")
        waiter = self.wait_on("oom", "-p", process.pid)
        process.communicate()
        self.assertRegex(self.finish(waiter, 1), "memory_limit was not hit.*add --follow")
        self.assertFalse(self.rdump.exists())

    def test_a_sleeper_is_not_woken_and_ctrl_c_writes_the_peak_so_far(self):
        process = self.start_asleep("$kept = str_repeat('x', 5 << 20);")
        switches = context_switches(process.pid)
        self.assertIn("not paused", self.finish(self.wait_on("4M", "-p", process.pid)))
        self.assertEqual(context_switches(process.pid), switches)

        process = self.start_php('echo "ready\\n"; fgets(STDIN); $spike = str_repeat("x", 9 << 20); strtolower("A"); '
                                 'unset($spike); echo "freed\\n"; fgets(STDIN);')
        waiter = self.wait_on("peak", "-p", process.pid)
        os.write(process.stdin.fileno(), b"\n")
        process.stdout.readline()
        waiter.send_signal(signal.SIGINT)
        self.finish(waiter)
        self.assertGreater(self.report()["meta"]["memory_get_usage"], 9 << 20)

    def assert_survives_kill(self, prefix):
        """Once while it waits, and once while it holds PHP."""
        for is_held in (False, True):
            process = self.start_ready("endless", php(limit=LARGE_LIMIT))
            waiter = self.wait_on("oom", "-p", process.pid, prefix=prefix)
            if is_held:
                process.stdin.close()
                harness.wait_for(lambda: sampling.state(process.pid) in "tZ", "the hold")
            waiter.kill()
            harness.wait_for(lambda: not moments.tracer(process.pid), "the release")
            process.stdin.close()
            self.assertIn(b"Allowed memory size", process.stdout.read())
            self.assertEqual(process.wait(harness.TIMEOUT), 255)

    def test_killing_it_harms_nothing(self):
        self.assert_survives_kill([])

    @needs_registers
    def test_killing_it_harms_nothing_without_perf_events(self):
        self.assert_survives_kill(moments.without_perf())

    def wait_without_perf(self):
        """PHP, heap-dump and its second process. The script reaches the breakpoint twice."""
        process = self.start_php("""ini_set('memory_limit', '64M'); echo "ready\\n"; fgets(STDIN);
            register_shutdown_function('str_repeat', 'x', 1 << 30);
            for (;;) $kept[] = str_repeat('x', 50000);""")
        waiter = self.wait_on("oom", "-p", process.pid, prefix=["setsid", *moments.without_perf()])
        [tracer] = Path(f"/proc/{waiter.pid}/task/{waiter.pid}/children").read_text().split()
        return process, waiter, int(tracer)

    def assert_fails_as_usual(self, process):
        process.stdin.close()
        output = process.stdout.read()
        self.assertEqual(process.wait(harness.TIMEOUT), 255)
        self.assertIn(b"Allowed memory size", output)

    @needs_registers
    def test_the_registers_are_cleared_if_the_second_process_is_killed(self):
        process, waiter, tracer = self.wait_without_perf()
        os.kill(tracer, signal.SIGKILL)
        self.finish(waiter, -signal.SIGKILL)
        self.assert_fails_as_usual(process)

    @needs_registers
    def test_both_processes_can_be_killed_during_the_copy(self):
        process, waiter, tracer = self.wait_without_perf()
        waiter.send_signal(signal.SIGSTOP)
        self.wait_for_state(waiter.pid, "T")
        process.stdin.close()
        harness.wait_for(lambda: oom_score(tracer) == 1000, "the copy")
        os.kill(tracer, signal.SIGSTOP)
        harness.wait_for(lambda: sampling.state(tracer) in "TZ", "the stop")
        # On a busy machine the copy may be over by now.
        os.kill(tracer, signal.SIGKILL if oom_score(tracer) == 1000 else signal.SIGCONT)
        self.assert_fails_as_usual(process)
        waiter.kill()

    @needs_registers
    def test_what_is_meant_for_heap_dump_misses_the_second_process(self):
        process, waiter, tracer = self.wait_without_perf()
        self.assertEqual(Path(f"/proc/{tracer}/cmdline").read_bytes().rstrip(b"\0"), b"pipespy-tracer")
        self.assertEqual((oom_score(waiter.pid), oom_score(tracer)), (1000, oom_score(os.getpid())))
        os.killpg(waiter.pid, signal.SIGKILL)
        harness.wait_for(lambda: not moments.tracer(process.pid), "the release")
        self.assert_fails_as_usual(process)


@harness.per_version
class Pools(moments.TestCase):
    @on_versions("7.4", "8.4")
    def test_a_short_request_is_dumped_at_its_error(self, version):
        pool = self.pool(version, workers=2, opcache=True)
        waiter = self.wait_on("oom", "-P", f"-f {pool.name}")
        pool.get(SCRIPT, QUERY_STRING="none")
        output = pool.get(SCRIPT, QUERY_STRING="endless")
        self.finish(waiter)
        self.assert_explains(output, "load", ROWS)

    def test_the_master_stands_for_its_workers_and_exit_for_the_end_of_a_request(self):
        pool = self.pool()
        waiter = self.wait_on("exit", "-p", pool.master.pid)
        pool.get(SCRIPT, QUERY_STRING="none")
        self.assertIn(f"pid {pool.workers()[0]} at the end", self.finish(waiter))
        self.assertEqual(self.report()["retainers"][0]["path"], "$survivor")

    def test_the_slow_log_still_works(self):
        log = self.dir / "slow.log"
        pool = self.pool(settings=f"slowlog={log}\nrequest_slowlog_timeout=1")
        page = self.dir / "slow.php"
        page.write_text(f"<?php function dawdle() {{ while (!@file_get_contents('{log}')) usleep(9000); }}"
                        f"dawdle(); require '{SCRIPT}';")
        waiter = self.wait_on("oom", "-P", f"-f {pool.name}")
        output = pool.get(page, QUERY_STRING="endless")
        self.finish(waiter)
        self.assertIn("dawdle()", log.read_text())
        self.assert_explains(output, "load", ROWS)

    def test_a_worker_goes_on_if_we_are_killed_while_its_breakpoint_has_it_stopped(self):
        pool = self.pool()
        [worker] = pool.workers()
        waiter = self.wait_on("oom", "-p", worker)
        waiter.send_signal(signal.SIGSTOP)
        self.wait_for_state(waiter.pid, "T")
        with ThreadPoolExecutor() as threads:
            answer = threads.submit(pool.get, SCRIPT, QUERY_STRING="endless")
            self.wait_for_state(worker, "T")
            waiter.kill()
            self.assertIn("Allowed memory size", answer.result())
        self.assertEqual(pool.workers(), [worker])

    @needs_registers
    def test_without_perf_events_a_pool_is_refused(self):
        result = harness.run([*moments.without_perf(), harness.tool("heap-dump"), "--when=oom", "-p",
                              self.pool().workers()[0]], stdout=subprocess.DEVNULL)
        self.assert_refused(result, 1, "needs perf events")
