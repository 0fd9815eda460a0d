"""Thread-safe PHP in every tool. Each thread reports its own id and globals, as the oracle."""

import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import harness
import heaps
import pools
import sampling
import threads


def leaves(samples):
    """For each thread, the functions that it was seen in."""
    seen = {}
    for sample in samples:
        seen.setdefault(int(sample.comments["tid"]), set()).update(sampling.names(sample))
    return seen


class Finding(pools.TestCase):
    def addresses(self, *options):
        return self.succeed([harness.tool("php-eg-addr"), *options]).stdout.decode()

    def test_every_php_thread_is_found_cold_or_not_and_stripped_or_not(self):
        stripped = self.dir / "engine.so"
        self.succeed(["strip", "-o", stripped, harness.php_file(threads.ZTS, "lib/libphp.so")])
        for buckets, library in (1, None), (7, stripped), (64, stripped), (1000, None):
            host = threads.Host(self, buckets, library)
            other = host.add("other")
            php = [host.main, host.add("cold"), host.add_sleeper(f"nap{buckets}"), host.add("cold")]
            self.assertEqual(self.addresses("-p", host.pid).splitlines(),
                             [f"{thread.tid} {thread.globals} php-{name}"
                              for thread, name in sorted(zip(php, ["main", 0, 1, 2]))])
            for thread in php:
                self.assertEqual(self.addresses("-p", thread.tid), f"{thread.globals}\n")
            self.assertEqual(self.addresses("-p", host.pid, "--tid", php[1].tid), f"{php[1].globals}\n")
            self.assert_refused(self.stackwalk("-p", other.tid), 1, f"thread {other.tid} runs no PHP",
                                f"{php[1].tid} (php-0)")

    def test_the_table_is_found_far_from_the_end_of_its_segment(self):
        # FrankenPHP's standalone binary has a buffer of 32 MiB there.
        for size in 32 << 20, (40 << 20) + 12345:
            host = threads.Host(self, 5, threads.library_with_buffer(self.dir, size))
            thread = host.add_sleeper(f"nap{size}", "$fruit = str_repeat('pear', 9);")
            self.assertEqual(self.addresses("-p", thread.tid), f"{thread.globals}\n")
            self.assertEqual(leaves(self.samples("-p", host.pid, "-l", 2)),
                             {thread.tid: {"sleep", f"nap{size}", "<main>"}})
            dump = self.succeed([harness.tool("heap-dump"), "-p", thread.tid]).stdout
            self.assertTrue(b"fruit" in self.succeed([harness.tool("heap-graph")], dump).stdout)

    def test_no_ptrace_is_needed(self):
        host = threads.Host(self, 3)
        thread = host.add_sleeper("nap")
        result = self.succeed([harness.helper("deny"), "ptrace", harness.tool("php-stackwalk"),
                               "-p", host.pid, "-l", 2])
        self.assertEqual(leaves(sampling.parse(result.stdout)), {thread.tid: {"sleep", "nap", "<main>"}})

    def test_threads_can_be_narrowed(self):
        host = threads.Host(self, 2)
        first, second = host.add_sleeper("first"), host.add_sleeper("second")
        for options, expected in ((["-p", second.tid], [second]), (["-p", second.tid, "--clock=wall", "-S"], [second]),
                                  (["-p", host.pid, "--target-thread-regex", r"^php-0$"], [first]),
                                  (["-p", host.pid, "-x", second.globals], [second]),
                                  (["-p", host.pid, "--libpthread-regex", "libc", "-V", 82], [first, second]),
                                  (["--follow", "-p", host.pid], [first, second])):
            samples = self.samples(*options, "-l", 6, "-d", "p")
            self.assertEqual(set(threads.by_tid(samples)), {thread.tid for thread in expected}, options)
            self.assertEqual(set(pools.by_pid(samples)), {str(host.pid)})
        self.assert_refused(self.stackwalk("-p", host.pid, "--target-thread-regex=none", "-i", 50), 0, "no thread")

    def test_threads_come_and_go(self):
        host = threads.Host(self, 5)
        recording = pools.Recording(self, "-p", host.pid)
        expected = {}
        for number in range(12):
            gate = self.dir / f"gate{number}"
            thread = host.add("worker", f"function job{number}() {{ while (!file_exists('{gate}')) usleep(999); }} "
                                        f"job{number}();")
            expected[thread.tid] = f"job{number}"
            harness.wait_for(lambda: f" job{number} " in recording.path.read_text(), "the new thread")
            if number % 3:
                gate.touch()
                harness.wait_for(lambda: not os.path.exists(f"/proc/{host.pid}/task/{thread.tid}"), "its end")
        host.process.stdin.close()
        self.assertEqual(recording.process.wait(harness.TIMEOUT), 0)
        self.assertEqual({tid: [name for name in names if "job" in name]
                          for tid, names in leaves(sampling.parse(recording.path.read_bytes())).items()},
                         {tid: [name] for tid, name in expected.items()})

    def test_threads_that_start_and_end_do_not_spoil_attaching(self):
        host = threads.Host(self, 7)
        keeper = host.add_sleeper("keeper")
        brief = self.dir / "brief.php"
        brief.write_text("<?php usleep(3000);")

        def attach_often():
            for _ in range(15):
                self.assertEqual(self.addresses("-p", keeper.tid), f"{keeper.globals}\n")
                self.assertIn(keeper.tid, threads.by_tid(self.samples("-p", host.pid, "-H", 1000, "-l", 100)))

        with ThreadPoolExecutor(1) as thread:
            attaching = thread.submit(attach_often)
            for _ in range(3000):
                if not attaching.done():
                    host.add(f"worker {brief}")
            attaching.result()

    def test_the_run_ends_with_a_named_thread_and_takes_nothing_from_its_successor(self):
        host = threads.Host(self)
        for engine in "preempt", "remote", "pause":
            gate = self.dir / engine
            thread = host.add("worker", f"function own() {{ while (!file_exists('{gate}')) usleep(999); }} own();")
            recording = pools.Recording(self, "-p", thread.tid, "-H", 40, f"--engine={engine}")
            harness.wait_for(lambda: " own " in recording.path.read_text(), "a sample")
            gate.touch()
            harness.wait_for(lambda: not os.path.exists(f"/proc/{host.pid}/task/{thread.tid}"), "its end")
            host.add("worker", "function successor() { sleep(600); } successor();")
            self.assertEqual(recording.process.wait(harness.TIMEOUT), 0)
            self.assertNotIn("successor", recording.path.read_text())

    def test_a_launched_host_and_a_pattern(self):
        script = self.dir / "nap.php"
        script.write_text("<?php function nap() { sleep(600); } nap();")
        library = shutil.copy(harness.php_file(threads.ZTS, "lib/libphp.so"), self.dir / f"{self.token}.so")
        sampler = self.start([harness.tool("php-stackwalk"), "-l", 4, "--", harness.helper("threaded-host"), library,
                              3], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        sampler.stdin.write(f"cold\nworker {script}\n".encode())
        sampler.stdin.flush()
        tid, = threads.by_tid(sampling.parse(sampler.stdout.read()))
        self.assertEqual(set(threads.by_tid(self.samples("--target-regex", self.token, "-l", 3))), {tid})
        sampler.stdin.close()
        self.assertEqual(sampler.wait(harness.TIMEOUT), 0)

    def test_in_another_pid_namespace_threads_have_our_ids(self):
        if os.geteuid() != 0:
            self.skipTest("a pid namespace needs root")
        host = threads.Host(self, 3, prefix=["unshare", "--pid", "--fork", "--kill-child"])
        inner = host.add_sleeper("nap").tid
        tid, = threads.by_tid(self.samples("-p", host.pid, "-l", 2))
        with open(f"/proc/{host.pid}/task/{tid}/status") as status:
            self.assertRegex(status.read(), rf"NSpid:.*\t{tid}\t{inner}\n")

    def test_the_search_can_be_overridden(self):
        library = harness.php_file(threads.ZTS, "lib/libphp.so")
        host = threads.Host(self)
        host.add_sleeper("nap")
        for options in ["--php-regex", r"/lib\w+\.so$"], ["--php-path", library]:
            self.assertEqual(len(self.samples("-p", host.pid, "-l", 1, *options)), 1)
        for options, phrase in ((["--php-regex", "nowhere"], "matches --php-regex"),
                                (["--php-regex", r"libc\.so"], "libc.so.6 holds no PHP"),
                                (["--php-path", "/bin/sh"], "/bin/sh holds no PHP"),
                                (["--php-path", self.dir / "none"], "No such file")):
            self.assert_refused(self.stackwalk("-p", host.pid, *options), 1, phrase)
        plain = self.start_asleep()
        self.assertEqual(len(self.samples("-p", plain.pid, "-l", 1, "--php-path", harness.php()[0])), 1)
        self.assert_refused(self.stackwalk("-p", plain.pid, "--tid", host.pid), 1, "not thread-safe")


class Sampling(pools.TestCase):
    needs_quiet = True

    def test_four_threads_each_show_their_own_script_at_the_full_rate(self):
        host = threads.Host(self, 4, ini=f"zend_extension={harness.php_file(threads.ZTS, 'ext/opcache.so')}")
        host.add("other")
        bodies = ["for (;;);", "for (;;) md5('x');", "sleep(600);", "for (;;) usleep(100);"]
        workers = [host.add("worker", f"function own{n}() {{ {body} }} own{n}();") for n, body in enumerate(bodies)]
        for thread in workers:
            self.samples("-p", thread.tid, "-l", 2)
        samples = self.samples("-p", host.pid, "-i", 2000)
        for number, thread in enumerate(workers):
            own = [sample for sample in samples if sample.comments["tid"] == str(thread.tid)]
            self.assertGreaterEqual(len(own), 0.95 * 198)
            self.assertEqual({(sample.frames[-2].function, sample.frames[-1].file) for sample in own},
                             {(f"own{number}", str(self.dir / f"thread{number}.php"))})
        self.assertLessEqual({workers[0].tid, workers[1].tid},
                             set(threads.by_tid(self.samples("-p", host.pid, "-i", 500, "--clock=cpu"))))
        self.assertEqual(len(self.samples("-p", workers[0].tid, "-l", 5, "--clock=cpu")), 5)

    def test_a_new_process_that_takes_another_title_is_let_go(self):
        recording = pools.Recording(self, "--target-regex", self.token)
        renamed = self.start_worker("usleep(40000); cli_set_process_title('other'); sleep(600);",
                                    command=harness.php(threads.ZTS))
        steady = self.start_worker("sleep(1);", command=harness.php(threads.ZTS))
        steady.wait()
        counts = pools.by_pid(recording.stop())
        self.assertLess(counts[str(renamed.pid)], counts[str(steady.pid)] / 2)

    def test_a_thread_that_serves_request_after_request_has_no_stale_names(self):
        host = threads.Host(self, 2)
        for _ in range(2):
            host.add("requests", """$n = mt_rand(100, 999);
                eval("function a$n() { b$n(); } function b$n() { usleep(3000); }"); ("a$n")();""")
        stacks = [sampling.names(sample) for sample in self.samples("-p", host.pid, "-H", 1000, "-l", 600)]
        calls = [(stack[1][1:], stack[2][1:]) for stack in stacks if stack[0] == "usleep"]
        self.assertGreater(len(set(calls)), 50)
        self.assertEqual([inner for inner, _ in calls], [outer for _, outer in calls])


class Memory(heaps.TestCase):
    def start_holders(self):
        host = threads.Host(self, 3)
        host.cold = host.add("cold")
        host.holders = {}
        for name, count in ("Apple", 3000), ("Pear", 50000):
            usage = self.dir / name
            thread = host.add("worker", f"""class {name} {{}}
                $subject = array_map(fn () => new {name}(), range(1, {count}));
                register_shutdown_function(function ($all) {{}}, $subject);
                $fruit = '{name}'; $note = fopen('{usage}', 'w');
                fwrite($note, memory_get_usage() . "\\n"); sleep(600);""")
            harness.wait_for(lambda: usage.exists() and usage.read_text() and sampling.state(thread.tid) == "S", "it")
            host.holders[thread.tid] = name, count, int(usage.read_text())
        return host

    def report(self, *dump_options):
        dump = self.succeed([harness.tool("heap-dump"), *dump_options]).stdout
        (self.dir / "g.rmem").write_bytes(self.succeed([harness.tool("heap-graph")], dump).stdout)
        return heaps.report(self.dir / "g.rmem"), dump

    def assert_is_heap_of(self, report, name, count, usage):
        self.assertEqual(heaps.counts(report), {name: count, "Closure": 1})
        self.assertEqual(report["accounting"]["live_bytes"], usage)
        self.assertGreaterEqual(report["accounting"]["owned_bytes"], 0.99 * usage)

    def test_each_thread_has_its_own_heap_and_variables(self):
        host = self.start_holders()
        for tid, (name, count, usage) in host.holders.items():
            for options in ["-p", tid], ["-p", host.pid, "--tid", tid, "--exclude-heap"]:
                self.assert_is_heap_of(self.report(*options)[0], name, count, usage)
            peeked = self.succeed([harness.tool("php-peek"), "--json", "-p", tid, "global::$fruit",
                                   "memory::memory_get_usage"])
            self.assertEqual([each["value"] for each in json.loads(peeked.stdout).values()], [name, usage])
        self.assertEqual(self.report("-p", host.cold.tid)[0]["classes"], [])
        for command in ["heap-dump", "-o", self.dir / "d"], ["php-peek", "global::$fruit"]:
            result = harness.run([harness.tool(command[0]), "-p", host.pid, *command[1:]])
            self.assert_refused(result, 1, "4 PHP threads", *(f"{tid} (php-" for tid in host.holders))

    def test_a_dump_leaves_out_the_other_threads_heaps(self):
        host = threads.Host(self)
        host.add_sleeper("keeper", "$secret = str_repeat(strrev('terces'), 500); $more = str_repeat($secret, 2000);")
        self.assertNotIn(b"secret" * 4, self.report("-p", host.add_sleeper("nap").tid)[1])

    def test_a_thread_of_a_core(self):
        host = self.start_holders()
        tid = max(host.holders)
        self.succeed([harness.need("gcore"), "-o", self.dir / "core", host.pid])
        self.assert_is_heap_of(self.report("--core", self.dir / f"core.{host.pid}", "--tid", tid)[0],
                               *host.holders[tid])
