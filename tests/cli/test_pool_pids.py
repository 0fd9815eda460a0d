"""-p with several pids."""

import os
import subprocess

import harness
import pools
import sampling
import watching


def joined(*processes):
    return ",".join(str(process.pid) for process in processes)


class Pids(pools.TestCase):
    def start_job(self, name):
        """It ends when its input does."""
        php = self.start_php(f"function {name}() {{ fgets(STDIN); }} {name}();",
                             harness.php() + [f"-duser_agent={self.token}"], stdin=subprocess.PIPE)
        harness.wait_for(lambda: sampling.state(php.pid) == "S", "PHP to wait")
        return php

    def test_those_that_pgrep_printed_are_sampled_until_all_have_ended(self):
        first, second = self.start_job("first"), self.start_job("second")
        pids = self.succeed([harness.need("pgrep"), "-d,", "-f", self.token]).stdout.decode().strip()
        self.start_job("unlisted")
        recording = pools.Recording(self, "-p", pids)
        for php in first, second:
            recording.wait_for_pid(php.pid)
        for php in first, second:
            self.assertIsNone(recording.process.poll())
            harness.stop(php)
        self.assertEqual(recording.process.wait(harness.TIMEOUT), 0)
        self.assertEqual({(sample.comments["pid"], sample.frames[1].function)
                          for sample in sampling.parse(recording.path.read_bytes())},
                         {(str(first.pid), "first"), (str(second.pid), "second")})

    def test_php_watch_takes_them_too_and_heap_dump_takes_one(self):
        first, second, _ = (self.start_job(name) for name in "abc")
        watch = watching.Watch(self, "-p", joined(first, second), "--memory-usage=1", "--action=log")
        self.assertEqual({watch.next()["pid"], watch.next()["pid"]}, {first.pid, second.pid})
        for php in first, second:
            harness.stop(php)
        self.assertEqual(watch.wait(), [])
        for pids in (["-p", joined(first, second)], ["-p", first.pid, "-p", second.pid]):
            self.assert_refused(harness.run([harness.tool("heap-dump"), *pids]), 2, "one")

    def test_one_that_waits_for_room_gets_its_turn(self):
        first, second = sorted([self.start_job("a"), self.start_job("b")], key=lambda php: php.pid)
        recording = pools.Recording(self, "-p", joined(first, second), "-T", 1)
        # For longer than a new process is waited for.
        harness.wait_for(lambda: recording.path.read_text().count("# pid") > 110, "samples")
        harness.stop(first)
        harness.wait_for(lambda: recording.process.poll() is not None
                         or f"# pid = {second.pid}\n" in recording.path.read_text(), "the second")
        self.assertIn(str(second.pid), pools.by_pid(recording.stop()))

    def test_a_pid_that_has_ended_or_is_not_php_is_named(self):
        php, gone, also_gone = self.start_job("job"), self.start(["true"]), self.start(["true"])
        other = self.start(["sleep", 600])
        gone.wait()
        also_gone.wait()
        result = self.stackwalk("-p", joined(gone, other))
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr.decode(), f"without {gone.pid}: no such process\n.*pid {other.pid}: not a PHP")
        result = self.succeed([harness.tool("php-stackwalk"), "-p", joined(php, other, php), "-l", 3])
        self.assertEqual(pools.by_pid(sampling.parse(result.stdout)), {str(php.pid): 3})
        self.assertIn(f"pid {other.pid}: not a PHP", result.stderr.decode())
        self.assert_refused(self.stackwalk("-p", joined(gone, also_gone)), 1, "no such processes", str(gone.pid))

    def test_with_follow_they_need_not_be_php(self):
        shells = [self.start(["sh", "-c", '"$@"; true', "sh", *harness.php(), "-r", "fgets(STDIN);"],
                             stdin=subprocess.PIPE) for _ in range(2)]
        recording = pools.Recording(self, "--follow", "-p", joined(*shells))
        harness.wait_for(lambda: len({line for line in recording.path.read_text().split("\n")[:-1]
                                      if line.startswith("# pid")}) == 2, "both children")
        for shell in shells:
            shell.stdin.close()
        self.assert_refused(subprocess.CompletedProcess(
            [], recording.process.wait(harness.TIMEOUT), stderr=recording.process.stderr.read()), 0, "2 processes")

    def test_a_malformed_list_is_refused(self):
        pid = os.getpid()
        for pids in "", f"{pid},", f",{pid}", f"{pid},,{pid}", f"{pid}\n{pid}", f"{pid},0", f"{pid},{2 ** 31}":
            self.assert_refused(self.stackwalk("-p", pids), 1, "-p needs", "pgrep -d,")
