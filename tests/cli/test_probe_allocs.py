"""php-probe --allocs and --malloc. PHP's own counters and backtraces, and glibc's, say what is right."""

import json
import os
import platform
import re
import signal
import subprocess
from collections import Counter
from pathlib import Path

import coroutines
import fpm
import harness
import probing
import threads
from php_versions import on_versions
from probing import allocations, bytes_under

WAIT = 'echo "\\n"; fgets(STDIN);'
WORKLOAD = harness.WORKLOADS / "allocations.php"


class TestCase(probing.TestCase):
    def setUp(self):
        super().setUp()
        if platform.machine() != "x86_64":
            self.skipTest("allocations are watched only on x86-64")

    def launch(self, options, code, command=None, status=0):
        script = code if isinstance(code, Path) else self.script(code)
        result = harness.run([self.tool, "-q", *options, "--", *(command or harness.php()), script])
        self.assertEqual(result.returncode, status, result.stderr)
        return result

    def assert_near(self, got, expected, share, slack=0):
        self.assertAlmostEqual(got, expected, delta=share * expected + slack)


@harness.per_version
class Bytes(TestCase):
    def check_workload(self, command):
        result = self.launch(["--allocs=live"], WORKLOAD, command)
        risen = json.loads(result.stderr)
        live = Counter()
        for stack, size, _ in allocations(result.stdout):
            live[stack[-2].partition(":")[0] if len(stack) > 1 else None] += size
        # A function's first call makes its cache, and each huge block has a record.
        for name, size in risen.items():
            self.assertAlmostEqual(live[name], size, delta=512, msg=name)

    @on_versions(*harness.PHP_VERSIONS, threads.ZTS)
    def test_live_bytes_are_what_php_counts(self, version):
        self.check_workload(harness.php(version))

    @on_versions("8.2", "8.5")
    def test_live_bytes_under_the_jit(self, version):
        self.check_workload(harness.php(version, jit=True) + ["-dopcache.jit_hot_loop=2"])

    def test_a_block_that_grows_counts_for_what_it_gains(self):
        result = self.launch(["--allocs"], WORKLOAD)
        for name in ("growing_string", "huge_strings"):
            self.assert_near(bytes_under(result.stdout)[name], json.loads(result.stderr)[name], 0.001)

    def test_one_function_allocates_and_another_keeps(self):
        code = """function big() { return strlen(str_repeat('x', 200000)); }
            function small() { static $k = []; $k[] = str_repeat('y', 1000); }
            $before = memory_get_usage(); for ($i = 0; $i < 3000; $i++) { big(); small(); }
            echo memory_get_usage() - $before;"""
        total = bytes_under(self.launch(["--allocs"], code).stdout)
        result = self.launch(["--allocs=live"], code)
        self.assert_near(total["big"], 3000 * 200000, 0.01)
        self.assert_near(total["small"], int(result.stderr), 0.01)
        self.assert_near(bytes_under(result.stdout)["small"], int(result.stderr), 0.01)
        self.assertEqual(bytes_under(result.stdout)["big"], 0)

    def test_malloc_is_what_glibc_counts(self):
        code = r"""$c = FFI::cdef('struct info { size_t arena, a, b, c, mapped, d, e, used, f, g; };
                struct info mallinfo2(void); void *malloc(size_t); void *calloc(size_t, size_t); void free(void *);
                void *realloc(void *, size_t); void *aligned_alloc(size_t, size_t);
                int posix_memalign(void **, size_t, size_t);');
            function used($c) { $info = $c->mallinfo2(); return $info->used + $info->mapped; }
            function plain($c, $i) { $c->malloc(50 * $i); }
            function cleared($c, $i) { $c->calloc($i, 50); }
            function grown($c, $i) { $c->realloc($c->realloc(null, 2000), 2000 + 50 * $i); }
            function aligned($c, $i) { $c->aligned_alloc($i % 2 ? 16 : 32, 64 * $i); }
            function posix($c, $i) { $c->posix_memalign(FFI::addr($GLOBALS['p']), $i % 2 ? 16 : 32, 64 * $i); }
            function freed($c, $i) { $c->free($c->malloc(5000)); }
            $p = $c->new('void *');
            foreach (['plain', 'cleared', 'grown', 'aligned', 'posix', 'freed'] as $name) {
                $before = used($c);
                for ($i = 1; $i <= 200; $i++) $name($c, $i);
                $risen[$name] = used($c) - $before;
            }
            echo json_encode($risen);"""
        for mode, freed in (("--allocs=live", 0), ("--allocs", 200 * 5000)):
            result = self.launch([mode, "--malloc"], code, harness.php(extensions=["ffi"]))
            for name, size in {**json.loads(result.stderr), "freed": freed}.items():
                with self.subTest(mode=mode, name=name):
                    self.assert_near(bytes_under(result.stdout, "malloc")[name], size, 0.02)


