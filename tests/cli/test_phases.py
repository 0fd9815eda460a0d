"""<startup>, <shutdown> and <compile>: with PHP held in each phase."""

import socket
import struct
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import fpm
import harness
import sampling
import threads
from php_versions import on_versions

ENGINES = ["pause", "preempt", *sampling.BPF]

# PHP sends the buffer after the last line, and waits there for a reader.
HELD_IN_SHUTDOWN = "ob_start(); echo str_repeat('x', 8 << 20);"


def stack(sample):
    return " ".join(reversed(sampling.names(sample)))


@harness.per_version
class Phases(sampling.TestCase):
    def look(self, pid, engine, *options):
        """The samples of a few ticks."""
        return self.samples("-p", pid, "-H", 500, "-i", 30, "--engine", engine, *options)

    def assert_held_in(self, pid, phase, *options):
        """Returns one of the samples."""
        harness.wait_for(lambda: sampling.state(pid) == "S" and phase in map(stack, self.look(pid, "preempt")), phase)
        for engine in ENGINES:
            samples = self.samples("-p", pid, "-H", 500, "-l", 3, "--engine", engine, *options)
            self.assertEqual([sample.frames for sample in samples], [((phase, "<internal>", -1),)] * 3, engine)
        return samples[0]

    def assert_idle(self, pid):
        harness.wait_for(lambda: sampling.state(pid) == "S" and not self.look(pid, "preempt"), "it to be idle")
        for engine in ENGINES:
            self.assertEqual(self.look(pid, engine), [], engine)

    @on_versions(*harness.PHP_VERSIONS, threads.ZTS)
    def test_work_after_the_last_line_is_shutdown(self, version):
        php = self.start_asleep(HELD_IN_SHUTDOWN, harness.php(version))
        self.assertEqual(self.assert_held_in(php.pid, "<shutdown>", "-r", "p").comments["path"], php.script)

    def test_shutdown_has_the_size_of_the_heap(self):
        php = self.start_asleep(HELD_IN_SHUTDOWN)
        text = self.succeed([harness.tool("php-stackwalk"), "-p", php.pid, "-l", 1, "-m"]).stdout.decode()
        self.assertIn("0 <shutdown> ", text)
        self.assertGreater(int(text.split("# mem ")[1].split()[0]), 8 << 20)

    @on_versions("7.3", "8.2", "8.5")
    def test_waiting_for_the_script_is_startup(self, version):
        php = self.start(harness.php(version), stdin=subprocess.PIPE)
        self.assert_held_in(php.pid, "<startup>")

    @on_versions("7.4", "8.4")
    def test_a_worker_is_idle_only_between_requests(self, version):
        pool = fpm.Pool(self, version, opcache=True)
        worker, = pool.workers()
        script = self.dir / "index.php"
        script.write_text(f"<?php {HELD_IN_SHUTDOWN}")
        self.assert_idle(worker)
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(harness.TIMEOUT)
            connection.connect(pool.socket)
            stream = connection.makefile("rb")
            self.addCleanup(stream.close)
            for uri in ("/first", "/second"):
                params = {"SCRIPT_FILENAME": str(script), "REQUEST_METHOD": "POST", "REQUEST_URI": uri,
                          "CONTENT_TYPE": "application/x-www-form-urlencoded", "CONTENT_LENGTH": "3"}
                connection.sendall(
                    fpm.record(fpm.BEGIN_REQUEST, struct.pack(">H?5x", fpm.RESPONDER, True))  # keeps the connection
                    + fpm.record(fpm.PARAMS, b"".join(fpm.pair(k.encode(), v.encode()) for k, v in params.items()))
                    + fpm.record(fpm.PARAMS, b""))
                self.assertNotIn("uri", self.assert_held_in(worker, "<startup>", "-r", "u").comments)
                connection.sendall(fpm.record(fpm.STDIN, b"a=1") + fpm.record(fpm.STDIN, b""))
                self.assertEqual(self.assert_held_in(worker, "<shutdown>", "-r", "u").comments["uri"], uri)
                kind = None
                while kind != fpm.END_REQUEST:
                    kind, length, padding = struct.unpack(">xBxxHBx", stream.read(8))
                    stream.read(length + padding)
            self.assert_idle(worker)
        self.assert_idle(pool.master.pid)

    def test_phpspy_has_no_phases(self):
        php = self.start_asleep(HELD_IN_SHUTDOWN)
        self.assert_held_in(php.pid, "<shutdown>")
        self.assertEqual(self.look(php.pid, "preempt", "--phpspy"), [])

    def test_c_frames_are_shown_inside_the_phase(self):
        if b"libdw" in self.stackwalk("--native", "--", "true").stderr:
            self.skipTest("built without libdw")
        php = self.start_asleep(HELD_IN_SHUTDOWN)
        names = sampling.names(self.samples("-p", php.pid, "-l", 1, "--native")[0])
        self.assertEqual(names[-1], "<shutdown>")
        self.assertTrue(any("php_request_shutdown" in name for name in names), names)


@harness.per_version
class Compiling(sampling.TestCase):
    def shares(self, command, loop):
        big = self.dir / "big.php"
        big.write_text("<?php return function ($a) {" + "$a = $a * 3 + strlen($a);" * 300 + "};")
        php = self.start_php(f"$file = '{big}'; {loop} echo PHP_EOL; for (set_time_limit(600);;) {{ {loop} }}", command)
        php.stdout.readline()
        for engine in ENGINES:
            samples = self.samples("-p", php.pid, "-H", 500, "-l", 60, "--engine", engine)
            yield engine, Counter(map(stack, samples))["<main> <compile>"] / len(samples)

    @on_versions("7.3", threads.ZTS, "8.5")
    def test_an_include_that_only_compiles_is_mostly_compile(self, version):
        for engine, share in self.shares(harness.php(version), "include $file;"):
            self.assertGreater(share, 0.5, engine)

    @on_versions("7.3", "8.5")
    def test_the_optimiser_is_part_of_compiling(self, version):
        command = harness.php(version, opcache=True) + ["-dopcache.memory_consumption=512"]
        for engine, share in self.shares(command, "include $file; opcache_invalidate($file, true);"):
            self.assertGreater(share, 0.7, engine)

    @on_versions("7.3", "8.5")
    def test_a_script_from_the_cache_is_not_compiled(self, version):
        for engine, share in self.shares(harness.php(version, opcache=True), "include $file;"):
            self.assertEqual(share, 0, engine)

    def test_a_worker_does_not_compile_what_an_earlier_request_cached(self):
        pool = fpm.Pool(self, "8.4", opcache=True)
        (self.dir / "small.php").write_text("<?php return 1;")
        (self.dir / "index.php").write_text("<?php for ($i = 0; $i < $_SERVER['COUNT']; $i++) include 'small.php';")
        pool.get(self.dir / "index.php", COUNT="1")
        with ThreadPoolExecutor(1) as client:
            client.submit(pool.get, self.dir / "index.php", COUNT="1000000000")
            try:
                for engine in ENGINES:
                    samples = self.samples("-p", *pool.workers(), "-H", 1000, "-l", 60, "--engine", engine)
                    self.assertNotIn("<main> <compile>", map(stack, samples))
                    self.assertIn("<main>", map(stack, samples))
            finally:
                pool.stop()
