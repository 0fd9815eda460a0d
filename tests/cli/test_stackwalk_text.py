"""The options of php-stackwalk that shape and sift its text, and how they are spelt."""

import glob
import json
import shutil
import subprocess
import sys

import harness
import sampling

NESTED = "\nfunction c() { sleep(600); }\nfunction b() { c(); }\nfunction a() { b(); }\na();"
WAITING = "# state = waiting\n"
TWO_NAPS = "for (;;) { usleep(3000); time_nanosleep(0, 3000000); }"


class Parked(sampling.TestCase):
    def setUp(self):
        super().setUp()
        self.php = self.start_asleep(NESTED)
        self.lines = ["0 sleep <internal>:-1\n"] + [
            f"{depth} {name} {self.php.script}:{depth + 1}\n" for depth, name in enumerate("c b a <main>".split(), 1)]
        self.whole = "".join(self.lines) + WAITING + "\n"

    def text(self, *options):
        command = [harness.tool("php-stackwalk"), "-p", self.php.pid, "-l", 1, "-dPT", *options]
        return sampling.without(sampling.REQUEST_KEYS, self.succeed(command).stdout)


class Shaping(Parked):
    def test_a_single_line_has_tabs_between_its_parts(self):
        parts = "".join(self.lines) + f"{WAITING}# pid = {self.php.pid}\n"
        self.assertEqual(self.text("-1", "-dp"), parts.replace("\n", "\t") + "\n")

    def test_outer_depth_leaves_a_counted_gap(self):
        lines = self.lines
        for options, kept in ((["-N", 2], ["0 <elided:3> <elided>:-1\n"] + lines[3:]),
                              (["-n", 1, "-N", 1], [lines[0], "1 <elided:3> <elided>:-1\n", lines[4]]),
                              (["-n", 2, "-N", 2], lines[:2] + ["2 <elided:1> <elided>:-1\n"] + lines[3:]),
                              (["-n", 2, "-N", 0], lines[:2] + ["2 <elided:3> <elided>:-1\n"]),
                              (["-n", 2, "-N", 3], lines), (["-N", 5], lines), (["-N", 1, "-N", -1], lines)):
            self.assertEqual(self.text(*options), "".join(kept) + WAITING + "\n", options)

    def test_outer_depth_reaches_the_end_of_a_deep_stack_or_shows_none(self):
        code = "function down($n) { $n ? down($n - 1) : sleep(600); } down(%d);"
        self.php = self.start_asleep(code % 9999)
        self.assertEqual(self.text("-n", 1, "-N", 1),
                         f"{self.lines[0]}1 <elided:10000> <elided>:-1\n10001 <main> {self.php.script}:1\n"
                         f"{WAITING}\n")
        self.php = self.start_asleep(code % 300000)
        self.assertEqual(self.text("-n", 1, "-N", 1), f"{self.lines[0]}1 <elided> <elided>:-1\n{WAITING}\n")

    def test_a_peeked_variable_stays_with_its_frame_across_the_gap(self):
        self.php = self.start_asleep("function f($n) { $n ? f($n - 1) : sleep(600); }\nf(5);")
        place = f"{self.php.script}:1"
        self.assertEqual(self.text("-n", 2, "-N", 2, "-e", f"n@{place}"),
                         f"{self.lines[0]}# varpeek n@{place} = 0\n1 f {place}\n2 <elided:4> <elided>:-1\n"
                         f"# varpeek n@{place} = 5\n6 f {place}\n7 <main> {self.php.script}:2\n{WAITING}\n")

    def test_a_sample_over_the_buffer_size_is_dropped_and_counted(self):
        self.assertEqual(self.stackwalk("-p", self.php.pid, "-l", 1, "-b", len(self.whole)).stdout.decode(), self.whole)
        roomy, = self.samples("-p", self.php.pid, "-l", 1, "-b", 4096)
        self.assertEqual(roomy.comments.keys(), self.samples("-p", self.php.pid, "-l", 1)[0].comments.keys())
        stateless = self.whole.replace(WAITING, "")
        self.assertEqual(self.text("-i", 2000, "-b", len(stateless)), stateless)
        result = self.stackwalk("-p", self.php.pid, "-l", 1, "-i", 50, "-b", len(stateless) - 1)
        counts = sampling.closing_line(result.stderr)[1]
        self.assertEqual((result.stdout, counts["oversized"]), (b"", counts["taken"]))
        self.assertGreater(counts["taken"], 0)

    def test_a_cut_sample_keeps_whole_lines_and_its_ending(self):
        two = "".join(self.lines[:2])
        ending = f"{WAITING}# pid = {self.php.pid}\n\n"
        self.assertEqual(self.text("-c", "-dp", "-b", len(two + ending)), two + ending)
        self.assertEqual(self.text("-c", "-dp", "-b", len(two + ending) - 1), self.lines[0] + ending)
        self.assertEqual(self.text("-c", "-i", 2000, "-b", len(self.lines[0]) + 1), self.lines[0] + "\n")
        self.assertEqual(self.text("-c", "-dp", "-b", 5, "-i", 30), "")

    def test_a_filter_is_posix_and_sees_lines_but_not_the_ending(self):
        for options in (["-f", "^2 b [[:print:]]+:3$"], ["-dp", "-dP", "-F", r"\d{9}"], ["-F", "(e|l) =|waiting$"]):
            self.assertEqual(self.text(*options), self.whole, options)
        for options in (["-F", "^1 (c|d) "], ["-f", "sleep.*main"], ["-dpt", "-H", 500, "-f", "pid =|_ts =|_us ="]):
            self.assertEqual(self.text("-i", 30, *options), "", options)

    def test_filtered_samples_do_not_count_towards_the_limit(self):
        php = self.start_php(TWO_NAPS)
        for flag, leaf in (("-f", "usleep"), ("-F", "time_nanosleep")):
            samples = self.samples("-p", php.pid, "-H", 2000, "-l", 25, flag, "^0 (usleep|<main>)")
            leaves = [sampling.names(sample)[0] for sample in samples]
            self.assertEqual([name.replace("<main>", "usleep") for name in leaves], [leaf] * 25)