@harness.per_version
class Stacks(TestCase):
    MARK = """function mark() { $GLOBALS['kept'][] = str_repeat('x', 100000);
        $line = 1;
        foreach (debug_backtrace() as $frame) {
            echo isset($frame['class']) ? "$frame[class]::" : '', $frame['function'], ":$line ";
            $line = $frame['line'] ?? -1;
        }
        echo "<main>:$line\\n"; }
        """

    def marked(self, result):
        return sorted(stack[1:] for stack, size, _ in allocations(result.stdout) if stack[0] == "str_repeat:-1")

    @on_versions("7.4", "8.4")
    def test_stacks_are_those_of_debug_backtrace(self, version):
        result = self.launch(["--allocs=live"], self.MARK + """function inner() { yield; mark(); }
            function outer() { yield from inner(); }
            trait Work { function work() { mark(); } }
            class A { use Work; function each() { array_map('mark', [1]); } } class B { use Work; }
            (new A)->each(); foreach ([new A, new B] as $worker) $worker->work();
            foreach (outer() as $_);
            function task() { mark(); Fiber::suspend(); mark(); }
            if (PHP_VERSION_ID >= 80100) { $fiber = new Fiber('task'); $fiber->start();
                $fiber->resume(); }""", harness.php(version))
        self.assertEqual(self.marked(result), sorted(line.split() for line in result.stderr.decode().splitlines()))

    def test_a_line_that_calls_nothing_is_named(self):
        for opcache in (False, True):
            totals = bytes_under(self.launch(["--allocs"], """function join_them($a, $b) { for ($i = 0; $i < 10; $i++) {
                $short = $a . $i;
                $long = $a . $b; } return [$short, $long]; }
                join_them(str_repeat('a', 8000), str_repeat('b', 32000));""", harness.php(opcache=opcache)).stdout)
            self.assert_near(totals["join_them:2"], 10 * 8000, 0.05)
            self.assert_near(totals["join_them:3"], 10 * 40000, 0.05)

    def test_code_at_a_used_address_gets_its_own_name(self):
        for i in range(1, 6):
            self.script("\n" * i + "$x = str_repeat('x', $size);", f"{i}.php")
        output = self.launch(["--allocs"], """$size = 40000; for ($i = 1; $i < 6; $i++) include __DIR__ . "/$i.php";
            function a() { return function ($n) { return str_repeat('x', $n); }; }
            function b() { return function ($n) { return str_repeat('x', $n); }; }
            foreach (['a', 'b', 'a'] as $make) $make()($size);""").stdout.decode()
        places = re.findall(r"0 str_repeat.*\n1 \S+ \S*/(\S+)\n(?:\d.*\n)*# bytes = (\d+)", output)
        self.assertEqual({place: round(int(size) / 40000) for place, size in places},
                         {**{f"{i}.php:{i + 1}": 1 for i in range(1, 6)}, "script.php:2": 2, "script.php:3": 1})

    def test_a_stack_that_is_too_deep_keeps_its_inner_frames(self):
        result = self.launch(["--allocs"], "function down($n) { return $n ? down($n - 1) : str_repeat('x', $n + 9e6); }"
                                           " down(1100);")
        stack = allocations(result.stdout)[0][0]
        self.assertEqual((len(stack), stack[1], stack[-1]), (1025, "down:1", "<elided>:-1"))


