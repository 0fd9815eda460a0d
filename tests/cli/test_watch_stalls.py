"""php-watch goes on polling when an output or the disk stalls, and acts at its descriptor limit."""

import fcntl
import json
import os
import re
import resource
import secrets
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dumping
import fpm
import harness
from watching import PHP_WATCH, Php, Watch, skips, wait_for_polls, whole_lines

ON = "--watch-var=global::$on:eq:1"
AT_EVERY_POLL = ["--poll-interval=100", "--memory-usage=1", "--cooldown=0", "--max-triggers-per-hour=0"]


class StalledOutput(harness.TestCase):
    def full_fifo(self):
        """Its path, and a descriptor that reads it. It holds empty lines."""
        path = self.dir / f"fifo{secrets.token_hex(4)}"
        os.mkfifo(path)
        reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        os.set_blocking(reader, True)
        path.write_bytes(b"\n" * fcntl.fcntl(reader, fcntl.F_SETPIPE_SZ, 4096))
        stream = open(reader, "rb")
        self.addCleanup(stream.close)
        return path, stream

    def test_commands_run_while_nothing_is_read_and_all_is_written_later(self):
        php, tally = Php(self), self.dir / "tally"
        (out, events), (log, lines), (err, messages) = (self.full_fifo() for _ in range(3))
        tally.touch()
        with err.open("wb") as stderr:
            watch = self.start([harness.tool(PHP_WATCH), "-p", php.pid, *AT_EVERY_POLL, "--max-triggers=5", "-o", out,
                                f"--log-file={log}", f"--exec=echo >>{tally}; exit 3"], stderr=stderr)
        harness.wait_for(lambda: len(whole_lines(tally)) == 5, "five polls")
        with ThreadPoolExecutor(3) as readers:
            events, lines, messages = readers.map(lambda stream: stream.read().strip(), (events, lines, messages))
        self.assertEqual(watch.wait(harness.TIMEOUT), 0)
        self.assertEqual([json.loads(line)["actions"] for line in events.splitlines()], [["log", "exec"]] * 5)
        self.assertEqual(lines.count(b"memory-usage"), 5)
        self.assertRegex(messages, rb"(?s)watching 1 process.*ended with status 3.*5 firings")

    def start_with_large_events(self, out):
        """Each takes over a megabyte. The tally has a line for each."""
        php, self.tally, self.err = Php(self), self.dir / "tally", self.dir / "err"
        name = "f" * 1000
        php.run(f"function {name}($n) {{ $n ? {name}($n - 1) : hold(); }} {name}(1200);")
        self.tally.touch()
        with out.open("wb") as stdout, self.err.open("wb") as stderr:
            watch = self.start([harness.tool(PHP_WATCH), "-p", php.pid, *AT_EVERY_POLL, "--action=trace-once",
                                f"--exec=echo >>{self.tally}"], stdout=stdout, stderr=stderr)
        harness.wait_for(lambda: "events are being lost" in self.err.read_text(), "a full queue")
        return watch

    def assert_all_accounted_for(self, watch, written):
        self.assertEqual(watch.wait(harness.TIMEOUT), 1)
        lost = int(re.search(r"standard output: .* events lost in all: (\d+)", self.err.read_text())[1])
        self.assertGreater(lost, 0)
        harness.wait_for(lambda: len(whole_lines(self.tally)) >= written + lost, "the last command")
        self.assertEqual(len(whole_lines(self.tally)), written + lost)
        return lost

    def test_events_that_are_dropped_are_counted(self):
        out, stream = self.full_fifo()
        watch, events = self.start_with_large_events(out), []
        for line in filter(bytes.strip, stream):
            events.append(json.loads(line))
            if "caught up" in self.err.read_text() and watch.poll() is None:
                watch.terminate()
        self.assertEqual(self.assert_all_accounted_for(watch, len(events)), events[-1]["events_lost"])

    def test_a_signal_ends_it_with_the_count_of_what_was_never_read(self):
        watch = self.start_with_large_events(self.full_fifo()[0])
        watch.terminate()
        self.assert_all_accounted_for(watch, 0)


