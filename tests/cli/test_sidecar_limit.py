"""Scripts that die at memory_limit: the dump, the stack at the error, and the client's manners."""

import json
import signal
import socket
from pathlib import Path

import fpm
import harness
import sidecars

WAYS = ["local", "generator", "pending", "callback", "magic", "destructor"]
LATER = "later: Allowed memory size | "


def unwinds(version):
    """Whether that build frees a script's frames and locals before it calls shutdown functions."""
    return b"zend_handle_delayed_oom" in Path(harness.php_file(version, "bin/php")).read_bytes()


def newest_with_frames():
    return next(version for version in reversed(harness.PHP_VERSIONS) if not unwinds(version))


def finding(report):
    found, = (item for item in report["findings"] if item["kind"] == "memory_limit_hit")
    return found


@harness.per_version
class AtTheLimit(sidecars.TestCase):
    def assert_true_stack(self, output, report):
        """It is the one that debug_backtrace() gave."""
        self.assertEqual(report["meta"]["memory_limit_error"]["stack"], "whole")
        ours = [[call["function"], call["line"]] for call in report["call_stack"]]
        if ours[0][0] == "str_repeat":
            del ours[0]
        self.assertEqual(ours, json.loads(output.splitlines()[0]))

    def check_ways(self, php, ways):
        for way in ways:
            with self.subTest(way):
                output = self.die(way, php)
                report, meta = self.take_dump()
                self.assertTrue(output.endswith(f"{LATER}\n"), output)
                self.assert_true_stack(output, report)
                self.assertRegex(finding(report)["facts"]["path"],
                                 r"::\$kept$" if way == "generator" else r"^fill\(\)::\$rows$")
                self.assertEqual(len(meta["call_trace"]), len(report["call_stack"]))

    @harness.for_each_php
    def test_the_stack_is_the_one_at_the_error_or_is_said_to_be_lost(self, version):
        self.serve()
        if not unwinds(version):
            self.check_ways(harness.php(version), WAYS)
            return
        self.die("local", harness.php(version))
        report, _ = self.take_dump()
        self.assertEqual(report["meta"]["memory_limit_error"]["stack"], "lost")
        self.assertNotIn("function", finding(report)["facts"])
        self.assertRegex(self.text_report(), "far below the peak.*--when=5M.*at the error is lost")

    def test_opcache_and_the_jit_change_the_sizes_of_frames(self):
        self.serve()
        self.check_ways(harness.php("7.4", opcache=True), ["local", "magic"])
        self.check_ways(harness.php(newest_with_frames(), jit=True), ["generator", "pending"])

    def request_from_fpm(self, version, way):
        self.serve()
        pool = fpm.Pool(self, version, opcache=True)
        harness.wait_for(lambda: sidecars.listens(pool.socket), "FPM's socket")
        output = pool.get(sidecars.DYING, WAY=way, SOCKET=str(self.socket))
        self.assertIn(LATER, output)
        report, meta = self.take_dump()
        self.assertEqual([meta["pid"]], pool.workers())
        self.assertEqual((meta["trigger"], meta["memory_limit_error_file"]), ("memory_limit", sidecars.DYING))
        return output, report

    def test_an_fpm_request_is_killed_by_a_global(self):
        output, report = self.request_from_fpm("8.2", "global")
        self.assertEqual(finding(report)["facts"]["path"], "$cache")
        if not unwinds("8.2"):
            self.assert_true_stack(output, report)
            self.assertIn("memory_limit was hit in fill_global", self.text_report())

    def test_an_fpm_request_is_killed_by_a_local(self):
        output, report = self.request_from_fpm("7.4", "local")
        self.assert_true_stack(output, report)
        text = self.text_report()
        self.assertRegex(text, r"when memory_limit was hit 0 .*was hit in fill at.*holder is fill\(\)::\$rows")
        self.assertNotIn("php-watch", text)

    def test_one_allocation_inside_a_built_in(self):
        self.serve()
        output = self.die("built-in", harness.php("7.4"))
        report, _ = self.take_dump()
        self.assert_true_stack(output, report)
        self.assertEqual(report["call_stack"][0]["function"], "str_repeat")
        self.assertRegex(self.text_report(), "in huge at .* asking for 1.0 GiB why That one allocation is the cause")

    def test_low_usage_is_put_down_to_its_true_cause(self):
        self.serve()
        for way, cause in (("scattered", "scattered over"), ("after-a-peak", "That one allocation"),
                           ("output", "output buffers")):
            with self.subTest(way):
                self.die(way, harness.php("7.4"), limit="16M")
                self.assertIn(cause, finding(self.take_dump()[0])["hypothesis"])

    def test_a_stack_of_several_pages_and_a_runaway_recursion(self):
        self.serve()
        output = self.die("deep", harness.php("7.4"), limit="12M")
        report, _ = self.take_dump()
        self.assert_true_stack(output, report)
        self.assertEqual(finding(report)["facts"]["path"], "fill()::$rows")
        self.die("recursion", harness.php("7.4"))
        report, meta = self.take_dump()
        names = [call["function"] for call in report["call_stack"]]
        self.assertEqual((set(names[:-2]), names[-2:]), ({"descend"}, ["run", "<main>"]))
        self.assertGreater(len(names), 10000)
        self.assertIn("recursion", finding(report)["next_checks"][0])
        self.assertIn("deep_recursion", [item["kind"] for item in report["findings"]])
        self.assertEqual(len(meta["call_trace"]), 257)

    def test_of_an_error_in_a_fiber_only_the_outer_calls_are_claimed(self):
        self.serve()
        output = self.die("fiber", harness.php(newest_with_frames()))
        report, _ = self.take_dump()
        self.assertEqual(report["meta"]["memory_limit_error"]["stack"], "outer")
        self.assertEqual([[call["function"], call["line"]] for call in report["call_stack"]],
                         json.loads(output.splitlines()[0])[1:])

    def test_frames_that_do_not_end_at_the_error_are_not_shown(self):
        self.serve()
        for shift, expected in ((0, "whole"), (1, "lost")):
            script = self.dir / "shifted.php"
            script.write_text(f"""<?php register_shutdown_function(function () {{
                $s = stream_socket_client('unix://{self.socket}'); $e = error_get_last();
                fwrite($s, json_encode(['command' => 'dump', 'file' => $e['file'], 'line' => $e['line'] + {shift}]));
                fwrite($s, "\\n"); fgets($s); }});
                function f($n) {{ return str_repeat('x', $n); }} f(1 << 30);""")
            harness.run(harness.php("7.4") + [script])
            report, meta = self.take_dump()
            self.assertEqual(meta["memory_limit_error_stack"], expected)
            self.assertEqual("f" in [call["function"] for call in report["call_stack"]], expected == "whole")


