"""php-stackwalk --native: C frames, and their place among PHP's."""

import os
import re
import subprocess
import unittest
from collections import Counter
from itertools import product
from pathlib import Path

import harness
import probing
import sampling
import threads

CALLBACKS = harness.workload("callbacks.php")
MISSING = "<c-frames-missing>"


def is_native(frame):
    return frame.file == "[native]"


def split(frame):
    module, symbol, offset = re.fullmatch(r"(.*?)::(.*?)(?:\+0x(\w+))?", frame.function).groups()
    return module, symbol, int(offset or "0", 16)


def words(sample):
    """Innermost first, with C functions in brackets."""
    return " ".join(f"[{split(frame)[1]}]" if is_native(frame) else frame.function for frame in sample.frames)


def outline(sample):
    """The PHP frames, and the C frames at which PHP is entered or sorts."""
    landmarks = r"\[(execute_ex|zend_call_function|zend_generator_resume|zend_insert_sort)\]"
    return " ".join(word for word in words(sample).split() if word[0] != "[" or re.fullmatch(landmarks, word))


def backtrace(tid):
    """By eu-stack: the module, the symbol if any, and the address in the file, of each frame."""
    result = harness.run([harness.need("eu-stack"), "-1", "-m", "-b", "-p", tid], env={"DEBUGINFOD_URLS": ""})
    found = re.findall(r"^#\d+ +0x(\w+)(?: (\S+))? +- (.*)\n(?: +\[\w+\]@0x(\w+))?", result.stdout.decode(), re.M)
    return [(Path(module).name, symbol, int(pc, 16) - int(base or "0", 16)) for pc, symbol, module, base in found]


class NativeTestCase(sampling.TestCase):
    def setUp(self):
        super().setUp()
        if "HAVE_LIBDW 1" not in (harness.build() / "optional.h").read_text():
            self.assert_refused(self.stackwalk("--native", "-p", os.getpid()), 1, "--native", "without libdw")
            raise unittest.SkipTest("this build has no libdw")

    def begin(self, scene, command=None, **options):
        php = self.start((command or harness.php()) + [CALLBACKS, scene], stdout=subprocess.PIPE, **options)
        self.assertEqual(php.stdout.readline(), b"ready\n")
        return php

    def park(self, scene, command=None, **options):
        php = self.begin(scene, command, **options)
        harness.wait_for(lambda: sampling.state(php.pid) == "S", "PHP to sleep")
        return php

    def one(self, pid, *options):
        sample, = self.samples("--native", "-l", 1, "-p", pid, *options)
        return sample

    def assert_same_as_eu_stack(self, sample, tid):
        ours, theirs = [split(frame) for frame in sample.frames if is_native(frame)], backtrace(tid)
        self.assertNotIn(MISSING, sampling.names(sample))
        self.assertEqual([frame[0] for frame in ours], [frame[0] for frame in theirs])
        for (module, symbol, offset), (_, their_symbol, address) in zip(ours, theirs):
            if not their_symbol:
                self.assertEqual(int(symbol, 16) + offset, address)
            elif not module.startswith("libc"):  # where most functions have several names
                self.assertEqual(symbol, their_symbol)


