"""--engine=bpf. Where a test keeps php-stackwalk stopped, the samples can have come only from the kernel."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import coroutines
import fpm
import harness
import kernel_bpf
import pools
import sampling
import threads
from test_shapes import as_we_print, without_closure_line

SPIN = "function spin($seconds) { for ($end = hrtime(true) + $seconds * 1e9; hrtime(true) < $end;); }"


class TestCase(pools.TestCase):
    def setUp(self):
        super().setUp()
        if os.geteuid() != 0:
            self.skipTest("BPF needs root")

    def record(self, *options):
        return pools.Recording(self, "--engine=bpf", *options)

    @contextlib.contextmanager
    def stopped(self, recording):
        recording.process.send_signal(signal.SIGSTOP)
        tasks = Path(f"/proc/{recording.process.pid}/task")
        harness.wait_for(lambda: all(sampling.state(task.name) == "T" for task in tasks.iterdir()), "it to stop")
        yield
        recording.process.send_signal(signal.SIGCONT)

    def finish(self, recording):
        """Once its targets have ended."""
        stderr = recording.process.communicate(timeout=harness.TIMEOUT)[1]
        self.assertEqual(recording.process.returncode, 0, stderr)
        recording.counts = sampling.closing_line(stderr)[1]
        return sampling.parse(recording.path.read_bytes())

    def start_gated(self, command, *arguments):
        """PHP that runs its script when its standard input is closed."""
        gate = self.dir / "gate.php"
        if not gate.exists():
            gate.write_text("<?php echo PHP_EOL; fgets(STDIN);")
        php = self.start([*command, f"-dauto_prepend_file={gate}", *arguments], stdin=subprocess.PIPE,
                         stdout=subprocess.PIPE)
        php.stdout.readline()
        return php

    def run_gated(self, *targets):
        for php in targets:
            php.stdin.close()
        for php in targets:
            self.assertEqual(php.wait(harness.TIMEOUT), 0)

    def from_the_kernel(self, code, *options, command=None):
        script = self.dir / "script.php"
        script.write_text(f"<?php {SPIN} {code}")
        php = self.start_gated(command or harness.php(), script)
        recording = self.record("-p", php.pid, *options)
        with self.stopped(recording):
            self.run_gated(php)
        return self.finish(recording)


@harness.per_version
class Stacks(TestCase):
    def shapes_seen(self, command, is_stopped):
        """Checks the samples of each shape's short wait. Returns the shapes that gave none."""
        script = harness.workload("shapes.php")
        shapes = self.succeed(command + [script, "--list"]).stdout.decode().split() + ["recursion:3000"]
        targets = [self.start_gated(command, script, shape, self.dir / f"{number}.json", 0.01)
                   for number, shape in enumerate(shapes)]
        recording = self.record("-p", ",".join(str(php.pid) for php in targets), "-H", 250)
        with self.stopped(recording) if is_stopped else contextlib.nullcontext():
            for php in targets:
                self.run_gated(php)
        waits = [sample for sample in self.finish(recording) if sample.frames[0].function == "time_nanosleep"]
        unseen = set()
        for number, (shape, php) in enumerate(zip(shapes, targets)):
            report = json.loads((self.dir / f"{number}.json").read_text())
            expected = [as_we_print(frame) for frame in report["frames"]]
            seen = {sample.frames for sample in waits if sample.comments["pid"] == str(php.pid)}
            for frames in seen:
                self.assertEqual([without_closure_line(frame) for frame in frames], expected, shape)
            unseen |= set() if seen else {shape}
        return unseen

    @harness.for_each_php
    def test_the_kernel_alone_captures_every_shape(self, version):
        left_to_us = {"long_name", "path_long"} | ({"trait", "trait_alias", "bound_closure"}
                                                   if version < "8" else set())
        self.assertLessEqual(self.shapes_seen(harness.php(version), is_stopped=True), left_to_us)

    def test_the_kernel_alone_captures_them_in_a_thread_safe_build(self):
        self.assertLessEqual(self.shapes_seen(harness.php(threads.ZTS), is_stopped=True), {"long_name", "path_long"})

    def test_what_it_cannot_capture_is_read_as_the_wait_ends(self):
        # The kernel leaves five to us. Now and then an idle CPU takes PHP before we have read it.
        unseen = self.shapes_seen(harness.php("7.4", opcache=True), is_stopped=False)
        self.assertLessEqual(len(unseen), 2, unseen)

    def test_a_stack_that_is_too_deep_for_the_kernel_is_whole(self):
        php = self.start_php("function a($n) { $n ? b($n - 1) : spin(600); } function b($n) { a($n); }"
                             f"{SPIN} set_time_limit(600); a(2500);")
        stacks = Counter(tuple(name for name in sampling.names(sample) if name != "hrtime") for sample in
                         self.samples("--engine=bpf", "--clock=cpu", "-H", 200, "-l", 20, "-p", php.pid))
        self.assertGreater(stacks[("spin", "a") + ("b", "a") * 2500 + ("<main>",)], 15)

    def test_a_coroutine_starts_at_its_function(self):
        for base in "on_named_base", "on_nameless_base":
            samples = self.from_the_kernel(f"function job() {{ spin(0.1); }} {base}('job');", "-H", 500,
                                           command=coroutines.php(self))
            self.assertEqual({sampling.names(sample)[-1] for sample in samples if "spin" in sampling.names(sample)},
                             {"job"})

    def test_names_with_one_hash_at_one_address_are_told_apart(self):
        # PHP's own hash is the same for Ez and FY.
        samples = self.from_the_kernel("""
            function via_Ez() { (eval('return function () { spin(0.002); }; // Ez'))(); require __DIR__ . '/Ez.php'; }
            function via_FY() { (eval('return function () { spin(0.002); }; // FY'))(); require __DIR__ . '/FY.php'; }
            foreach (['Ez', 'FY'] as $name) file_put_contents(__DIR__ . "/$name.php", '<?php spin(0.002);');
            for ($i = 0; $i < 25; $i++) { via_Ez(); via_FY(); }""", "-H", 2000)
        seen = Counter()
        for sample in samples:
            letters = set(re.findall("Ez|FY", " ".join(f"{frame.function} {Path(frame.file).name}"
                                                       for frame in sample.frames)))
            self.assertLess(len(letters), 2, sample)
            seen.update(letters)
        self.assertGreater(min(seen["Ez"], seen["FY"]), 20)

    def test_ever_new_functions_keep_their_names(self):
        # Their names come to several times what is remembered.
        php = self.start_php("""set_time_limit(600); $padding = str_repeat('n', 400);
            for ($i = 0;; $i++) {
                $code = "function f{$i}_0_$padding() { usleep(200); }";
                for ($j = 1; $j < 20; $j++)
                    $code .= "function f{$i}_{$j}_$padding() { f{$i}_" . ($j - 1) . "_$padding(); }";
                eval($code); "f{$i}_19_$padding"();
            }""", harness.php() + ["-dmemory_limit=-1"])
        result = self.succeed([harness.tool("php-stackwalk"), "--engine=bpf", "-p", php.pid, "-H", 1000, "-l", 1000])
        self.assertLess(sampling.closing_line(result.stderr)[1]["lost"], 5)
        rounds = set()
        for names in map(sampling.names, sampling.parse(result.stdout)):
            if names[0] == "usleep":
                number = names[1].split("_")[0]
                self.assertEqual(names[1:-1], [f"{number}_{j}_{'n' * 400}" for j in range(20)])
                rounds.add(number)
        self.assertGreater(len(rounds), 30)


