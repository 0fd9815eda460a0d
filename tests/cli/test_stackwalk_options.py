"""php-stackwalk's options, and php-eg-addr."""

import re
import time
from pathlib import Path

import harness
import sampling
from sampling import Frame


class Options(sampling.TestCase):
    def test_the_bare_output_is_frames_and_a_blank_line(self):
        php = self.start_asleep("\nfunction f() { sleep(600); }\nf();")
        result = self.stackwalk("-p", php.pid, "-l", 2, "--bare")
        self.assertEqual(result.stdout.decode(),
                         f"0 sleep <internal>:-1\n1 f {php.script}:2\n2 <main> {php.script}:3\n\n" * 2)
        self.assert_refused(result, 0, f"pid {php.pid}: engine ", " 2 taken, 0 idle, ", " 0 lost")

    def test_any_other_period_is_on_every_sample(self):
        php = self.start_asleep()
        for options, period in ((["-H", 1000], "1000"), (["-s", 2500000], "2500"), (["--rate-hz=300"], "3333"),
                                (["-H", 5, "-s", 10101010], None), (["-s", 1], "1")):
            samples = self.samples("-p", php.pid, "-l", 3, *options)
            self.assertEqual([sample.comments.get("period_us") for sample in samples], [period] * 3)

    def test_a_time_limit_accounts_for_every_tick(self):
        php = self.start_asleep()
        result = self.stackwalk("-p", php.pid, "-H", 200, "-i", 500)
        counts = sampling.closing_line(result.stderr)[1]
        self.assertEqual(counts["wanted"], 100)
        self.assertEqual(counts["taken"], len(sampling.parse(result.stdout)))

    def test_a_time_limit_does_not_wait_for_the_next_tick(self):
        php = self.start_asleep()
        self.assertEqual(len(self.samples("-p", php.pid, "-s", 3000 * 10**9, "-i", 200)), 1)

    def test_max_depth_keeps_the_innermost_frames(self):
        php = self.start_asleep("function f($n) { $n ? f($n - 1) : sleep(600); } f(100);")
        for depth, expected in ((1, ["sleep"]), (3, ["sleep", "f", "f"]), (-1, ["sleep"] + ["f"] * 101 + ["<main>"])):
            self.assertEqual(sampling.names(self.samples("-p", php.pid, "-l", 1, "-n", depth)[0]), expected)
        self.assertEqual(self.samples("-p", php.pid, "-l", 1, "-n", 0), [])

    def test_verbose_fields_add_time_and_pid(self):
        php = self.start_asleep()
        before = time.time()
        sample, = self.samples("-p", php.pid, "-l", 1, "-d", "pt")
        self.assertEqual(list(sample.comments), ["call", "call_number", "state", "trace_ts", "pid"])
        self.assertEqual(sample.comments["pid"], str(php.pid))
        self.assertRegex(sample.comments["trace_ts"], r"^\d+\.\d{6}$")
        self.assertTrue(before <= float(sample.comments["trace_ts"]) <= time.time())
        sample, = self.samples("-p", php.pid, "-l", 1, "-dpt", "-dT")
        self.assertEqual(list(sample.comments), ["call", "call_number", "state", "pid"])

    def test_output_goes_to_a_file_and_quiet_says_nothing(self):
        php = self.start_asleep()
        result = self.stackwalk("-p", php.pid, "-l", 2, "-q", "-o", self.dir / "t.%d.txt")
        self.assertEqual((result.returncode, result.stdout, result.stderr), (0, b"", b""))
        trace, = self.dir.glob("t.[0-9]*.txt")
        self.assertEqual(len(sampling.parse(trace.read_bytes())), 2)

    def test_an_rbt_name_points_to_rbt_encode(self):
        self.assert_refused(self.stackwalk("-p", 1, "-o", self.dir / "t.rbt"), 1, "| rbt-encode")
        self.assertFalse((self.dir / "t.rbt").exists())

    def test_bad_usage_is_one_message_and_status_one(self):
        for options, phrase in (([], "-p PID"), (["-p", 0], "-p needs"), (["-p"], "-p needs a value"),
                                (["-H", "fast"], "'fast'"), (["-H", 0], "-H needs"), (["-n", -2], "-n needs"),
                                (["-V", "8.2"], "73, 74, 80"), (["-V", 56], "'56'"), (["-x", "zz"], "hexadecimal"),
                                (["-d", "z"], "-d needs"), (["--engine=warp"], "'warp'")):
            self.assert_refused(self.stackwalk(*options), 1, phrase)

    def test_help_and_version(self):
        for program in ("php-stackwalk", "php-eg-addr"):
            self.assertIn(b"Example", self.succeed([harness.tool(program), "--help"]).stdout)
            self.assertRegex(self.succeed([harness.tool(program), "--version"]).stdout.decode(),
                             rf"^{program} \(pipespy\) \d+\.\d+\.\d+\n$")


@harness.per_version
class ExecutorGlobals(sampling.TestCase):
    @harness.for_each_php
    def test_the_address_is_the_one_that_binutils_computes(self, version):
        php = self.start_asleep(command=harness.php(version))
        program = harness.php(version)[0]
        symbols = self.succeed([harness.need("nm"), "-D", program]).stdout.decode()
        offset = int(re.search(r"^(\w+) B executor_globals$", symbols, re.M).group(1), 16)
        base = int(Path(f"/proc/{php.pid}/maps").read_text().split("-")[0], 16)

        printed = self.succeed([harness.tool("php-eg-addr"), "-p", php.pid]).stdout.decode()
        self.assertEqual(printed, f"{base + offset:#x}\n")
        for address in (printed.strip(), printed.strip()[2:]):
            sample, = self.samples("-p", php.pid, "-l", 1, "-x", address, "-V", version.replace(".", ""))
            self.assertEqual(sample.frames[0], Frame("sleep", "<internal>", -1))

    def test_bad_usage_is_status_two(self):
        self.assert_refused(harness.run([harness.tool("php-eg-addr")]), 2, "-p PID")
        for command in ["php-eg-addr"], ["php-peek", "global::$argv"]:
            for pids in ["-p", "1,2"], ["-p", 1, "-p", 2]:
                self.assert_refused(harness.run([harness.tool(command[0]), *pids, *command[1:]]), 2, "one pid")
