"""php-watch: each trigger fires when its condition holds, once, with the figure that PHP gives."""

import re
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fpm
import harness
import pools
import sampling
import threads
from watching import PHP_WATCH, Php, Watch, conditions, names

MIB = 1 << 20
# An event lists all the triggers that hold, so one that a test sets off shows that the others do not.
PINGS = [f"--watch-var=global::$ping:eq:{number}" for number in (1, 2)]


@harness.per_version
class Triggers(harness.TestCase):
    def begin(self, *options, version="8.2"):
        """Starts PHP and php-watch, and sees that nothing fires yet."""
        php = Php(self, version)
        watch = Watch(self, "-p", php.pid, "--action=log", *PINGS, *options)
        php.run("$ping = 1;")
        self.assertEqual(conditions(watch.next()), ["global::$ping:eq:1"])
        return php, watch

    def assert_fired_once(self, php, watch):
        php.run("$ping = 2;")
        self.assertIn("global::$ping:eq:2", conditions(watch.next()))
        self.assertEqual(watch.stop(), [])

    def value(self, event, name):
        self.assertEqual([other for other in names(event) if other != "watch-var"], [name])
        return event["triggers"][names(event).index(name)]["value"]

    @harness.for_each_php
    def test_memory_usage(self, version):
        php, watch = self.begin("--memory-usage=20M", version=version)
        usage = php.run("$big = str_repeat('x', 20 << 20); return memory_get_usage();")
        event = watch.next()
        self.assertAlmostEqual(self.value(event, "memory-usage"), usage, delta=16384)
        self.assertEqual(event["memory"]["usage"], self.value(event, "memory-usage"))
        self.assertEqual(event["memory"]["real_usage"], php.run("return memory_get_usage(true);"))
        self.assertEqual(event["pid"], php.pid)
        self.assertAlmostEqual(event["time"], time.time(), delta=harness.TIMEOUT)
        self.assert_fired_once(php, watch)

    def test_rss_usage(self):
        php, watch = self.begin("--rss-usage=60M")
        php.run("$big = str_repeat('x', 60 << 20);")
        resident = int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{php.pid}/status").read_text()).group(1)) * 1024
        self.assertTrue(60 * MIB < self.value(watch.next(), "rss-usage") < resident + MIB)
        self.assert_fired_once(php, watch)

    def test_growth_rate(self):
        php, watch = self.begin("--memory-growth-rate=300M/min")
        php.run("$big = str_repeat('x', 60 << 20);")
        self.assertGreater(self.value(watch.next(), "memory-growth-rate"), 300 * MIB)
        self.assert_fired_once(php, watch)

    def test_a_peak_that_is_gone_by_the_poll(self):
        php = Php(self)
        php.run("$n = 2 << 20; strlen(str_repeat('x', $n));")
        watch = Watch(self, "-p", php.pid, "--action=log", "--memory-peak-watch", *PINGS)
        php.run("$ping = 1;")
        self.assertEqual(names(watch.next()), ["watch-var"])
        peak = php.run("$n = 9 << 20; strlen(str_repeat('x', $n)); return memory_get_peak_usage();")
        self.assertEqual(self.value(watch.next(), "memory-peak-watch"), peak)
        self.assert_fired_once(php, watch)

    def test_function(self):
        php, watch = self.begin("--watch-function=\\App\\Job::run", "--watch-function=run")
        php.run("namespace App; class Job { static function run() { \\hold(); } } Job::run();")
        event = watch.next()
        self.assertEqual(conditions(event), ["global::$ping:eq:1", "\\App\\Job::run"])
        php.run()
        self.assert_fired_once(php, watch)

    def test_depth(self):
        php = Php(self)
        limit = php.run("descend(30);")
        watch = Watch(self, "-p", php.pid, "--action=trace-once", f"--trace-depth-limit={limit}", *PINGS)
        php.run()
        php.run("$ping = 1; descend(30);")
        self.assertEqual(names(watch.next()), ["watch-var"])
        php.run()
        depth = php.run("descend(31);")
        event = watch.next()
        self.assertEqual(self.value(event, "trace-depth-limit"), depth)
        self.assertEqual([frame["function"] for frame in event["stack"]],
                         ["fgets", "hold"] + ["descend"] * 32 + ["<main>"] * 2)
        php.run()
        self.assert_fired_once(php, watch)

    def test_cpu_is_sustained_and_then_ends(self):
        php = Php(self)
        watch = Watch(self, "-p", php.pid, "--cpu-usage=3", "--cpu-usage-exit=1", "--cpu-sustain=1.5",
                      "--on-enter=log", "--on-exit=log", "--oneshot")
        began = php.run(f"hold(microtime(true)); while (!file_exists('{self.dir}/enough')) spin(0.01);")
        php.tell("")
        event = watch.next()
        self.assertTrue(3 <= self.value(event, "cpu-usage") <= 100)
        # The first window may have begun before the work did.
        self.assertGreater(event["time"] - began, 0.8)
        (self.dir / "enough").touch()
        self.assertEqual([(event["event"], event["cause"]) for event in watch.wait()], [("exit", "cleared")])

    def test_every_scope_and_operator(self):
        holding = ["global::$n:eq:5", "global::$n:ne:6", "global::$n:gt:4.5", "global::$n:lt:6", "global::$n:gte:5",
                   "global::$n:lte:5", "global::$f:eq:0.1", "global::$big:gt:9007199254740992", "global::$s:eq:a:eq:b",
                   "global::$s:contains::eq", "global::$a:count_gt:2", "global::$a:count_lt:4",
                   "global::$a:count_eq:3", "global::$a[k:gt:1]:is_null", "global::$a[digits]:gt:11",
                   "global::$a[o]->on:eq:true", "global::$long:contains:needle", "static::C::$p:eq:7",
                   "func_static::f()$calls:eq:1", "local::f()$v:eq:", "memory::memory_get_usage:gt:100K"]
        others = ["global::$n:eq:6", "global::$n:ne:5", "global::$n:gt:5", "global::$n:lt:5", "global::$n:gte:6",
                  "global::$n:lte:4", "global::$n:is_null", "global::$n:count_lt:9", "global::$s:eq:a",
                  "global::$s:gt:-1", "global::$s:contains:z", "global::$a:count_gt:3", "global::$a:count_lt:3",
                  "global::$a:count_eq:2", "global::$absent:is_null", "global::$absent:ne:1", "global::$absent:lt:1",
                  "global::$big:eq:9007199254740992", "local::g()$v:eq:", "memory::memory_get_usage:gt:1G"]
        php = Php(self)
        php.run("$n = 5; $f = 0.1; $big = 2 ** 53 + 1; $s = 'a:eq:b'; $long = str_repeat('x', 100000) . 'needle';"
                "$a = ['k:gt:1' => null, 'digits' => '12', 'o' => (object) ['on' => true]];"
                "class C { static $p = 0; } C::$p = 7;"
                "function f($v) { static $calls = 0; $calls++; hold(); } f('');")
        watch = Watch(self, "-p", php.pid, "--oneshot", "--action=log",
                      *(f"--watch-var={condition}" for condition in holding + others))
        event, = watch.wait()
        self.assertEqual(conditions(event), holding)
        self.assertEqual(event["triggers"][0]["value"]["value"], 5)

    def test_a_changing_process_sets_off_nothing_that_never_holds(self):
        """$v is a small integer or a string, so an integer that is a pointer would be a torn read."""
        for options in [], ["-S"]:
            php = Php(self)
            php.tell("function leaf() {} function mid() { leaf(); } $s = 'text';"
                     "for ($round = 0;; $round++) { $v = 1; mid(); $v = $s; mid(); }")
            watch = Watch(self, "-p", php.pid, "--action=log", "--cooldown=0", "--max-triggers=8", *options,
                          "--watch-var=global::$v:gt:1", "--trace-depth-limit=4", "--watch-var=global::$round:gt:0")
            self.assertEqual([conditions(event) for event in watch.wait()], [["global::$round:gt:0"]] * 8)
            harness.stop(php.process)