@harness.per_version
class Parked(NativeTestCase):
    @harness.for_each_php
    def test_native_frames_are_those_of_eu_stack_with_the_sort_between_php_frames(self, version):
        php = self.park("in_usort", harness.php(version))
        sample = self.one(php.pid)
        self.assertEqual(outline(sample), "sleep park [execute_ex] [zend_call_function] [zend_insert_sort] "
                                          "usort in_usort <main> [execute_ex]")
        self.assertEqual([frame for frame in sample.frames if not is_native(frame)],
                         list(self.samples("-l", 1, "-p", php.pid)[0].frames))
        self.assert_same_as_eu_stack(sample, php.pid)

    def test_code_that_was_moved_to_huge_pages_keeps_its_names(self):
        # 8.1 has all of its code moved, and 8.5 the middle.
        for version in "8.1", "8.5":
            plain, moved = (self.park("in_usort", harness.php(version, opcache=True) + [
                "-derror_reporting=0", f"-dopcache.huge_code_pages={setting}"]).pid for setting in (0, 1))
            self.assertTrue(probing.has_moved_code(moved))
            self.assertEqual(self.one(moved).frames, self.one(plain).frames)

    def test_native_frames_lie_where_c_calls_back(self):
        scenes = {
            "in_built_in_callback": "sleep [zend_call_function] array_map",
            # The function whose variable is being destroyed has left PHP's stack, but not C's.
            "in_destructor": "sleep park Parker::__destruct [execute_ex] [zend_call_function] "
                             "[execute_ex] [zend_call_function] array_map",
            "in_generator": "sleep park parking_generator delegating_generator [execute_ex] [zend_generator_resume]",
            "in_include": "sleep park [execute_ex] [zend_call_function] array_map <main>",
            "in_read": "fgets",
        }
        for version, (scene, inner) in product(("7.3", "8.4"), scenes.items()):
            php = self.park(scene, harness.php(version))
            self.assertEqual(outline(self.one(php.pid)), f"{inner} {scene} <main> [execute_ex]")

    def test_native_frames_of_nested_fibers_and_their_resumers(self):
        for version in "8.1", "8.2", "8.4", "8.5":
            sample = self.one(self.park("in_fiber", harness.php(version)).pid)
            self.assertEqual(re.sub(r"{closure\S*", "closure", outline(sample)),
                             "sleep park [execute_ex] [zend_call_function] [zend_insert_sort] usort in_usort "
                             "[execute_ex] [zend_call_function] Fiber::start closure [execute_ex] [zend_call_function] "
                             "Fiber::resume [zend_call_function] array_map in_fiber <main> [execute_ex]")
            self.assertTrue(words(sample).endswith("[_start]"))

    def test_native_sampling_does_not_wake_a_sleeper(self):
        php = self.park("in_read")

        def switches():
            return re.findall(r"ctxt_switches:\s*(\d+)", Path(f"/proc/{php.pid}/status").read_text())

        before = switches()
        for sample in self.samples("--native", "-H", 1000, "-l", 50, "-p", php.pid):
            self.assertRegex(words(sample), r"poll\] .* fgets in_read <main> .*\[__libc_start_main\]")
        self.assertEqual(switches(), before)

    def test_native_frames_count_towards_depth_limits_and_variables_keep_their_frame(self):
        php = self.park("in_usort")
        whole = self.one(php.pid).frames
        self.assertEqual(self.one(php.pid, "-n", 3).frames, whole[:3])
        elided = sampling.Frame(f"<elided:{len(whole) - 5}>", "<elided>", -1)
        text = self.stackwalk("--native", "-l", 1, "-p", php.pid, "-n", 2, "-N", 3).stdout.decode()
        self.assertEqual(re.findall(r"^\d+ (\S+)", text, re.M),
                         [frame.function for frame in (*whole[:2], elided, *whole[-3:])])
        text = self.stackwalk("--native", "-l", 1, "-p", php.pid, "-e", f"items@{CALLBACKS}:1-999").stdout.decode()
        self.assertRegex(text, r"# varpeek items@.*\n\d+ in_usort ")

    def test_php_frames_outlast_a_native_stack_that_is_too_deep(self):
        php = self.start_asleep("function down($n) { $n ? array_map('down', [$n - 1]) : sleep(600); } down(4000);")
        result = self.stackwalk("--native", "-l", 1, "-p", php.pid)
        inner, outer = outline(sampling.parse(result.stdout)[0]).split(MISSING)
        self.assertRegex(inner, r"^sleep( down \[execute_ex\] \[zend_call_function\] array_map){500}")
        self.assertNotIn("down array_map", inner)
        self.assertEqual((inner + outer).split().count("down"), 4001)
        self.assertTrue(outer.endswith("array_map down <main>"))
        self.assertEqual(sampling.closing_line(result.stderr)[1]["partial"], 1)

    def test_native_names_come_from_the_right_debug_file_only(self):
        original, objcopy = harness.php_file(threads.ZTS, "bin/php"), harness.need("objcopy")
        stripped, debug = self.dir / "php", self.dir / "php.debug"
        self.succeed([objcopy, "--strip-debug", original, debug])
        self.succeed([objcopy, "--strip-all", f"--add-gnu-debuglink={debug}", debug, stripped])
        php = self.park("in_usort", [stripped, "-n"])
        self.assertIn("[zif_usort] usort", words(self.one(php.pid)))
        debug.unlink()
        debug.symlink_to(harness.php_file("8.1", "bin/php"))
        self.assertRegex(words(self.one(php.pid)), r"\[0x\w+\] usort")
        stripped.unlink()
        self.assertIn("php::zend_insert_sort", " ".join(sampling.names(self.one(php.pid))))

    def test_native_names_come_from_a_debug_file_by_build_id(self):
        if not Path("/usr/share/doc/libc6-dbg").exists():
            raise unittest.SkipTest("libc6-dbg is not installed; contrib/bootstrap test installs it")
        php = self.park("in_usort", [harness.need("php"), "-n"])
        self.assertIn("[__libc_start_call_main]", words(self.one(php.pid)))

    def test_native_frames_of_each_thread(self):
        host = threads.Host(self)
        names = {host.add_sleeper(name).tid: name for name in ("first", "second")}
        samples = {int(sample.comments["tid"]): sample for sample in self.samples("--native", "-l", 6, "-p", host.pid)}
        self.assertEqual(samples.keys(), names.keys())
        for tid, sample in samples.items():
            self.assertEqual(outline(sample), f"sleep {names[tid]} <main> [execute_ex]")
            self.assert_same_as_eu_stack(sample, tid)

    def test_native_anytime_samples_a_target_that_runs_no_php(self):
        php = self.start(harness.php() + ["-S", "127.0.0.1:0", "-t", self.dir], stderr=subprocess.PIPE)
        self.assertIn(b"started", php.stderr.readline())
        harness.wait_for(lambda: sampling.state(php.pid) == "S", "PHP to wait for a request")
        self.assertEqual(self.samples("--native", "-i", 30, "-p", php.pid), [])
        alone, = self.samples("--native-anytime", "-l", 1, "-p", php.pid)
        in_pool, = self.samples("--native-anytime", "-l", 1, "--follow", "-p", php.pid)
        self.assertEqual(alone.frames, in_pool.frames)
        self.assertTrue(all(map(is_native, alone.frames)))
        self.assert_same_as_eu_stack(alone, php.pid)

    def test_native_frames_survive_the_pipeline(self):
        text = self.stackwalk("--native", "-l", 3, "-p", self.park("in_usort").pid).stdout
        trace = self.succeed([harness.tool("rbt-encode")], text).stdout
        self.assertEqual(sampling.parse(self.succeed([harness.tool("rbt-decode")], trace).stdout), sampling.parse(text))
        self.assertIn(b"zend_insert_sort", self.succeed([harness.tool("rbt-analyze"), "--top=50"], trace).stdout)
        self.assertRegex(self.succeed([harness.tool("rbt-to-folded")], trace).stdout.decode(),
                         r";usort;.*zend_insert_sort.*;park;sleep;.* 3\n$")

    def test_native_refuses_an_engine_that_has_no_registers(self):
        result = self.stackwalk("--native", "--engine=remote", "-p", os.getpid())
        self.assertEqual(result.returncode, 1)
        self.assertIn(b"--engine=remote", result.stderr)

    def test_native_support_links_no_program_to_libdw(self):
        self.assertNotIn(b"libdw", self.succeed([harness.need("readelf"), "-d", harness.tool("php-stackwalk")]).stdout)


