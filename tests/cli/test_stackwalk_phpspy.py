"""php-stackwalk with phpspy's defaults. The expected bytes are those that phpspy 0.8.0 prints."""

import os
import signal
import subprocess

import harness
import sampling

ENDED = b"process_vm_readv: No such process\n"
POOL_ENDED = b"main_pgrep finished gracefully\n"


@harness.per_version
class Phpspy(sampling.TestCase):
    def setUp(self):
        super().setUp()
        self.link = self.dir / "phpspy"
        self.link.symlink_to(harness.tool("php-stackwalk"))

    def phpspy(self, *options, **run_options):
        return harness.run([self.link, *options], cwd=self.dir, **run_options)

    def start_phpspy(self, *options):
        """Returns once it has printed a sample."""
        process = self.start([self.link, *options], cwd=self.dir, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.assertRegex(process.stdout.readline(), b"^0 ")
        return process

    def adopt_command(self, process):
        """Takes its pid from the trace, and sees that it is ended."""
        child = int(next(line for line in process.stdout if line.startswith(b"# pid")).split()[-1])
        self.addCleanup(os.kill, child, signal.SIGKILL)
        return child

    @harness.for_each_php
    def test_frames_are_named_as_phpspy_names_them(self, version):
        included = self.dir / "included.php"
        included.write_text("<?php\n\neval('$f();');")
        php = self.start_asleep(f"""
            trait T {{ function original($f) {{
                include '{included}'; }} }}
            class A {{ use T {{ original as alias; }} }}
            (new A())->alias(function () {{
                sleep(600);
            }});""", harness.php(version))
        closure = "{closure}" if version < "8.4" else f"{{closure:{php.script}:5}}"
        method = "original" if version < "8" else "alias"
        expected = (f"0 sleep <internal>:-1\n1 {closure} {php.script}:5\n2 A::<main> <internal>:-1\n"
                    f"3 A::<main> {included}:1\n4 A::{method} {php.script}:2\n5 <main> {php.script}:1\n\n")
        result = self.phpspy("-p", php.pid, "-l", 2, "-H", 1000)
        self.assertEqual((result.returncode, result.stdout.decode(), result.stderr), (0, expected * 2, b""))
        self.assertEqual(self.stackwalk("-p", php.pid, "-l", 1, "--phpspy").stdout.decode(), expected)

    def test_the_base_of_a_fiber_is_a_frame(self):
        php = self.start_asleep("function f() { sleep(600); } (new Fiber('f'))->start();")
        self.assertEqual(self.phpspy("-p", php.pid, "-l", 1).stdout.decode(),
                         f"0 sleep <internal>:-1\n1 f {php.script}:1\n2 <main> <internal>:-1\n"
                         f"3 Fiber::start <internal>:-1\n4 <main> {php.script}:1\n\n")

    def test_a_command_writes_to_files_and_its_status_is_dropped(self):
        code = "echo getmypid(); fwrite(STDERR, 'oops'); usleep(100000); exit(3);"
        result = self.phpspy(*harness.php(), "-r", code)
        self.assertEqual(result.returncode, 0)
        self.assertTrue(result.stderr.endswith(ENDED), result.stderr)
        out, = self.dir.glob("phpspy.*.out")
        self.assertEqual(out.name, f"phpspy.{out.read_text()}.out")
        self.assertEqual(out.with_suffix(".err").read_text(), "oops")

    def test_a_signal_ends_us_and_leaves_the_command(self):
        for limit in (0, 1):
            process = self.start_phpspy("-dp", "-l", limit, "-f", "sleep", *harness.php(), "-r", "sleep(60);")
            child = self.adopt_command(process)
            process.terminate()
            self.assertEqual(process.wait(harness.TIMEOUT), -signal.SIGTERM)
            self.assertIn(sampling.state(child), "RS")

    def test_idle_ticks_count_towards_the_limit(self):
        # PHP that waits for its script is running no code.
        php = self.start(harness.php(), stdin=subprocess.PIPE)
        result = self.phpspy("-p", php.pid, "-l", 3)
        self.assertEqual((result.returncode, result.stdout), (0, b""))

    def test_a_pool_has_no_pids_unless_asked_and_a_signal_is_a_clean_stop(self):
        php = self.start_asleep()
        pool = ["-P", f"-f {php.script}"]
        frames = f"0 sleep <internal>:-1\n1 <main> {php.script}:1\n"
        for options, expected in (([], frames), (["-dp"], f"{frames}# pid = {php.pid}\n")):
            result = self.phpspy(*pool, "-l", 1, *options)
            self.assertEqual((result.returncode, result.stdout.decode(), result.stderr),
                             (0, expected + "\n", POOL_ENDED))
        for options, status in ((pool, 0), (["-p", php.pid], -signal.SIGTERM)):
            process = self.start_phpspy(*options)
            process.terminate()
            self.assertEqual(process.wait(harness.TIMEOUT), status)

    def test_a_closed_pipe_ends_us_by_its_signal(self):
        process = self.start_phpspy("-dp", "-f", "sleep", *harness.php(), "-r", "sleep(60);")
        self.adopt_command(process)
        process.stdout.close()
        self.assertEqual(process.wait(harness.TIMEOUT), -signal.SIGPIPE)

    def test_failures_begin_with_the_lines_that_wrappers_match(self):
        php = self.start_asleep()
        gone = self.start(["true"])
        gone.wait()
        for options, status, start in (
                ([], 1, "Expected pid (-p), pgrep (-P), or command\n"),
                (["-p", 0], 1, "Expected integer >= 1 for -p, got '0'\n"),
                (["-H", "5x"], 1, "Expected integer for -H, got '5x'\n"),
                (["-V", "8.2"], 1, "main_pid: Unrecognized PHP version (8.2)\n"),
                (["-p", gone.pid], 1, "popen_read_line: No stdout; cmd=\nget_php_bin_path: Failed\n"),
                (["-p", php.pid, "-o", "/dev/full"], 1, "event_handler_fout: Write failed (No space left on device)\n"),
                (["-p", php.pid, "-b", 24, "-c", "-l", 1], 0,
                 "event_handler_fout_snprintf: Not enough space in buffer; truncating\n")):
            result = self.phpspy(*options)
            self.assertEqual((result.returncode, result.stderr.decode()[:len(start)]), (status, start))
            self.assertEqual(self.phpspy(*options, "-q").stderr, b"")

    def test_a_refusal_is_reported_as_a_failed_copy(self):
        if os.geteuid() != 0:
            self.skipTest("only root can act as two users")
        php = self.start_asleep()
        for target, status in ((["-p", php.pid], 1), (["-P", f"-f '{php.script}$'", "-i", 200], 0)):
            with sampling.unprivileged() as setting:
                result = harness.run(setting.sampler + ["--phpspy", *target])
            self.assertEqual(result.returncode, status)
            self.assertRegex(result.stderr.decode(), r"^copy_proc_mem: Failed to copy executor_globals; "
                             r"err=Operation not permitted raddr=0x\w+ size=\d+\nphp-stackwalk: .*belongs to root")

    def test_the_version_has_phpspys_form(self):
        self.assertRegex(self.phpspy("-v").stdout, rb"^phpspy v0\.8\.0 USE_ZEND=n COMMIT=pipespy-[\d.]+\n$")