class Client(sidecars.TestCase):
    def test_without_a_sidecar_the_application_goes_on(self):
        self.assertRegex(self.die("global"), r"^\[.*\]\nlater: Allowed memory size \| cannot connect to .*\n$")
        self.assertIn(f"HeapSidecar: no heap dump was taken: cannot connect to {self.socket}", self.php_log.read_text())

    def test_a_refusal_is_logged_once_and_a_dump_is_not(self):
        self.serve("--disk-limit=100M")
        self.php_says(f"""S::snapshot(); ftruncate(fopen('{self.dumps}/old.dump', 'w'), 100 << 20);
            S::snapshot(); S::snapshot();""")
        self.assertRegex(self.php_log.read_text(), r"^\[.*\] HeapSidecar: .*the disk limit is reached.*\n$")

    def test_it_gives_up_on_a_stopped_sidecar_which_then_dumps_nothing(self):
        server = self.serve()
        server.send_signal(signal.SIGSTOP)
        try:
            self.assertRegex(self.die("global", patience=0.2), r"Allowed memory size \| .* no reply in 0.2 s\n$")
        finally:
            server.send_signal(signal.SIGCONT)
        self.round_trip()
        harness.wait_for(lambda: not self.jobs(server), "the end of its job")
        self.assertEqual(list(self.dumps.iterdir()), [])

    def test_a_reply_without_end_does_not_keep_it(self):
        self.socket.parent.mkdir()
        with socket.socket(socket.AF_UNIX) as mock:
            mock.bind(str(self.socket))
            mock.listen()
            mock.settimeout(harness.TIMEOUT)
            php = self.start(harness.php() + ["-dmemory_limit=4M", "-derror_log=/dev/null", "-r", self.client_code(
                "exit(S::snapshot() === '' && strpos(S::lastError(), 'no reply') ? 0 : 1);", 0.3)])
            with mock.accept()[0] as connection, self.assertRaises(ConnectionError):
                while True:
                    connection.sendall(b"x" * 1000)
        self.assertEqual(php.wait(harness.TIMEOUT), 0)

    def test_the_error_handler_and_the_last_error_are_left_alone(self):
        self.assertEqual(self.php_says("""@trigger_error('mine');
            set_error_handler(function ($type, $message) { echo "handled $message"; });
            S::snapshot(); echo error_get_last()['message'], ' '; trigger_error('next');"""), "mine handled next")

    def test_other_endings_ask_for_nothing(self):
        self.serve()
        for code in ("", "exit;", "undefined();"):
            harness.run(harness.php() + ["-r", self.client_code(f"S::register(); {code}")])
        self.assertEqual(list(self.dumps.iterdir()), [])

    def test_it_needs_no_extension_and_sends_any_bytes(self):
        self.serve()
        path = self.php_says(r"""echo S::snapshot("é\"\\\0", ['bytes' => "a\xff", 'n' => 1.5, 'list' => [1]]);""",
                             [harness.php_file("7.4", "bin/php"), "-n"])
        self.assertTrue(Path(path).is_file(), path)
        _, meta = self.take_dump()
        self.assertEqual((meta["label"], meta["metadata"]), ('é"\\\0', {"bytes": "a?", "n": 1.5, "list": None}))
