"""php-watch: what it does about an event, its limits, and how it ends."""

import json
import os
import secrets
import signal
import subprocess
from pathlib import Path

import fpm
import harness
import sampling
from watching import PHP_WATCH, Php, Watch, names, skips, whole_lines

ON = "--watch-var=global::$on:eq:1"


class TestCase(harness.TestCase):
    def samples(self, path):
        lines = self.succeed([harness.tool("rbt-decode"), "--json", path]).stdout.splitlines()
        return [json.loads(line) for line in lines]

    def functions(self, path):
        return {frame["function"] for sample in self.samples(path) for frame in sample["frames"]}

    def toggle(self, php, watch):
        """One episode, for a watch that tells of both its ends."""
        php.run("$on = 1;")
        entered = watch.next()
        php.run("$on = 0;")
        return entered, watch.next()


class Actions(TestCase):
    def test_a_dump_is_the_default_and_names_the_guilty_array(self):
        php = Php(self)
        php.run("for ($i = 0; $i < 20000; $i++) $orders[] = str_repeat('x', 200) . $i;")
        watch = Watch(self, "-p", php.pid, "--memory-usage=4M", "--oneshot")
        event, = watch.wait()
        self.assertEqual(watch.files(), [Path(event["dump_path"])])
        self.assertRegex(watch.files()[0].name, rf"^watch-{php.pid}-\d{{8}}-\d{{6}}\.rdump$")
        self.assertEqual(watch.files()[0].stat().st_mode & 0o777, 0o600)
        graph = self.succeed([harness.tool("heap-graph"), event["dump_path"]]).stdout
        report = json.loads(self.succeed([harness.tool("heap-report"), "--json"], graph).stdout)
        self.assertEqual(report["retainers"][0]["path"], "$orders")
        self.assertAlmostEqual(report["accounting"]["memory_get_usage"], php.run("return memory_get_usage();"),
                               delta=16384)

    def test_the_command_gets_a_whole_dump_and_its_facts_in_the_environment(self):
        php = Php(self)
        command = (f'cat /proc/self/oom_score_adj; cp "$PIPESPY_WATCH_DUMP_PATH" {self.dir}/copy; '
                   f'env >{self.dir}/env.new; mv {self.dir}/env.new {self.dir}/env')
        watch = Watch(self, "-p", php.pid, "--memory-usage=1", "--watch-function=fgets", "--action=memory-dump",
                      f"--exec={command}", "--oneshot", folder=self.dir / "$(touch x); y")
        event, = watch.wait()
        harness.wait_for((self.dir / "env").exists, "the command")
        env = dict(line.split("=", 1) for line in whole_lines(self.dir / "env") if "_WATCH_" in line)
        expected = {"PID": php.pid, "TRIGGER": "memory-usage,watch-function", "DUMP_PATH": event["dump_path"],
                    "MEMORY_USAGE": event["memory"]["usage"], "MEMORY_PEAK": event["memory"]["peak"]}
        for prefix in "PIPESPY_WATCH_", "RELI_WATCH_":
            self.assertEqual({name: env[prefix + name] for name in expected},
                             {name: str(value) for name, value in expected.items()})
            self.assertAlmostEqual(int(env[prefix + "TIMESTAMP"]), event["time"], delta=1.1)
        self.assertEqual((self.dir / "copy").read_bytes(), Path(event["dump_path"]).read_bytes())
        # It is not made the kernel's first choice to kill, as php-watch is.
        self.assertIn(Path("/proc/self/oom_score_adj").read_text().strip(), whole_lines(watch.err))

    def test_a_hostile_uri_reaches_the_command_as_data(self):
        pool, page, seen = fpm.Pool(self), self.dir / "page.php", self.dir / "seen"
        page.write_text(f"<?php while (!file_exists('{seen}')) usleep(2000);")
        uri = "/$(echo a);`echo b`'\"\n\x1b[31m%s"
        watch = Watch(self, "-p", pool.master.pid, "--follow", "--watch-function=usleep", "--action=log", "--oneshot",
                      f'--exec=printf %s "$PIPESPY_WATCH_URI" >{seen}.new; mv {seen}.new {seen}')
        pool.get(page, REQUEST_URI=uri)
        self.assertEqual([seen.read_text()] * 2, [uri, watch.next()["uri"]])
        self.assertNotIn("\x1b", watch.err.read_text())

    def test_commands_are_not_waited_for_and_are_bounded_and_reaped(self):
        token, gate = secrets.token_hex(8), self.dir / "gate"
        for _ in range(3):
            Php(self, token=token)
        os.mkfifo(gate)
        holder = os.open(gate, os.O_RDWR)
        try:
            watch = Watch(self, "-P", f"-f obedient.php.{token}", "--memory-usage=1", f"--exec=read line <{gate}",
                          "--cooldown=0", "--max-triggers-per-hour=0")
            self.assertEqual([skips(watch.next()) for _ in range(17)], [[]] * 16 + [[("exec", "busy")]])
            os.write(holder, b"\n" * 4096)
            while skips(watch.next()):
                pass
            pid = watch.process.pid
            watch.wait_for(lambda: len(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()) <= 3, "reaping")
            watch.stop()
        finally:
            os.close(holder)

    def check_trace(self, *options):
        php = Php(self)
        php.run("function earlier() { hold(); } function during() { hold(); }")
        php.run("earlier();")
        watch = Watch(self, "-p", php.pid, "--watch-function=during", "--oneshot", *options)
        # Its first polls, and so many samples, fall within this.
        php.run()
        php.run("function meanwhile() { usleep(400000); } meanwhile(); during();")
        path = watch.next()["trace_path"]
        watch.wait_for(lambda: b"during" in Path(path).read_bytes(), "a sample")
        php.run()
        left, = watch.wait()
        samples = self.samples(path)
        self.assertEqual(left["finished_trace"], {"path": path, "samples": len(samples)})
        self.assertEqual({(sample["pid"], sample["period_us"]) for sample in samples}, {(php.pid, 10000)})
        self.assertIn("waiting", {sample.get("state") for sample in samples})
        self.assertEqual(Path(path).stat().st_mode & 0o777, 0o600)
        return watch.events()[0], samples, self.functions(path)

    def test_a_trace_lasts_while_the_condition_holds(self):
        _, _, functions = self.check_trace("--on-enter=trace", "--on-exit=stop-trace")
        self.assertIn("during", functions)
        self.assertFalse(functions & {"earlier", "meanwhile"})

    def test_before_adds_what_led_up_to_it(self):
        self.assertLessEqual({"meanwhile", "during"}, self.check_trace("--before=60")[2])

    def test_before_reaches_back_no_further_than_it_says(self):
        entered, samples, functions = self.check_trace("--before=200ms")
        self.assertNotIn("earlier", functions)
        self.assertGreater(samples[0]["time_us"] / 1e6, entered["time"] - 0.202)

    def test_a_signal_or_the_end_of_the_process_finishes_the_trace(self):
        for ending, cause in (signal.SIGINT, "stopped"), (signal.SIGTERM, "stopped"), (None, "ended"):
            php = Php(self)
            php.tell("$on = 1; spin(600);")
            watch = Watch(self, "-p", php.pid, ON, "--action=trace")
            path = Path(watch.next()["trace_path"])
            watch.wait_for(lambda: b"spin" in path.read_bytes(), "a sample")
            if not ending:
                php.process.kill()
            left, = watch.stop(ending) if ending else watch.wait()
            self.assertEqual((left["cause"], left["finished_trace"]["samples"]), (cause, len(self.samples(path))))
            harness.stop(php.process)

    def test_a_kill_leaves_the_process_running(self):
        php = Php(self)
        php.tell("$big = str_repeat('x', 50 << 20); spin(600);")
        watch = Watch(self, "-p", php.pid, "-S", "--watch-function=spin", "--cooldown=0", "--max-triggers-per-hour=0")
        watch.wait_for(lambda: sampling.state(php.pid) == "t" or watch.events(), "a pause")
        watch.stop(signal.SIGKILL)
        harness.wait_for(lambda: sampling.state(php.pid) == "R", "it to run")
        for path in watch.files():
            self.succeed([harness.tool("heap-graph"), path])

    def test_the_log_is_appended_to(self):
        php, log = Php(self), self.dir / "log"
        log.write_text("old\n")
        Watch(self, "-p", php.pid, "--rss-usage=1", f"--log-file={log}", "--oneshot").wait()
        self.assertRegex(log.read_text(), rf"^old\n\S+Z pid {php.pid}: enter rss-usage, usage .*\n$")

    def test_the_events_and_the_log_are_private(self):
        out, log = self.dir / "out", self.dir / "log"
        Watch(self, "-p", Php(self).pid, "--rss-usage=1", f"--log-file={log}", "-o", out, "--oneshot",
              prefix=["sh", "-c", 'umask 0; exec "$@"', "sh"]).wait()
        self.assertEqual([(path.stat().st_mode & 0o777, len(whole_lines(path))) for path in (out, log)],
                         [(0o600, 1)] * 2)

    def test_a_link_that_another_user_planted_is_not_followed(self):
        if os.geteuid() != 0:
            self.skipTest("it takes root to make another user's link")
        php, kept, folder = Php(self), self.dir / "kept", self.dir / "theirs"
        kept.write_text("kept\n")
        folder.mkdir()
        (folder / "link").symlink_to(kept)
        for path in folder, folder / "link":
            os.lchown(path, 65534, 65534)
        for option in "--output", "--log-file":
            result = harness.run([harness.tool(PHP_WATCH), "-p", php.pid, "--rss-usage=1", "--action=log", "--oneshot",
                                  f"{option}={folder}/link"])
            self.assert_refused(result, 1, f"{folder}/link")
            self.assertEqual(kept.read_text(), "kept\n")