class Endings(TestCase):
    KEEP = "function keep() { return str_repeat('x', 3000000); } $kept = keep();"

    def assert_kept(self, output, times=1):
        self.assert_near(bytes_under(output)["keep"], times * 3000000, 0.01)

    def test_a_fatal_error_in_a_fiber_is_as_it_would_be(self):
        script = self.script(self.KEEP + """ini_set('memory_limit', '16M');
            function eat() { for (;;) { $all[] = str_repeat('x', 500000); Fiber::suspend(); } }
            $fiber = new Fiber('eat'); for ($fiber->start();;) $fiber->resume();""")
        plain = harness.run([*harness.php(), script])
        result = self.launch(["--allocs=live", "--malloc"], script, status=255)
        self.assertEqual(result.stderr, plain.stdout)
        self.assert_kept(result.stdout)
        self.assertGreater(bytes_under(result.stdout)["eat"], 10e6)

    def test_each_process_of_a_command_is_read_as_it_ends(self):
        result = self.launch(["--allocs=live"], """pcntl_async_signals(true);
            pcntl_signal(SIGURG, function () { echo "urgent "; }); posix_kill(getmypid(), SIGURG);
            register_shutdown_function(function () { echo "end"; });
            $child = pcntl_fork();""" + self.KEEP + "$child ? pcntl_wait($status) : posix_kill(getmypid(), SIGTERM);",
                             harness.php(extensions=["posix"]))
        self.assertEqual(result.stderr, b"urgent end")
        self.assert_kept(result.stdout, times=2)
        self.assertEqual(len({said["pid"] for _, _, said in allocations(result.stdout)}), 2)

    def test_a_command_that_outlasts_its_window_goes_on(self):
        probe = self.start([self.tool, "--allocs=live", "-o", self.dir / "live", "--", *harness.php(), self.script(
            "pcntl_async_signals(true); pcntl_signal(SIGINT, function () {});" + self.KEEP
            + 'echo "\\n"; while (!fgets(STDIN)); exit(3);')], stdin=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0)
        probe.stderr.readline()
        probe.send_signal(signal.SIGINT)
        self.assertIn(b"still held", probe.stderr.readline())
        probe.communicate(b"\n", timeout=harness.TIMEOUT)
        self.assertEqual(probe.returncode, 3)
        self.assert_kept((self.dir / "live").read_bytes())

    def test_a_running_process_has_a_window_and_only_its_blocks_count(self):
        for wait in ("fgets(STDIN);", "stream_set_blocking(STDIN, false); while (!fgets(STDIN)) str_repeat($old, 1);"):
            php = self.start_php("function old() { return str_repeat('x', 5000); } $old = old();"
                                 + WAIT + self.KEEP + f'echo "\\n"; {wait} echo "well\\n";', env={})
            probe = self.start([self.tool, "--allocs=live", "-p", php.pid], stdout=subprocess.PIPE,
                               stderr=subprocess.PIPE, bufsize=0)
            self.assertIn(b"for 10 s", probe.stderr.readline())
            self.step(php)
            output, _ = self.finish(probe, interrupt=True)
            self.assert_kept(output)
            self.assertEqual(bytes_under(output)["old"], 0)
            self.assertEqual(probing.changed_code(php.pid), 0)
            self.assertEqual(self.step(php), b"well\n")

    def test_a_process_that_ends_unread_is_not_said_to_hold_nothing(self):
        php = self.start_php(WAIT + self.KEEP, env={})
        probe = self.attach("--allocs=live", "-p", php.pid)
        self.step(php)
        output, messages = probe.communicate(timeout=harness.TIMEOUT)
        self.assertEqual((probe.returncode, output), (1, b""))
        self.assertIn(b"let php-probe launch it", messages)

    def test_a_pause_has_a_limit(self):
        php = self.start_php("""for ($i = 0; $i < 200000; $i++) $all[] = "a$i"; shuffle($all); unset($all); echo "\n";
            for (stream_set_blocking(STDIN, false); !fgets(STDIN);); echo "well\n";""", env={})
        result = harness.run([self.tool, "-q", "--allocs=live", "--duration=1ms", "--max-pause=1ms", "-p", php.pid])
        self.assert_refused(result, 1, "within a pause of 1 ms", "--max-pause")
        self.assertEqual(self.step(php), b"well\n")

    def test_births_from_before_a_loss_are_not_believed(self):
        php = self.start_php("function early($n) { return str_repeat('x', $n); }" + WAIT + "$a = early(3000000);" + WAIT
                             + "for ($i = 0; $i < 5000; $i++) $s = \"a$i\"; unset($a);" + self.KEEP + WAIT, env={})
        probe = self.attach("--allocs=live", "--buffer=64K", "-p", php.pid)
        self.step(php)
        probe.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, probe.pid, os.WSTOPPED)
        self.step(php)
        probe.send_signal(signal.SIGCONT)
        output, messages = self.finish(probe, interrupt=True)
        self.assertEqual(bytes_under(output)["early"], 0)
        self.assertRegex(messages, r"lost [\d,]+ of the allocations")

    def test_a_pool_is_watched_with_no_restart(self):
        pool = fpm.Pool(self, workers=2, opcache=True)
        probe = self.attach("--allocs", "-P", f"-f {pool.name}")
        page = self.script(self.KEEP + "echo 'ok';")
        self.assertEqual([pool.get(page) for _ in range(6)], ["ok"] * 6)
        self.assert_kept(self.finish(probe, interrupt=True)[0], times=6)

    def test_probes_that_would_use_up_the_time_limit_are_taken_out(self):
        result = self.launch(["--allocs", "--max-overhead=1"], """set_time_limit(5);
            for ($i = 0; $i < 2000000; $i++) $s = "a$i"; echo "done\\n";""")
        self.assertIn(b"done\n", result.stderr)
        self.assertIn(b"the results are partial", result.stderr)
        self.assertIn(["<partial:detached>:-1"], probing.stacks(result.stdout))

    def test_a_coroutine_has_its_own_stack(self):
        result = self.launch(["--allocs=live"], "function keep() { $GLOBALS['k'] = str_repeat('x', 3000000); }"
                             " on_nameless_base('keep');", coroutines.php(self))
        self.assert_kept(result.stdout)


