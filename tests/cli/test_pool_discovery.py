"""Which processes -P, --target-regex and --follow sample, as they come and go."""

import os
import shutil
import signal
import time

import harness
import pools
import sampling


class Choosing(pools.TestCase):
    def sampled(self, *options, **run_options):
        result = self.succeed([harness.tool("php-stackwalk"), "-i", 300, *options], **run_options)
        return {int(pid) for pid in pools.by_pid(sampling.parse(result.stdout))}

    def test_the_choice_is_pgrep_s(self):
        name = self.token[:15]
        program = shutil.copy(harness.php()[0], self.dir / name)
        renamed = self.start_worker(token="none", command=[program, "-n"])
        first, second = self.start_worker(token=f"{self.token} a"), self.start_worker(token=f"{self.token}|b")
        (self.dir / "pid").write_text(f"{second.pid}\n")
        everyone = {renamed.pid, first.pid, second.pid}
        for words, expected in (
                ([name], {renamed.pid}), (["-x", name], {renamed.pid}), (["-x", name[:-1]], set()),
                (["-f", self.token], everyone - {renamed.pid}), (["-if", f"{name.upper()}"], everyone),
                (["--full", f"{self.token} a"], {first.pid}),
                ([f"{self.token}( a|\\|b)", "-f"], everyone - {renamed.pid}),
                (["-f", name, "-u", str(os.geteuid()), "-P", str(os.getpid())], everyone),
                (["-f", name, "-u", "4242"], set()), (["-f", name, "-P", str(first.pid)], set()),
                (["-F", str(self.dir / "pid")], {second.pid}), (["-f", name, "-P", f"1,{os.getpid()}"], everyone)):
            with self.subTest(words):
                listed = {int(pid) for pid in harness.run([harness.need("pgrep"), *words]).stdout.split()}
                self.assertEqual(listed, expected)
                self.assertEqual(self.sampled("-P", " ".join(f"'{word}'" for word in words)), expected)

    def test_the_usual_options_need_no_pgrep_and_nothing_reaches_a_shell(self):
        php = self.start_worker()
        self.assertEqual(self.sampled("-P", f'-f "{self.token}"', env={"PATH": ""}), {php.pid})
        self.assert_refused(self.stackwalk("-P", f"-n -f {self.token}", env={"PATH": "/nonexistent"}), 1, "procps")
        for tail in "; touch mark", "$(touch mark)", "`touch mark`", "> mark":
            self.assert_refused(self.stackwalk("-P", f"-f {self.token} {tail}", cwd=self.dir), 1, "pgrep")
        self.assertFalse((self.dir / "mark").exists())

    def test_bad_choices_are_refused(self):
        for options, phrase in ((["-P", "-f 'a"], "quote"), (["-P", "a("], "pattern"), (["-P", ""], "pgrep"),
                                (["--target-regex", "a("], "--target-regex"), (["--clock=sun", "-p", 1], "--clock"),
                                (["--follow", "-p", 2 ** 22 + 1], "no such process")):
            self.assert_refused(self.stackwalk(*options), 1, phrase)

    def test_a_pattern_matches_neither_us_nor_what_is_not_php(self):
        php = self.start_worker()
        self.start(["sh", "-c", "read line", self.token], stdin=-1)
        result = self.succeed([harness.tool("php-stackwalk"), "-i", 200, "--target-regex", f"{self.token}\\b"])
        self.assertEqual(set(pools.by_pid(sampling.parse(result.stdout))), {str(php.pid)})
        self.assertRegex(result.stderr, rb"^php-stackwalk: 1 process: [^\n]*\n$")

    def test_no_match_is_said_and_is_no_failure(self):
        self.assert_refused(self.stackwalk("-i", 50, "-P", f"-f {self.token}"), 0, "no PHP process matched")

    def test_workers_of_different_versions_together(self):
        workers = {str(self.start_worker(f"function v{version[::2]}() {{ sleep(600); }} v{version[::2]}();",
                                         command=harness.php(version)).pid): f"v{version[::2]}"
                   for version in harness.PHP_VERSIONS * 2}
        for pid in workers:
            harness.wait_for(lambda: sampling.state(pid) == "S", "PHP to sleep")
        samples = self.samples("-P", f"-f {self.token}", "-l", 5 * len(workers))
        self.assertEqual(len(samples), 5 * len(workers))
        self.assertEqual({sample.comments["pid"]: sampling.names(sample)[1] for sample in samples}, workers)

    def test_newcomers_are_found_however_they_come_to_match(self):
        for choice in (["--target-regex", self.token], ["-P", f"-f {self.token} -G {os.getgid()}"]):
            recording = pools.Recording(self, *choice)
            recording.wait_for_pid(self.start_worker().pid)
            recording.wait_for_pid(self.start_php(f"""
                usleep(400000); cli_set_process_title('{self.token}'); sleep(600);""").pid)
            php = " ".join(harness.php())
            wrapper = self.start(["sh", "-c", f"sleep 0.3; exec {php} -r 'sleep(600);' $0", self.token])
            recording.wait_for_pid(wrapper.pid)
            recording.stop()

    def test_a_child_that_takes_another_title_is_let_go(self):
        recording = pools.Recording(self, "--target-regex", self.token)
        parent = self.start_worker("""
            if (!($child = pcntl_fork())) { usleep(5000); cli_set_process_title('other'); sleep(2); exit; }
            pcntl_wait($status);""")
        parent.wait()
        counts = pools.by_pid(recording.stop())
        self.assertLess(sum(counts.values()) - counts[str(parent.pid)], counts[str(parent.pid)] / 3)

    def test_a_limit_on_processes_lets_the_next_in_when_one_ends(self):
        workers = {str(php.pid): php for php in (self.start_worker() for _ in range(3))}
        chosen = pools.by_pid(self.samples("-P", f"-f {self.token}", "-T", 2, "-l", 20))
        self.assertEqual(len(chosen), 2)
        recording = pools.Recording(self, "-P", f"-f {self.token}", "-T", 2)
        harness.stop(workers[min(chosen)])
        recording.wait_for_pid(*(workers.keys() - chosen.keys()))

    def test_workers_that_may_not_be_read_get_one_warning(self):
        if os.geteuid() != 0:
            self.skipTest("only root can start workers as another user than the sampler's")
        for _ in range(3):
            self.start_worker()
        with sampling.unprivileged() as setting:
            result = harness.run(setting.sampler + ["-i", 200, "--target-regex", self.token])
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, rb"^[^\n]*belongs to root[^\n]*\n[^\n]*no process could be read\n$")

    def test_a_refusal_that_comes_after_attaching_fails_the_run(self):
        php = self.start_worker("set_time_limit(600); for (;;);")
        denied = [harness.helper("deny"), "ptrace", harness.tool("php-stackwalk"), "-S"]
        self.assert_refused(harness.run(denied + ["-p", php.pid, "--clock=cpu"]), 1, "cannot pause")
        result = harness.run(denied + ["--target-regex", self.token, "-i", 200])
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, rb"^[^\n]*cannot pause[^\n]*\n[^\n]*no process could be read\n$")

    def test_a_lone_target_that_stops_being_php_ends_the_run_by_cpu_time(self):
        php = self.start_php("fgets(STDIN); pcntl_exec('/bin/sleep', ['600']);", stdin=-1)
        recording = pools.Recording(self, "-p", php.pid, "--clock=cpu")
        php.stdin.close()
        self.assertEqual(recording.process.wait(harness.TIMEOUT), 0)
        self.assertIsNone(php.poll())

    def test_running_out_of_descriptors_is_said_once_with_the_way_out(self):
        for _ in range(5):
            self.start_worker()
        for limit in range(15, 19):
            result = self.succeed(["prlimit", f"--nofile={limit}", harness.tool("php-stackwalk"), "-l", 5,
                                   "--target-regex", self.token])
            self.assertRegex(result.stderr, rb"^[^\n]*ulimit -Hn[^\n]*\n[^\n]*that could not be read[^\n]*\n$")

    def test_a_reused_pid_is_a_new_process(self):
        if os.geteuid() != 0:
            self.skipTest("choosing the next pid needs root, in a pid namespace of the test's own")
        php = " ".join(harness.php())
        script = f"""
            start() {{ echo 499 >/proc/sys/kernel/ns_last_pid; {php} -r "function $1() {{ sleep(600); }} $1();" $2 & }}
            start first {self.token}
            {harness.tool("php-stackwalk")} -H 5 --target-regex '{self.token}$' -o trace & sampler=$!
            until grep -qs first trace; do sleep 0.01; done
            kill 500; wait 500; start stranger none; sleep 0.7
            kill 500; wait 500; start third {self.token}
            until grep -qs third trace; do sleep 0.01; done
            kill $sampler; wait $sampler; exit 0"""
        self.succeed(["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "bash", "-c", script], cwd=self.dir)
        samples = sampling.parse((self.dir / "trace").read_bytes())
        self.assertEqual(set(pools.by_pid(samples)), {"500"})
        self.assertEqual({name for sample in samples for name in sampling.names(sample)},
                         {"sleep", "first", "third", "<main>"})


class Following(pools.TestCase):
    def functions(self, samples):
        return {name for sample in samples for name in sampling.names(sample)}

    def nap(self, name, seconds=0.5):
        return f"{' '.join(harness.php())} -r 'function {name}() {{ usleep({int(seconds * 1e6)}); }} {name}();'"

    def test_descendants_through_wrappers_forks_and_execs(self):
        stranger = self.start_worker()
        script = self.dir / "forks.php"
        script.write_text("""<?php
            function forked() { usleep(500000); } function parent_() { pcntl_wait($status); }
            if (pcntl_fork()) { parent_(); exit; }
            forked();
            pcntl_exec(PHP_BINARY, ['-n', '-r', 'function execed() { usleep(500000); } execed();']);""")
        result = self.stackwalk("--follow", "--", "sh", "-c", f"""
            echo chatter; ( ({self.nap("orphan", 2)} &) & ); sh -c "{self.nap("wrapped")}; true"
            {" ".join(harness.php())} {script}; exit 7""")
        self.assertEqual(result.returncode, 7, result.stderr)
        samples = sampling.parse(result.stdout)
        self.assertLessEqual({"orphan", "wrapped", "forked", "parent_", "execed"}, self.functions(samples))
        self.assertEqual(len(pools.by_pid(samples)), 4)
        self.assertNotIn(str(stranger.pid), pools.by_pid(samples))

    def test_a_running_supervisor_s_old_and_new_children(self):
        supervisor = self.start(["sh", "-c", f'(sh -c "{self.nap("old", 600)}; true"; true) & echo; read line; '
                                             f'{self.nap("young", 600)}'], stdin=-1, stdout=-1, start_new_session=True)
        self.addCleanup(os.killpg, supervisor.pid, signal.SIGKILL)
        supervisor.stdout.readline()
        time.sleep(0.3)
        recording = pools.Recording(self, "--follow", "-p", supervisor.pid)
        harness.wait_for(lambda: " old " in recording.path.read_text(), "the old child")
        supervisor.stdin.close()
        harness.wait_for(lambda: " young " in recording.path.read_text(), "the young child")
        self.assertEqual(len(pools.by_pid(recording.stop())), 2)

    def test_a_script_of_50_ms_gets_samples(self):
        for options, command in (([], "exec "), (["--follow"], "true; "), (["--clock=cpu"], "exec ")):
            spin = "function brief() { while (getrusage()[\"ru_utime.tv_usec\"] < 70000); } brief();"
            samples = self.samples(*options, "--", "sh", "-c", f"{command}{' '.join(harness.php())} -r '{spin}'; true")
            self.assertIn("brief", self.functions(samples), options)

    def test_a_family_without_php_and_its_orphans(self):
        result = self.stackwalk("--follow", "--", "sh", "-c", """
            for i in 1 2 3 4 5; do (sleep 0.05 &); done; sleep 1.5; cat /proc/$PPID/task/*/children; echo $$""")
        self.assertRegex(result.stderr, rb"^(\d+) \1\n.*no PHP process ran")
        self.assertEqual((result.returncode, sampling.parse(result.stdout)), (0, []))

    def test_orphans_are_still_reaped_after_the_limit(self):
        result = self.stackwalk("--follow", "-l", 1, "-o", self.dir / "trace", "--", "sh", "-c", f"""
            until [ -s {self.dir}/trace ]; do {self.nap("brief", 0.05)}; done
            for i in 1 2 3 4 5; do (true &); done
            until [ "$(cat /proc/$PPID/task/*/children)" = "$$ " ]; do sleep 0.01; done; exit 7""")
        self.assertEqual(result.returncode, 7, result.stderr)