class StalledDisk(harness.TestCase):
    def test_polling_and_sampling_go_on(self):
        php, disk = Php(self), dumping.Disk(self, 128)
        watch = Watch(self, "-p", php.pid, ON, "--on-enter=memory-dump,trace", folder=disk.path)
        with disk.frozen():
            for name in "first", "second":
                php.run(f"function {name}() {{ hold(); }} $on = 1; {name}();")
                wait_for_polls(watch.process.pid)
                php.run()
                php.run("$on = 0;")
                wait_for_polls(watch.process.pid)
        events = [watch.next() for _ in range(4)]
        self.assertEqual([(event["event"], skips(event)) for event in events], [("enter", []), ("exit", [])] * 2)
        for name, entered, left in zip((b"first", b"second"), events[::2], events[1::2]):
            self.assertEqual(entered["trace_path"], left["finished_trace"]["path"])
            self.assertIn(name, self.succeed([harness.tool("rbt-decode"), entered["trace_path"]]).stdout)
        watch.stop()

    def test_a_dump_whose_request_has_ended_is_skipped(self):
        """The first dump waits for the disk, which holds the others back."""
        pool, page, gates = fpm.Pool(self, workers=3), self.dir / "page.php", [self.dir / "first", self.dir / "next"]
        page.write_text("<?php $gate = $_GET['gate']; touch($gate . getmypid());"
                        "while (!file_exists($gate)) usleep(2000);")
        disk = dumping.Disk(self, 64)
        watch = Watch(self, "-P", f"-f {pool.name}", "--watch-function=usleep", "--max-triggers=3", folder=disk.path)
        with ThreadPoolExecutor(4) as clients:
            def request(gate, count):
                sent = [clients.submit(pool.get, page, QUERY_STRING=f"gate={gate}") for _ in range(count)]
                harness.wait_for(lambda: len(list(self.dir.glob(f"{gate.name}?*"))) == count, "the requests")
                return sent

            try:
                with disk.frozen():
                    first = request(gates[0], 3)
                    harness.wait_for(lambda: disk.holds_up(watch.process.pid), "the first dump to reach the disk")
                    wait_for_polls(watch.process.pid)
                    gates[0].touch()
                    for response in first:
                        response.result()
                    # Of the two that wait, one or both are then in another request.
                    request(gates[1], 2)
                events = watch.wait()
            finally:
                for gate in gates:
                    gate.touch()
        self.assertEqual(list(map(skips, events)), [[], [("memory-dump", "ended")], [("memory-dump", "ended")]])
        self.assertEqual(list(disk.path.glob("*.rdump")), [Path(events[0]["dump_path"])])


class Descriptors(harness.TestCase):
    def start_pool(self, count):
        """The master's pid. One of the processes has $on set."""
        code = (f"for ($i = 1; $i < {count} && pcntl_fork(); $i++); $on = (int) ($i == 2);"
                f'if ($i == {count}) echo "ready\\n"; fgets(STDIN);')
        php = self.start([*harness.php(), "-r", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        php.stdout.readline()
        return php.pid

    def watch_with_limit(self, limit, count, *options):
        watch = Watch(self, "-p", self.start_pool(count), "--follow", ON, "--action=memory-dump,trace", *options,
                      f"--exec=touch {self.dir}/ran", prefix=["prlimit", f"--nofile={limit}"])
        event = watch.next()
        self.assertEqual((event["actions"], skips(event)), (["memory-dump", "trace", "exec"], []))
        watch.wait_for(lambda: b"fgets" in Path(event["trace_path"]).read_bytes(), "a sample")
        watch.wait_for((self.dir / "ran").exists, "the command")
        watch.stop()
        return watch.err.read_text()

    def test_half_as_many_processes_as_descriptors_are_all_watched(self):
        said = self.watch_with_limit(256, 125, "--before=1s")
        self.assertIn("watching 125 processes", said)
        self.assertRegex(said, r"(?s)cannot sample it for --before: .*ulimit -Hn.* \d+ processes could not be sampled")

    def test_those_past_the_limit_are_counted_and_the_rest_can_be_acted_on(self):
        said = self.watch_with_limit(128, 100)
        self.assertRegex(said, "it is not watched: .*ulimit -Hn")
        counts = re.search(r"(\d+) processes could not be watched\n.*watching (\d+) processes", said).groups()
        self.assertEqual(sum(map(int, counts)), 100)

    def test_a_command_gets_the_limit_that_php_watch_was_started_with(self):
        seen, hard = self.dir / "seen", resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        watch = Watch(self, "-p", Php(self).pid, "--memory-usage=1", f"--exec=echo $(ulimit -Sn) $(ulimit -Hn) >{seen}",
                      prefix=["prlimit", "--nofile=200:"])
        watch.wait_for(lambda: seen.exists() and whole_lines(seen), "the command")
        self.assertEqual(seen.read_text(), f"200 {hard}\n")
        self.assertEqual(resource.prlimit(watch.process.pid, resource.RLIMIT_NOFILE), (hard, hard))
        watch.stop(signal.SIGINT)