class Limits(TestCase):
    def test_the_cooldown_doubles_up_to_its_maximum_and_is_reset(self):
        php = Php(self)
        php.run("$on = 1;")
        watch = Watch(self, "-p", php.pid, ON, "--action=log", "--on-exit=log", "--cooldown=250ms",
                      "--backoff-max=500ms")
        events = [watch.next() for _ in range(4)]
        self.assertEqual([event["event"] for event in events], ["enter", "repeat", "repeat", "repeat"])
        for earlier, later, wait in zip(events, events[1:], (0.25, 0.5, 0.5)):
            self.assertGreater(later["time"] - earlier["time"], wait - 0.05)
        watch.stop()

        # Were the wait not held at its maximum, or not reset, it would outlast the test.
        for options, episodes, repeats in (["--backoff-max=100ms"], 1, 4), ([], 2, 2):
            watch = Watch(self, "-p", php.pid, ON, "--action=log", "--on-exit=log", "--cooldown=100ms",
                          "--backoff-multiplier=100", *options)
            for _ in range(episodes):
                php.run("$on = 1;")
                kinds = [watch.next()["event"] for _ in range(repeats)]
                self.assertEqual(kinds, ["enter"] + ["repeat"] * (repeats - 1))
                php.run("$on = 0;")
                while watch.next()["event"] != "exit":
                    pass

    def test_transitions_ignore_the_cooldown_but_not_the_hourly_limit(self):
        php = Php(self)
        watch = Watch(self, "-p", php.pid, ON, "--on-enter=memory-dump", "--on-exit=log", "--max-triggers-per-hour=2")
        self.assertEqual([list(map(skips, self.toggle(php, watch))) for _ in range(3)],
                         [[[], []], [[], []], [[("memory-dump", "limit")], [("log", "limit")]]])
        self.assertEqual(len(watch.files()), 2)

    def test_ten_an_hour_by_default(self):
        token = secrets.token_hex(8)
        for _ in range(3):
            Php(self, token=token)
        watch = Watch(self, "-P", f"-f obedient.php.{token}", "--rss-usage=1", "--action=log", "--cooldown=0")
        self.assertEqual([skips(watch.next()) for _ in range(11)], [[]] * 10 + [[("log", "limit")]])

    def test_a_trace_that_goes_on_is_one_firing(self):
        php = Php(self)
        php.run("$on = 1;")
        watch = Watch(self, "-p", php.pid, ON, "--action=trace", "--cooldown=0", "--trace-rate=4")
        path = Path(watch.next()["trace_path"])
        decode = [harness.tool("rbt-decode"), "--json", path]
        watch.wait_for(lambda: harness.run(decode).stdout.count(b"\n") > 1, "some more polls")
        self.assertEqual([event["event"] for event in watch.stop()], ["exit"])

    def test_files_already_present_count(self):
        php, folder = Php(self), self.dir / "spool"
        folder.mkdir()
        with (folder / "old.rdump").open("wb") as old:
            old.truncate(1 << 30)
        watch = Watch(self, "-p", php.pid, "--rss-usage=1", "--action=memory-dump,trace", "--oneshot", folder=folder)
        event, = watch.wait()
        self.assertEqual(skips(event), [("memory-dump", "disk"), ("trace", "disk")])
        self.assertEqual(watch.files(), [folder / "old.rdump"])

    def test_a_trace_is_cut_at_the_disk_limit(self):
        php = Php(self)
        php.tell("for ($i = 0;; $i++) { $f = str_repeat('f', 200) . $i;"
                 "eval(\"function $f() { usleep(999); } $f();\"); }")
        watch = Watch(self, "-p", php.pid, "--rss-usage=1", "--action=trace", "--trace-rate=500", "--disk-limit=20K")
        path = Path(watch.next()["trace_path"])
        watch.wait_for(lambda: "cut short" in watch.err.read_text(), "the limit")
        left, = watch.stop()
        self.assertEqual(skips(left), [("trace", "disk")])
        self.assertTrue(8 << 10 < path.stat().st_size <= 20 << 10)
        self.assertEqual(len(self.samples(path)), left["finished_trace"]["samples"])

    def test_a_full_disk_leaves_no_half_written_dump_and_watching_goes_on(self):
        if harness.run([harness.need("unshare"), "-Urm", "mount", "-t", "tmpfs", "none", self.dir]).returncode:
            self.skipTest("no tmpfs can be mounted in a user namespace")
        folder = self.dir / "small"
        folder.mkdir()
        mount = 'mount -t tmpfs -o size=16m none "$0" && exec "$@"'
        php = Php(self, prefix=["unshare", "-Urm", "sh", "-c", mount, folder])
        inside = Path(f"/proc/{php.pid}/root{folder}")
        watch = Watch(self, "-p", php.pid, ON, "--on-enter=memory-dump", "--on-exit=log", folder=inside)
        php.run("$big = str_repeat('x', 24 << 20);")
        entered, _ = self.toggle(php, watch)
        self.assertEqual(skips(entered), [("memory-dump", "disk")])
        self.assertIn("No space left", entered["skipped"][0]["message"])
        self.assertEqual(watch.files(), [])
        php.run("$big = null;")
        entered, _ = self.toggle(php, watch)
        self.assertEqual(names(entered), ["watch-var"])
        self.succeed([harness.tool("heap-graph"), entered["dump_path"]])