class Spelling(Parked):
    def test_abbreviations_mean_what_they_do_in_phpspy(self):
        for options in (["--php", "82"], ["--ph=auto"], ["--o", "-"], ["--max", -1], ["--max-d=9"], ["--cl=wall"]):
            result = self.stackwalk("--pi", self.php.pid, "--lim=1", "-dPT", *options)
            self.assertEqual(sampling.without(sampling.REQUEST_KEYS, result.stdout), self.whole, options)
            self.assert_refused(result, 0, " 1 taken")

    def test_some_options_are_accepted_and_do_nothing(self):
        options = ["-#", "why", "-@", "--comment=why", "--nothing", "-j", "fout", "-J", "m", "-c", "-w", "libphp[78]?"]
        self.assertEqual(self.text(*options), self.whole)

    def test_what_is_not_wholly_understood_is_refused_except_for_phpspy(self):
        trace = self.dir / "t.txt"
        for options, phrase, complaint in (
                (["-Z"], "option -Z", True), (["-cZ@"], "option -Z", True), (["--clok=cpu"], "--clok", True),
                (["--child"], "--child", True), (["--top=1"], "takes no value", True), (["-l", "1k"], "'1k'", True),
                (["-q", "-Z"], "option -Z", False), (["-p", self.php.pid], "pgrep -d,", False),
                ([2, "-i", 200], "pgrep -d,", False), (["--", "php", "job.php"], "'php' belongs to no option", False),
                (["-P", "none"], "just one of", False), (["-f", "none", "-F", "none"], "one -f or -F", False)):
            with self.subTest(options):
                trace.write_text("earlier")
                start = ["-o", trace, "-l", 1, "-p", self.php.pid]
                self.assert_refused(self.stackwalk(*start, *options), 1, phrase)
                self.assertEqual(trace.read_text(), "earlier")
                result = self.succeed([harness.tool("php-stackwalk"), "--phpspy", *start, *options])
                self.assertEqual(len(sampling.parse(trace.read_text())), 1)
                self.assertEqual(phrase in result.stderr.decode(), complaint)

    def test_a_pattern_takes_no_operand_and_no_second_pattern(self):
        for options, phrase in ((["-P", "-f", self.php.script], "needs quotes"),
                                (["-P", "none", "--target-regex=none"], "just one of"),
                                (["-P", "none", "-t", "-o", self.dir / "t.txt"], "-t and -o")):
            self.assert_refused(self.stackwalk("-i", 10, *options), 1, phrase)

    def test_a_limit_that_is_no_number_is_no_limit_for_phpspy_alone(self):
        for limit in "many", -1, "":
            options = ["-p", self.php.pid, "-l", 1, "-l", limit, "-H", 200, "-i", 100]
            self.assert_refused(self.stackwalk(*options), 1, "-l needs")
            self.assertIn(b"no limit", self.succeed([harness.tool("php-stackwalk"), "--phpspy", *options]).stderr)

    def test_bad_values_are_refused(self):
        for options, phrase in ((["-f", "("], "POSIX"), (["-w", "[a"], "-w needs"), (["-b", 0], "-b needs"),
                                (["-N", -2], "-N needs"), (["-j", "xml"], "'xml'"),
                                (["-t", "-j", "callgrind"], "exclude")):
            self.assert_refused(self.stackwalk("-p", self.php.pid, *options), 1, phrase)


