"""heap-graph's figures against PHP's own: memory_get_usage(), and what dropping a value frees."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import fpm
import harness
import heaps
import mediawiki
import sampling
import threads

HOLDERS = {
    "InClosure": "$subject['closure']::$captured",
    "InStaticProperty": "Registry::$kept",
    "InStaticLocal": "remember()::$kept",
    "InGenerator": "$subject['generator']::$value",
    "InShutdownCallback": "register_shutdown_function()[*]",
    "InObjectStorage": "$subject['storage'][*]",
    "InArrayObject": "$subject['array_object'][0]",
    "InQueue": "$subject['queue'][*]",
}


@harness.per_version
class Scenarios(heaps.TestCase):
    def check_scenarios(self, php):
        for name, classes in (("objects", {"Order": 3000}), ("shared", {"Order": 3000}),
                              ("cycles", {"Owner": 3000, "Pet": 3000}), ("duplicates", {})):
            with self.subTest(name):
                heap = self.scenario(name, 3000, php)
                report = self.assert_books_balance(heap)
                self.assertEqual(heaps.counts(report), classes)
                if name != "cycles":
                    self.assert_retains_what_is_freed(heap)
                else:
                    self.assertEqual([path[:9] for path in heap.why("Owner")], ["{garbage}"])

    def check_holders(self, version, php):
        heap = self.scenario("holders", 1, php)
        self.assert_books_balance(heap)
        for name, path in HOLDERS.items():
            self.assertEqual(heap.why(name), {path: 1})
        # Opcache sees that nothing uses the fiber's object, and does not make it.
        if version >= "8.1" and "-dopcache.enable_cli=1" not in php:
            path, = heap.why("InFiber")
            self.assertRegex(path, r"^\$subject\['fiber'\]::\{closure.*\(\)::\$value$")

    @harness.for_each_php
    def test_the_books_balance(self, version):
        self.check_scenarios(harness.php(version))

    @harness.for_each_php
    def test_the_books_balance_with_opcache(self, version):
        self.check_scenarios(harness.php(version, opcache=True))

    @harness.for_each_php
    def test_every_holder_is_named(self, version):
        self.check_holders(version, harness.php(version))

    @harness.for_each_php
    def test_every_holder_is_named_with_opcache(self, version):
        self.check_holders(version, harness.php(version, opcache=True))

    def test_the_books_balance_on_a_thread_safe_build(self):
        for opcache in False, True:
            self.check_scenarios(harness.php(threads.ZTS, opcache=opcache))
            self.check_holders("8.2", harness.php(threads.ZTS, opcache=opcache))

    def test_a_linked_list_a_million_long(self):
        heap = self.script("""
            class Link { public $next; }
            for ($i = 0; $i < 1000000; $i++) { $link = new Link(); $link->next = $subject; $subject = $link; }
            unset($link);""")
        report = self.assert_books_balance(heap)
        self.assertEqual(heaps.counts(report), {"Link": 1000000})
        # PHP itself would overflow its stack in freeing this. Each link is 56 bytes.
        self.assertEqual(heaps.retained(report, "$subject"), 56000000)
        self.assertEqual(sum(heap.why("Link").values()), 1000000)

    def test_the_limit_and_the_call_stack_are_reported(self):
        heap = self.start_heap(["-dmemory_limit=77M", "-r", """
            function wait() { fgets(STDIN); fwrite(STDOUT, memory_get_usage() . "\n"); fgets(STDIN); }
            wait();"""]).capture()
        text = self.succeed([harness.tool("heap-report"), heap.rmem]).stdout.decode()
        self.assertRegex(text, r"77(\.0+)? ?Mi?B")
        self.assertRegex(text, r"(?s)fgets.*wait.*<main>")

    def test_a_php_without_its_allocator_is_refused(self):
        php = self.start(harness.php() + ["-r", "sleep(600);"], env={"USE_ZEND_ALLOC": "0"})
        self.succeed([harness.tool("php-stackwalk"), "-p", php.pid, "-l", 1])
        result = harness.run([harness.tool("heap-dump"), "-q", "-p", php.pid, "-o", self.dir / "d.rdump"])
        if result.returncode == 0:
            result = harness.run([harness.tool("heap-graph"), self.dir / "d.rdump", "-o", self.dir / "g.rmem"])
        self.assertEqual(result.returncode, 1)
        self.assertFalse((self.dir / "g.rmem").exists())


@harness.per_version
class RealApplications(heaps.TestCase):
    def graph_of(self, pid):
        dump = self.succeed([harness.tool("heap-dump"), "-p", pid]).stdout
        (self.dir / "g.rmem").write_bytes(self.succeed([harness.tool("heap-graph")], dump).stdout)
        return heaps.report(self.dir / "g.rmem")

    def assert_owned(self, report):
        books = report["accounting"]
        self.assertGreaterEqual(books["owned_bytes"], 0.99 * books["live_bytes"], books)

    @harness.for_each_php
    def test_twig_caught_at_work(self, version):
        sampling.need_twig()
        for opcache in (False, True):
            php = self.start(harness.php(version, opcache=opcache) + [harness.workload("twig.php"), 600],
                             stdout=subprocess.DEVNULL)
            self.succeed([harness.tool("php-stackwalk"), "-p", php.pid, "-l", 15])
            for _ in range(2):
                report = self.graph_of(php.pid)
                # For some instructions a new block is known only to a register, which a dump lacks. The
                # 32 KiB that PHP takes to compile in are over 1% of so young a heap.
                if report["accounting"]["unexplained_bytes"] >= 32 << 10:
                    report = self.graph_of(php.pid)
                self.assert_owned(report)
                # The pause may land inside the allocator, between two of its records.
                books = report["accounting"]
                self.assertAlmostEqual(books["live_bytes"], books["memory_get_usage"], delta=books["live_bytes"] / 10)
            harness.stop(php)

    def test_mediawiki_caught_mid_request_and_idle_afterwards(self):
        wiki = mediawiki.install(self, f"""
            $wgHooks['AfterFinalPageOutput'][] = function () {{
                $gate = fopen('{self.dir}/gate', 'r+');
                $note = fopen('{self.dir}/usage', 'w');
                fgets($gate);
                fwrite($note, memory_get_usage() . "\\n");
                fgets($gate);
            }};""")
        subprocess.run(["mkfifo", self.dir / "gate"], check=True)
        for opcache in (False, True):
            (self.dir / "usage").write_text("")
            pool = fpm.Pool(self, opcache=opcache, extensions=mediawiki.EXTENSIONS)
            worker, = pool.workers()
            with ThreadPoolExecutor(1) as client, open(self.dir / "gate", "r+b", buffering=0) as gate:
                page = client.submit(mediawiki.get, pool, wiki)
                try:
                    gate.write(b"\n")
                    harness.wait_for(lambda: page.done() or (self.dir / "usage").read_text().endswith("\n")
                                     and sampling.state(worker) == "S", "the request to wait")
                    report = self.graph_of(worker)
                finally:
                    gate.write(b"\n")
                self.assertIn("Main Page", page.result())
            self.assertEqual(report["accounting"]["live_bytes"], json.loads((self.dir / "usage").read_text()))
            self.assert_owned(report)
            self.assertEqual(report["accounting"]["damaged_count"], 0)
            self.assertNotIn("high", [finding["severity"] for finding in report["findings"]])
            self.assertEqual(heaps.counts(report)["MediaWiki\\MediaWikiServices"], 1)

            harness.wait_for(lambda: b"idle" in harness.run(
                [harness.tool("php-stackwalk"), "-p", worker, "-i", 100]).stderr.split(b" lost")[1], "its end")
            idle = self.graph_of(worker)
            self.assertEqual(idle["classes"], [])
            self.assertEqual(idle["accounting"]["live_bytes"], idle["accounting"]["memory_get_usage"])
            pool.stop()