@harness.per_version
class Pools(harness.TestCase):
    def script(self):
        """Never names $_SERVER. It waits for as long as the file that its query names is absent."""
        path = self.dir / "page.php"
        path.write_text("<?php $began = microtime(true); usleep(20000);"
                        "while (!file_exists($_GET['until'])) usleep(2000); printf('%d %f', getmypid(), $began);")
        return path

    def check_request_time(self, version, opcache):
        pool, page, done = fpm.Pool(self, version, opcache), self.script(), self.dir / "done"
        watch = Watch(self, "-P", f"-f {pool.name}", "--request-time=250ms", "--action=log", "--cooldown=0",
                      "--max-triggers-per-hour=0")
        # The worker is busy for longer than the limit, but no request is.
        longest, end = 0, time.monotonic() + 0.45
        while (began := time.monotonic()) < end:
            pool.get(page, QUERY_STRING="until=/", REQUEST_URI="/quick")
            longest = max(longest, time.monotonic() - began)
        with ThreadPoolExecutor() as client:
            self.addCleanup(done.touch)
            sent = time.time()
            response = client.submit(pool.get, page, QUERY_STRING=f"until={done}", REQUEST_URI="/slow?secret=1")
            try:
                # On a busy machine, a request that was meant to be quick may not be.
                while (event := watch.next()).get("uri") != "/slow":
                    self.assertLessEqual(event["triggers"][0]["value"], longest + 0.002)
            finally:
                done.touch()
            pid, began = response.result().split()
        self.assertEqual((event["pid"], names(event)), (int(pid), ["request-time"]))
        self.assertTrue(0.25 <= event["triggers"][0]["value"] <= event["time"] - sent + 0.002)
        self.assertGreater(event["triggers"][0]["value"], event["time"] - float(began) - 0.01)

    def test_request_time_without_opcache(self, version):
        self.check_request_time(version, opcache=False)

    test_request_time_without_opcache.versions = ["7.4", "8.2", "8.4"]  # those that have FPM

    def test_request_time_with_opcache(self):
        self.check_request_time("8.2", opcache=True)

    def test_request_time_of_a_script_counts_from_its_start(self):
        php = Php(self)
        began = php.run("usleep(300000); return $_SERVER['REQUEST_TIME_FLOAT'];")
        event, = Watch(self, "-p", php.pid, "--request-time=200ms", "--action=log", "--oneshot").wait()
        self.assertAlmostEqual(event["triggers"][0]["value"], event["time"] - began, delta=0.25)
        self.assertGreaterEqual(event["triggers"][0]["value"], 0.29)

    def test_workers_come_and_go_and_leave_nothing_behind(self):
        pool = fpm.Pool(self, workers=2, settings="pm.max_requests=1")
        watch = Watch(self, "-P", f"-f {pool.name}", "--watch-function=usleep", "--on-enter=log", "--on-exit=log",
                      "--before=1")
        before, page, ended = pools.descriptor_count(watch.process.pid), self.script(), set()
        with ThreadPoolExecutor() as client:
            for number in range(4):
                done = self.dir / f"done{number}"
                response = client.submit(pool.get, page, QUERY_STRING=f"until={done}")
                # A poll between two sleeps ends an episode, so an earlier worker may have more events.
                try:
                    while (entered := watch.next())["pid"] in ended:
                        pass
                finally:
                    done.touch()
                pid = int(response.result().split()[0])
                while (left := watch.next())["pid"] in ended:
                    pass
                self.assertEqual([(event["event"], event["pid"]) for event in (entered, left)],
                                 [("enter", pid), ("exit", pid)])
                watch.wait_for(lambda: not Path(f"/proc/{pid}").exists(), "the worker's end")
                ended.add(pid)
        # Each worker has two handles of four descriptors, and some were not there at the first count.
        # Nor need the kernel's sampler have been started.
        spare = 16 + 4 + 2 * len(sampling.CPUS)
        watch.wait_for(lambda: pools.descriptor_count(watch.process.pid) <= before + spare, "descriptors to be closed")

    def test_a_pattern_finds_later_processes_and_follow_their_children(self):
        token = secrets.token_hex(8)
        by_pattern = Watch(self, f"--target-regex={token[:8]}(?={token[8:]})", "--watch-function=hold", "--oneshot",
                           "--action=log")
        php = Php(self, token=token)
        php.run("hold();")
        self.assertEqual([event["pid"] for event in by_pattern.wait()], [php.pid])

        child = Php(self, prefix=["sh", "-c", '"$@"; true', "sh"])
        by_descent = Watch(self, "-p", child.pid, "--follow", "--watch-function=hold", "--oneshot", "--action=log")
        pid = child.run("hold(getmypid());")
        self.assertEqual([event["pid"] for event in by_descent.wait()], [pid])

    def test_another_process_with_the_same_pid_is_not_watched(self):
        """Without address randomisation, the second PHP has everything where the first had it."""
        own_pids = [harness.need("unshare"), "-Urpf", "--mount-proc", "--kill-child", harness.need("setarch"), "-R"]
        if harness.run([*own_pids, "sh", "-c", "echo 99 >/proc/sys/kernel/ns_last_pid"]).returncode:
            self.skipTest("no pid can be chosen in a user namespace")
        script = """watch=$1; shift; mkfifo said ready
            echo 99 >/proc/sys/kernel/ns_last_pid; "$@" 'sleep(600);' &
            "$watch" -p 100 --memory-usage=8M --action=log --poll-interval=100 2>said & watcher=$!
            exec 3<said; read line <&3; kill -STOP $watcher; kill -KILL 100; wait 100
            sleep 0.02  # the kernel gives a process's start in hundredths of a second
            echo 99 >/proc/sys/kernel/ns_last_pid
            "$@" '$big = str_repeat("x", 9 << 20); file_put_contents("ready", getmypid()); sleep(600);' &
            cat ready; kill -CONT $watcher; wait $watcher"""
        result = self.succeed([*own_pids, "sh", "-c", script, "sh", harness.tool(PHP_WATCH), *harness.php(), "-r"],
                              cwd=self.dir)
        self.assertEqual(result.stdout, b"100")

    def test_each_thread_has_its_own_heap(self):
        host = threads.Host(self)
        host.add_sleeper("modest")
        greedy = host.add_sleeper("greedy", "$big = str_repeat('x', 8 << 20);")
        watch = Watch(self, "-p", host.pid, "--memory-usage=8M", "--action=memory-dump,trace-once")
        event = watch.next()
        self.assertEqual((event["pid"], event["tid"], event["stack"][1]["function"]), (host.pid, greedy.tid, "greedy"))
        graph = self.succeed([harness.tool("heap-graph"), event["dump_path"]]).stdout
        self.assertIn(b"$big", self.succeed([harness.tool("heap-report")], graph).stdout)
        self.assertEqual(watch.stop(), [])