class Additions(TestCase):
    def check_requests(self, samples):
        working = [sample for sample in samples if "work" in sampling.names(sample)]
        self.assertGreater(len(working), 30)
        for sample in working:
            inner, request, worker, _ = sampling.names(sample)[-4:]
            self.assertEqual((inner.replace("inner", "request"), worker), (request, f"worker{sample.comments['pid']}"))
            self.assertEqual((sample.comments["uri"], sample.comments["path"]),
                             (f"/{request}", str(harness.workload("endpoint.php"))))

    def test_the_kernel_alone_reads_requests_that_are_long_over(self):
        for version in "7.4", "8.2", "8.4":
            pool = fpm.Pool(self, version, workers=2)
            recording = self.record("-P", f"-f {pool.name}", "-r", "up", "-H", 500)
            with self.stopped(recording):
                pools.load(pool, 2, requests=100, spin_us=500, wait_us=1000)
            self.check_requests(recording.stop())
            pool.stop()

    def test_a_request_never_gets_the_cookie_of_another(self):
        # The kernel reads the start of a request with a long cookie, and leaves the rest to us.
        script = self.dir / "page.php"
        script.write_text("<?php $_SERVER; usleep(8000); usleep(8000);")
        pool = fpm.Pool(self)
        recording = self.record("-p", *pool.workers(), "-r", "uc", "-H", 500)
        with self.stopped(recording):
            for number in range(10):
                pool.get(script, REQUEST_URI=f"/{number}", HTTP_COOKIE=f"{number}=" + "x" * (number % 2 * 5000))
        seen = {(sample.comments["uri"][1:], sample.comments["cookie"][:1]) for sample in recording.stop()
                if sample.comments.get("cookie", "-") != "-"}
        self.assertEqual(seen, {(number, number) for number in "02468"})

    def test_a_new_worker_has_the_names_in_opcache_that_it_never_touched(self):
        functions = "".join(f"function f{i}_{'n' * 200}() {{ usleep(300); for ($i = 0; $i < 20000; $i++); }}\n"
                            for i in range(3000))
        script = self.dir / "many.php"
        script.write_text(f"<?php {functions} $all = get_defined_functions()['user'];"
                          f" foreach (range(0, 2999, 150) as $i) $all[$i]();")
        pool = fpm.Pool(self, opcache=True, settings="pm.max_requests=1")
        pool.get(script)
        recording = self.record("--follow", "-p", pool.master.pid, "-H", 2000)
        for _ in range(20):
            pool.get(script)
        frames = [frame for sample in recording.stop() for frame in sample.frames
                  if "_nnn" in frame.function and frame.line != -1]
        self.assertGreater(len(frames), 50)
        for frame in frames:
            self.assertEqual((frame.function, frame.file), (f"f{frame.line - 1}_{'n' * 200}", str(script)))
        counts = sampling.closing_line(recording.stderr)[1]
        self.assertLess(counts["lost"], counts["taken"] / 50)

    def test_memory_usage_is_that_of_the_instant(self):
        script = self.dir / "script.php"
        script.write_text(f"""<?php {SPIN}
            function large() {{ $text = str_repeat('x', 20000000); spin(0.005); }} function small() {{ spin(0.005); }}
            for ($i = 0; $i < 10; $i++) {{ large(); small(); }}""")
        php = self.start_gated(harness.php(), script)
        recording = self.record("-p", php.pid, "-m", "-H", 1000)
        with self.stopped(recording):
            self.run_gated(php)
        self.assertEqual(recording.process.wait(harness.TIMEOUT), 0)
        seen = set(re.findall(r" spin .*\n\d (large|small) .*\n.*\n# mem (\d+) ", recording.path.read_text()))
        self.assertEqual({(name, int(used) > 20000000) for name, used in seen}, {("large", True), ("small", False)})

    def test_variables_are_those_of_the_instant_in_short_waits_and_short_work(self):
        php = self.start_php(f"""{SPIN} set_time_limit(600);
            function nap() {{ $GLOBALS['now'] = 'nap'; usleep(100); }}
            function work() {{ $GLOBALS['now'] = 'work'; spin(0.0002); }}
            for (;;) {{ nap(); work(); }}""")
        seen = Counter()
        for sample in self.samples("--engine=bpf", "-p", php.pid, "-g", "globals.now", "-H", 1000, "-l", 400):
            names = sampling.names(sample)
            if "usleep" in names or "spin" in names:
                seen[names[-2], sample.comments.get("glopeek globals.now")] += 1
        self.assertEqual(set(seen), {("nap", "nap"), ("work", "work")})

    def test_c_frames_pause_nothing(self):
        script = self.dir / "script.php"
        script.write_text(f"<?php {SPIN} usort($argv, function () {{ for ($i = 0; $i < 50; $i++)"
                          " { spin(0.001); usleep(1000); } return 0; }); fgets(fopen($argv[1], 'r'));")
        os.mkfifo(self.dir / "end")
        # With a tracer of its own, it cannot be paused by anybody else.
        php = self.start_gated(["strace", "-Dqq", "-o", self.dir / "signals", "-etrace=none", *harness.php()],
                               script, self.dir / "end")
        recording = self.record("-p", php.pid, "--native", "-H", 400)
        harness.wait_for(lambda: "fgets" in recording.path.read_text(), "a first sample")
        with self.stopped(recording):
            php.stdin.close()
            end = open(self.dir / "end", "w")
        harness.wait_for(lambda: "usleep" in recording.path.read_text(), "the samples")
        end.close()
        stacks = [" ".join(sampling.names(sample)) for sample in self.finish(recording)]
        for inner in "spin", "clock_nanosleep":
            inside = [stack for stack in stacks if inner in stack and "usort" in stack]
            whole = [stack for stack in inside
                     if re.search(r"closure.*::zend_call_function.* usort <main> .*::__libc_start_main", stack)]
            self.assertGreater(len(whole), max(5, len(inside) / 2), inside)
        self.assertEqual((self.dir / "signals").read_text(), "")