class Usage(TestCase):
    def test_bad_usage_says_what_is_expected(self):
        for options, phrase in [
                ("", "name a trigger"), ("--memory-usage=lots", "200M"), ("--memory-growth-rate=1M", "/min"),
                ("--cpu-usage=0", "percentage"), ("--cpu-usage=5 --cpu-usage-exit=6", "not be above"),
                ("--rss-usage=1 --cpu-sustain=1", "go with --cpu-usage"), ("--watch-var=global::$a", ":OP:VALUE"),
                ("--watch-var=global::$a:gt:x", "needs a number"), ("--watch-var=$a:eq:1", "global::"),
                ("--request-time=soon", "duration"), ("--rss-usage=1 --action=dump", "memory-dump"),
                ("--rss-usage=1 --action=exec", "--exec=COMMAND"), ("--rss-usage=1 --poll-interval=99", "100"),
                ("--watch-function=f()", "parentheses"), ("--rss-usage=1 --before=1h", "--trace-rate")]:
            with self.subTest(options):
                result = harness.run([harness.tool(PHP_WATCH), "-p", os.getpid(), *options.split()])
                self.assert_refused(result, 2, phrase)

    def test_a_wrong_target_or_folder_fails_at_once(self):
        php = Php(self)
        command = [harness.tool(PHP_WATCH), "--rss-usage=1", "-p", php.pid, "-d"]
        self.assert_refused(harness.run([*command, self.dir / "a/b"]), 1, "a/b", "cannot create")
        harness.stop(php.process)
        self.assert_refused(harness.run([*command, self.dir]), 1, "no such process")

    def test_a_master_alone_gets_a_warning(self):
        self.assertIn("--follow", Watch(self, "-p", fpm.Pool(self).master.pid, "--memory-usage=1").err.read_text())

    def test_a_closed_pipe_ends_it_quietly_without_another_event(self):
        watch = self.start([harness.tool(PHP_WATCH), "-qp", Php(self).pid, "--rss-usage=1", "--action=trace-once",
                            "--cooldown=1h", "--poll-interval=100"], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        watch.stdout.readline()
        watch.stdout.close()
        self.assertEqual((watch.wait(harness.TIMEOUT), watch.stderr.read()), (-signal.SIGPIPE, b""))