class Threads(TestCase):
    def keep_in_thread(self, host, name, count, then):
        """Returns what PHP counts for the function of that name."""
        said = self.dir / f"{name}.bytes"
        host.add("worker", f"""function {name}() {{ for ($i = 0; $i < {count}; $i++) $k[] = str_repeat('x', $i);
                $k[] = str_repeat('x', 3000000); $k[{count}] .= str_repeat('x', 3000000); return $k; }}
            $before = memory_get_usage(); $kept = {name}(); file_put_contents('{said}', memory_get_usage() - $before);
            {then}""")
        harness.wait_for(lambda: said.exists() and said.read_text(), "the thread to allocate")
        return int(said.read_text())

    def test_each_thread_has_its_own_stack_and_heap(self):
        host = threads.Host(self, buckets=2)
        host.add_sleeper("old", "$old = str_repeat('x', 5000000);")
        probe = self.attach("--allocs=live", "--malloc", "-p", host.pid)
        kinds = ("ended", 100, ""), ("asleep", 200, "sleep(600);"), ("busy", 300, "for (;;);")
        risen = {name: self.keep_in_thread(host, name, count, then) for name, count, then in kinds}
        harness.wait_for(lambda: len(os.listdir(f"/proc/{host.pid}/task")) == 5, "a thread to end")
        live = bytes_under(self.finish(probe, interrupt=True)[0])
        self.assertEqual(live["<unknown>"], 0)
        for name, size in {**risen, "ended": 0}.items():
            self.assertAlmostEqual(live[name], size, delta=512, msg=name)
        self.assertLess(live["<main>"], risen["asleep"] + risen["busy"] + 100000)

    def test_threads_that_have_ended_take_no_room_in_the_kernel(self):
        def kernel_bytes():
            return sum(int(size) for info in Path(f"/proc/{probe.pid}/fdinfo").iterdir()
                       for size in re.findall(r"(?s)value_size:\t\d{5}.*memlock:\t(\d+)", info.read_text()))
        php = self.start_php("""$c = FFI::cdef('int pthread_create(long *, void *, void *, long);
                int pthread_join(long, void *); void *dlsym(void *, const char *);');
            $thread = $c->new('long');""" + WAIT + """
            for ($i = 0; $i < 200; $i++) {
                $c->pthread_create(FFI::addr($thread), null, $c->dlsym(null, 'malloc'), 5000);
                $c->pthread_join($thread->cdata, null);
            }""" + WAIT, harness.php(extensions=["ffi"]), env={})
        probe = self.attach("--malloc", "-p", php.pid)
        before = kernel_bytes()
        self.step(php)
        self.assertLess(kernel_bytes() - before, 1e6)
        self.assert_near(bytes_under(self.finish(probe, interrupt=True)[0], "malloc")["<other-thread>"], 1e6, 0.2)