class Places(TestCase):
    def test_from_inside_a_container_its_twin_is_not_sampled(self):
        def contained(name, then):
            script = self.dir / f"{name}.php"
            script.write_text(f"<?php {SPIN} function {name}() {{ spin(0.001); usleep(1000); }} for (;;) {name}();")
            php = " ".join(map(str, ["setarch", "-R", *harness.php(), script]))
            return ["unshare", "--pid", "--mount-proc", "--fork", "--kill-child", "sh", "-c", f"{php} & {then}"]

        # Both have the same pid in their namespaces, and PHP at the same addresses.
        self.start(contained("twin", "wait"))
        result = self.succeed(contained("ours", f"{harness.tool('php-stackwalk')} --engine=bpf -p $! -H 1000 -i 500"))
        samples = sampling.parse(result.stdout)
        self.assertEqual({"ours", "twin"} & {name for sample in samples for name in sampling.names(sample)}, {"ours"})
        self.assertLessEqual({"running", "waiting"}, {sample.comments["state"] for sample in samples})
        self.assertIn(sampling.closing_line(result.stderr)[1]["wanted"], range(350, 510))

    def test_a_clock_of_our_own_changes_nothing(self):
        php = self.start_php(f"{SPIN} set_time_limit(600); for (;;) {{ spin(0.002); usleep(2000); }}")
        for offset in 100, -100:
            result = self.succeed(["unshare", "--time", f"--monotonic={offset}", "--fork",
                                   harness.tool("php-stackwalk"), "--engine=bpf", "-p", php.pid, "-H", 1000,
                                   "-i", 300])
            self.assertIn(sampling.closing_line(result.stderr)[1]["wanted"], range(150, 310))
            self.assertLessEqual({"running", "waiting"},
                                 {sample.comments["state"] for sample in sampling.parse(result.stdout)})

    def test_inside_a_container_a_target_that_nobody_waits_for_ends_the_run(self):
        trace = self.dir / "trace"
        code = f"{SPIN} while (!@filesize('{trace}')) {{ spin(0.01); clearstatcache(); }}"
        parent = ("import signal, subprocess, sys; signal.signal(signal.SIGCHLD, signal.SIG_IGN);"
                  f"php = subprocess.Popen({[str(word) for word in harness.php()] + ['-r', code]!r});"
                  "subprocess.run(sys.argv[1:] + ['-p', str(php.pid)])")
        for clock in "wall", "cpu":
            trace.unlink(missing_ok=True)
            result = self.succeed(["unshare", "--pid", "--mount-proc", "--fork", "--kill-child", sys.executable, "-c",
                                   parent, harness.tool("php-stackwalk"), f"--clock={clock}", "-o", trace])
            self.assertEqual(sampling.closing_line(result.stderr)[0], "bpf")

    def test_a_blocked_output_costs_only_the_samples_of_that_time(self):
        php = self.start_php(f"{SPIN} $x = str_repeat('x', 9000); set_time_limit(600); for (;;) spin(1);")
        sampler = self.start([harness.tool("php-stackwalk"), "--engine=bpf", "-p", php.pid, "-H", 1000, "-d", "t",
                              "-g", "globals.x"], stdout=subprocess.PIPE)
        time.sleep(2)
        resumed = time.time()
        times = (float(line.split()[-1]) for line in sampler.stdout if line.startswith(b"# trace_ts"))
        self.assertLess(next(moment for moment in times if moment > resumed), resumed + 2)

    def test_the_waits_of_a_long_stop_are_missed_like_the_work(self):
        recording = self.record("-p", self.start_asleep().pid, "-H", 100)
        with self.stopped(recording):
            time.sleep(1.6)
        recording.stop()
        self.assertGreater(sampling.closing_line(recording.stderr)[1]["missed"], 50)

    def test_an_idle_worker_is_read_once(self):
        pool = fpm.Pool(self, workers=4)
        harness.wait_for(lambda: all(sampling.state(pid) == "S" for pid in pool.workers()), "the workers to sleep")

        def reads(milliseconds):
            result = self.succeed(["strace", "-fqq", "-o", self.dir / "calls", "-etrace=process_vm_readv", "env",
                                   "ASAN_OPTIONS=detect_leaks=0", harness.tool("php-stackwalk"), "--engine=bpf",
                                   "-H", 1000, "-i", milliseconds, "-p", ",".join(map(str, pool.workers()))])
            self.assertGreater(sampling.closing_line(result.stderr)[1]["idle"], 4 * (milliseconds - 150))
            return (self.dir / "calls").read_text().count("process_vm_readv(")

        # A read at each tick would make 1,800 more.
        self.assertLess(reads(600), reads(150) + 30)