# What keep_sorting() can be doing, however the VM and the sort are named.
VM = r"\[(execute_ex[^]]*|JIT\$[^]]*|TRACE-[^]]*|ESCAPE-[^]]*|EXIT-[^]]*)\]"
C = rf"(?:(?!{VM})\[[^]]*\] )*"
CALLBACK = rf"{C}((md5|strcmp) )?(compare )?({VM} )?\[zend_call_function[^]]*\] {C}\[zend_(insert_)?sort\] "
SORTING = re.compile(rf"({CALLBACK})?{C}(usort )?keep_sorting <main> {VM} \[zend_execute\] {C}\[_start\]")


class Running(NativeTestCase):
    def assert_sorting(self, samples):
        stacks = Counter(words(sample) for sample in samples)
        for stack in stacks:
            self.assertIn("keep_sorting <main>", stack)
            self.assertTrue(MISSING in stack or SORTING.fullmatch(stack), stack)
        self.assertLess(sum(count for stack, count in stacks.items() if MISSING in stack), len(samples) / 10, stacks)
        self.assertTrue(any(re.search(r"MD5.* md5 compare .*sort\] .* usort", stack) for stack in stacks))

    def test_every_native_stack_of_a_busy_sort_is_in_order(self):
        php = self.begin("keep_sorting", harness.php("8.5"))
        self.assert_sorting(self.samples("--native", "-H", 2000, "-l", 200, "-p", php.pid))

    def test_native_frames_are_in_order_while_generators_and_fibers_switch(self):
        command = harness.php("8.4") + [harness.workload("switches.php"), 600]
        php = self.start(command)
        stacks = {outline(sample) for sample in self.samples("--native", "-H", 2000, "-l", 200, "-p", php.pid)}
        self.assertTrue(any("[zend_generator_resume]" in stack for stack in stacks))
        for stack in stacks:
            self.assertNotRegex(stack, r"<main> .*\[zend_(call_function|generator_resume)\]")
            self.assertNotRegex(stack, r"\] (inner|middle) .*\] (middle|outer)|\[zend_call_function\] body")

    def test_native_frames_of_a_pool_by_cpu_time(self):
        token = f"-dprecision={self.dir.name}"
        pids = {self.begin("keep_sorting", harness.php(version) + [token]).pid for version in ("8.2", "8.4")}
        pattern = f"--target-regex=precisio[n]={self.dir.name}"
        samples = self.samples("--native", "--clock=cpu", "-H", 1000, "-l", 100, pattern)
        self.assert_sorting(samples)
        self.assertEqual({int(sample.comments["pid"]) for sample in samples}, pids)

    def test_native_jit_frames_are_named_from_the_perf_map(self):
        for version, mode in ("8.2", "tracing"), ("8.4", "function"):
            settings = [f"-dopcache.jit={mode}", "-dopcache.jit_debug=16"]
            php = self.begin("keep_sorting", harness.php(version, jit=True) + settings)
            perf_map = Path(f"/tmp/perf-{php.pid}.map")
            self.addCleanup(perf_map.unlink, missing_ok=True)
            harness.wait_for(lambda: "compare" in perf_map.read_text(), "the JIT to compile")
            samples = self.samples("--native", "-H", 2000, "-l", 100, "-p", php.pid)
            harness.stop(php)
            sizes = {name: int(size, 16) for _, size, name in map(str.split, perf_map.read_text().splitlines())}
            generated = [split(frame) for sample in samples for frame in sample.frames
                         if frame.function.startswith("[jit]::") and "::0x" not in frame.function]
            self.assertTrue(any("compare" in symbol for _, symbol, _ in generated))
            for _, symbol, offset in generated:
                self.assertLessEqual(offset, sizes[symbol])
            self.assert_sorting([sample for sample in samples if "[jit]::0x" not in str(sample)])

    def test_a_native_jit_frame_of_a_forked_worker_is_named_from_its_parents_map(self):
        command = [harness.need("php"), "-dopcache.enable_cli=1", "-dopcache.file_update_protection=0",
                   "-dopcache.jit=function", "-dopcache.jit_buffer_size=32M", "-dopcache.jit_debug=16"]
        php = self.start_php("function work() { fgets(STDIN); } if ($pid = pcntl_fork()) echo $pid, PHP_EOL; work();",
                             command, stdin=subprocess.PIPE)
        self.addCleanup(Path(f"/tmp/perf-{php.pid}.map").unlink, missing_ok=True)
        worker = int(php.stdout.readline())
        harness.wait_for(lambda: sampling.state(worker) == "S", "the worker to wait")
        self.assertRegex(words(self.one(worker)), r" fgets work <main> \[JIT\$work\] \[zend_execute\] .*\[_start\]$")

    def test_php_frames_outlast_native_code_that_cannot_be_unwound(self):
        php = self.start_php("function search() { for (;;) preg_match('/^(?:a|aa){1,24}$/', str_repeat('a', 22) . 'b');"
                             "} set_time_limit(600); search();")
        stacks = [sampling.names(sample) for sample in self.samples("--native", "-H", 1000, "-l", 20, "-p", php.pid)]
        in_pattern = [stack[1:] for stack in stacks if stack[0].startswith("[jit]::")]
        self.assertTrue(in_pattern, stacks)
        for stack in in_pattern:
            self.assertEqual(stack, [MISSING, "preg_match", "search", "<main>"])