class Refusals(TestCase):
    def refusal(self, options, command, env=None):
        return harness.run([self.tool, *options, "--", *command, "-r", "echo 'ran';"], env=env)

    def test_what_cannot_be_watched_is_not_run(self):
        self.assert_refused(self.refusal(["--allocs"], harness.php(), {"USE_ZEND_ALLOC": "0"}), 1, "USE_ZEND_ALLOC=0")

    def test_another_malloc(self):
        source = self.dir / "other.c"
        source.write_text("void *__libc_malloc(unsigned long);\n"
                          "void *malloc(unsigned long size) { return __libc_malloc(size); }\n")
        self.succeed([harness.need("cc"), "-shared", "-fPIC", "-o", self.dir / "other.so", source])
        php = self.start_php(WAIT, env={"LD_PRELOAD": str(self.dir / "other.so")})
        self.assert_refused(harness.run([self.tool, "--malloc", "-p", php.pid]), 1, "other.so", "only glibc's")

    def test_bad_usage(self):
        for options in (["--allocs=some"], ["--allocs", "--count"], ["--malloc", "--json"], ["--allocs", "-l", "1"],
                        ["--allocs", "--max-pause=1s"]):
            self.assert_refused(self.refusal(options, harness.php()), 2)


class Instructions(harness.TestCase):
    def test_lengths_and_kinds_are_objdumps(self):
        """A breakpoint inside an instruction would kill PHP."""
        if platform.machine() != "x86_64":
            self.skipTest("only x86-64 code is decoded")
        libc = re.search(r"/\S*/libc\.so\.6", Path("/proc/self/maps").read_text())[0]
        start = int(re.search(rb"(\w+) T malloc@", self.succeed([harness.need("nm"), "-D", libc]).stdout)[1], 16)
        listing = self.succeed([harness.need("objdump"), "-d", "--insn-width=16", f"--start-address={start}",
                                f"--stop-address={start + 100000}", libc]).stdout.decode()
        rows = re.findall(r"(?m)^ *(\w+):\t([^\t]*)\t(?:(?:notrack|bnd|repz|addr32) )?(\S+) *(\*?)", listing)
        output = self.succeed([harness.helper("instructions"), libc], "".join(row[0] + "\n" for row in rows).encode())
        unknown, wrong = 0, []
        for (address, code, name, star), line in zip(rows, output.stdout.decode().splitlines(), strict=True):
            kind = (name if name in ("jmp", "ret") or (name, star) == ("call", "")
                    else "branch" if name[0] == "j" else "plain")
            unknown += "unknown" in line
            # objdump shows fwait and the instruction after it as one.
            if "unknown" not in line and line != f"{len(code.split())} {kind}" and not code.startswith("9b"):
                wrong.append((address, code.strip(), name, line))
        self.assertEqual(wrong[:10], [])
        self.assertLess(unknown, len(rows) / 1000)