class Choice(TestCase):
    def test_auto_takes_it_where_it_is_permitted_and_otherwise_goes_on(self):
        php, deny = self.start_spinning(), harness.helper("deny")
        without = ["setpriv", "--bounding-set=-sys_admin,-bpf,-perfmon"]
        for prefix, engine in (([], "bpf"), (["setpriv", "--bounding-set=-sys_admin"], "bpf"), (without, "preempt"),
                               ([deny, "bpf"], "preempt"), ([deny, "--kill", "bpf"], "preempt"),
                               ([deny, "--kill", "perf_event_open"], "preempt")):
            result = self.succeed([*prefix, harness.tool("php-stackwalk"), "-p", php.pid, "-l", 3])
            self.assertEqual([sampling.names(s) for s in sampling.parse(result.stdout)], [["spin", "<main>"]] * 3)
            self.assert_refused(result, 0, f"engine {engine}:")

    def test_a_command_keeps_the_priority_that_it_was_given(self):
        result = self.succeed(["nice", "-n", -5, "chrt", "--batch", 0, harness.tool("php-stackwalk"), "-q", "-O", "-",
                               "-g", "globals.x", "-o", "/dev/null", "--", *harness.php(), "-r",
                               "passthru('nice; chrt -p $$');"])
        self.assertRegex(result.stdout, rb"^-5\n.*SCHED_BATCH")

    def test_by_name_it_is_refused_before_a_command_is_run(self):
        result = harness.run([harness.helper("deny"), "bpf", harness.tool("php-stackwalk"), "--engine=bpf", "--",
                              "touch", self.dir / "ran"])
        self.assert_refused(result, 1, "--engine=bpf", "not permitted", "sudo")
        self.assertFalse((self.dir / "ran").exists())

    def test_nothing_is_left_in_the_kernel_after_sigkill_though_the_command_lives_on(self):
        code = f"{SPIN} file_put_contents($argv[1], getmypid()); spin(20);"
        recording = self.record("--", *harness.php(), "-r", code, self.dir / "pid")
        harness.wait_for(lambda: "spin" in recording.path.read_text(), "a sample")
        child = int((self.dir / "pid").read_text())
        self.addCleanup(os.kill, child, signal.SIGKILL)
        fields = "".join(path.read_text() for path in Path(f"/proc/{recording.process.pid}/fdinfo").iterdir())
        ours = {({"prog": "program"}.get(kind, kind), int(number))
                for kind, number in re.findall(r"^(prog|map|link)_id:\s*(\d+)", fields, re.M)}
        self.assertEqual({kind for kind, _ in ours & kernel_bpf.all_objects()}, {"program", "map", "link"})
        recording.process.kill()
        harness.wait_for(lambda: not ours & kernel_bpf.all_objects(), "the kernel to let go")
        time.sleep(0.05)
        self.assertEqual(sampling.state(child), "R")