class Library(sampling.TestCase):
    def test_a_pattern_picks_one_of_two_interpreters(self):
        libraries = glob.glob("/usr/lib/libphp[0-9].[0-9].so")
        if not libraries:
            self.skipTest("libphp-embed is not installed; contrib/bootstrap test installs it")
        host = """if True:
            import ctypes, sys, threading
            def run(path, name):
                php = ctypes.CDLL(path)
                php.php_embed_init(0, None)
                ready.release()
                php.zend_eval_string(b"function %s() { sleep(600); } %s();" % (name, name), None, b"code")
            ready = threading.Semaphore(0)
            for name in ("left", "right"):
                threading.Thread(target=run, args=(f"{sys.argv[1]}/{name}.so", name.encode())).start()
                ready.acquire()
            print("ready", flush=True)"""
        for name in ("left", "right"):
            shutil.copy(libraries[0], self.dir / f"{name}.so")
        process = self.start([sys.executable, "-c", host, self.dir], stdout=subprocess.PIPE,
                             env={"PHP_INI_SCAN_DIR": "", "PHPRC": self.dir})
        self.assertEqual(process.stdout.readline(), b"ready\n")
        for name in ("left", "right"):
            sample, = self.samples("-p", process.pid, "-l", 1, "-f", "^0 sleep", "-w", rf"/{name}\.so$")
            self.assertEqual(sampling.names(sample)[1], name)


@harness.per_version
class Opcodes(sampling.TestCase):
    CODE = """
        class Slow { function __get($name) { sleep(600); } function run() { return $this->missing; } }
        function pass() { yield from [(new Slow())->run()]; }
        eval('foreach (pass() as $_);');"""

    @harness.for_each_php
    def test_each_frame_names_the_instruction_that_it_stands_on(self, version):
        php = self.start_asleep(self.CODE, harness.php(version))
        for sample in self.samples("-p", php.pid, "-l", 2, "-H", 1000, "--opcodes"):
            self.assertEqual(sample.comments["opcodes"].split(), [
                "-", "ZEND_DO_ICALL", "ZEND_FETCH_OBJ_R", "ZEND_DO_FCALL", "ZEND_FE_RESET_R", "ZEND_INCLUDE_OR_EVAL"])

    def test_opcodes_reach_the_ranking(self):
        php = self.start_asleep(self.CODE)
        text = self.stackwalk("-p", php.pid, "-l", 2, "--opcodes", "-n", 3, "-N", 1).stdout
        trace = self.succeed([harness.tool("rbt-encode")], text).stdout
        report = self.succeed([harness.tool("rbt-analyze"), "--with-opcode"], trace).stdout.decode()
        self.assertRegex(report, r"Slow::run .*ZEND_FETCH_OBJ_R")
        self.assertRegex(report, r"<main> .*ZEND_INCLUDE_OR_EVAL")
        self.assertEqual(json.loads(self.succeed([harness.tool("rbt-analyze"), "--json"], trace).stdout)["samples"], 2)
