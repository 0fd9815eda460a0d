"""A dump shows one moment, and whatever happens to heap-dump, the target carries on."""

import os
import re
import signal
import struct
import subprocess
import time
from pathlib import Path

import dumping
import harness
import rdump
import sampling

# Keeps one count at both ends of 48 MB, each between two markers.
COUNTS = """
    $last = 3000000;
    $cells = array_fill(0, $last + 2, 0);
    $cells[0] = $cells[2] = $cells[$last - 1] = $cells[$last + 1] = unpack('P', 'counting')[1];
    echo "ready\\n";
    for ($n = 1;; $n++) { $cells[1] = $n; $cells[$last] = $n; %s }"""


def counts(dump):
    cells = max((data for _, data in dump.regions), key=len)
    return [struct.unpack("<q", count)[0] for count in re.findall(rb"counting.{8}(.{8}).{8}counting", cells, re.S)]


class NoHarm(dumping.TestCase):
    def start_dumper(self, pid, *options, stdout=subprocess.DEVNULL):
        return self.start([harness.tool("heap-dump"), "-qp", pid, *options], stdout=stdout,
                          stderr=subprocess.DEVNULL, preexec_fn=os.setpgrp)

    def catch_in_pause(self, pid, *options):
        def attempt():
            dumper = self.start_dumper(pid, *options)
            while dumper.poll() is None:
                if sampling.state(pid) == "t":
                    return dumper
        return harness.wait_for(attempt, "a pause")

    def assert_one_moment(self, dump):
        first, last = counts(dump)
        self.assertIn(first - last, (0, 1))
        self.assertFalse(dump.trailer.flags & rdump.TORN)

    def test_a_running_target_is_paused(self):
        php = self.start_php(COUNTS % "")
        for options in ([], ["--max-buffer=8M"]):
            self.assert_one_moment(self.dump("-p", php.pid, *options))
            self.assertRegex(self.said, r"paused for \d+\.\d ms")
            self.assertEqual(sampling.state(php.pid), "R")

    def test_a_target_that_keeps_waking_is_paused_with_a_message(self):
        php = self.start_php(COUNTS % "usleep(200);")
        # On a busy machine it can wait so long for a CPU that it counts as running, or as asleep.
        for _ in range(20):
            self.assert_one_moment(self.dump("-p", php.pid))
            if "woke during each of 3 tries" in self.said:
                break
        self.assertRegex(self.said, "paused for .* 3 tries")

    def test_no_pause_marks_the_dump_as_torn(self):
        php = self.start_php(COUNTS % "")
        dump = self.dump("-p", php.pid, "--no-pause")
        self.assertEqual(dump.trailer.flags, rdump.TORN | rdump.NO_PAUSE)
        self.assertIn("may be torn", self.said)
        self.assertEqual(self.dump("-p", self.start_asleep().pid, "--no-pause").trailer.flags, rdump.NO_PAUSE)

    def test_a_heap_that_grows_meanwhile_is_whole(self):
        php = self.start_php("""
            echo "ready\\n";
            for (;;) {
                for ($kept = []; count($kept) < 60000;) $kept[] = str_repeat('g', 1000);
                $kept = null;
                gc_mem_caches();
            }""")
        for _ in range(4):
            dump = self.dump("-p", php.pid, "--exclude-heap")
            # The pause can come while one chunk is half linked.
            missing = 0
            for chunk in dumping.chunks(dump):
                try:
                    dump.locate(chunk, dumping.CHUNK)
                except KeyError:
                    missing += 1
            self.assertLessEqual(missing, 1)

    def test_a_blocked_reader_does_not_hold_the_target(self):
        php = self.start_php(COUNTS % "")
        dumper = self.start_dumper(php.pid, stdout=subprocess.PIPE)
        dumper.stdout.peek(1)
        self.assertIn("TracerPid:\t0\n", Path(f"/proc/{php.pid}/status").read_text())
        self.assertEqual(sampling.state(php.pid), "R")
        self.assertEqual(Path(f"/proc/{dumper.pid}/oom_score_adj").read_text(), "1000\n")
        self.assert_one_moment(rdump.parse(dumper.stdout.read()))

    def test_a_kill_in_the_pause_leaves_the_target_running_and_no_litter(self):
        php = self.start_php(COUNTS % "")
        folder = self.dir / "out"
        folder.mkdir()
        for delay in 0, 0, 0, 0.002, 0.002, 0.015:
            dumper = self.catch_in_pause(php.pid, "-o", folder / "a.rdump")
            time.sleep(delay)
            harness.stop(dumper)
            self.wait_for_state(php.pid, "R")
            for path in folder.iterdir():
                self.assertEqual((path.name, rdump.parse(path.read_bytes()).pid), ("a.rdump", php.pid))
                path.unlink()

    def test_a_kill_at_any_moment_leaves_the_target_running(self):
        php = self.start_php(COUNTS % "")
        began = time.monotonic()
        self.start_dumper(php.pid).wait(harness.TIMEOUT)
        whole = time.monotonic() - began
        for step in range(15):
            dumper = self.start_dumper(php.pid)
            time.sleep(whole * step / 15)
            dumper.send_signal((signal.SIGKILL, signal.SIGTERM, signal.SIGINT)[step % 3])
            dumper.wait(harness.TIMEOUT)
            self.wait_for_state(php.pid, "R")

    def test_ctrl_z_never_leaves_the_target_paused(self):
        php = self.start_php(COUNTS % "")
        for _ in range(4):
            dumper = self.catch_in_pause(php.pid)
            dumper.send_signal(signal.SIGTSTP)
            harness.wait_for(lambda: dumper.poll() == 0 or sampling.state(dumper.pid) == "T", "heap-dump to stop")
            self.assertEqual(sampling.state(php.pid), "R")

    def test_a_stopped_target_stays_stopped(self):
        php = self.start_php(COUNTS % "")
        php.send_signal(signal.SIGSTOP)
        self.wait_for_state(php.pid, "T")
        self.assert_one_moment(self.dump("-p", php.pid))
        self.assertEqual(sampling.state(php.pid), "T")

    def test_a_receive_with_a_timeout_is_not_interrupted(self):
        php = self.start_php("""
            socket_create_pair(AF_UNIX, SOCK_STREAM, 0, $pair);
            socket_set_option($pair[0], SOL_SOCKET, SO_RCVTIMEO, ['sec' => 600, 'usec' => 0]);
            echo "ready\\n";
            socket_recv($pair[0], $bytes, 1, 0);""",
                             harness.php() + ["-dextension=" + harness.php_file("8.2", "ext/sockets.so")])
        self.wait_for_state(php.pid, "S")

        def switches():
            return re.findall(r"ctxt_switches:\s*(\d+)", Path(f"/proc/{php.pid}/status").read_text())

        before = switches()
        self.dump("-p", php.pid)
        self.assertIn("not paused", self.said)
        self.assertEqual((switches(), php.poll()), (before, None))

    def test_a_target_that_dies_in_the_pause_gives_no_dump(self):
        php = self.start_php(COUNTS % "")
        path = self.dir / "a.rdump"
        dumper = self.catch_in_pause(php.pid, "-o", path)
        php.kill()
        if dumper.wait(harness.TIMEOUT) == 0:
            self.assert_one_moment(rdump.parse(path.read_bytes()))
        else:
            self.assertEqual((dumper.returncode, path.exists()), (1, False))
