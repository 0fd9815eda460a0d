"""php-watch: --oom, and --memory-usage in a request that ends between two polls."""

import harness
import moments
from moments import SCRIPT
from watching import Watch, names

NEVER = 3600 * 1000


class Breakpoints(moments.TestCase):
    def test_each_request_that_dies_is_dumped_once(self):
        pool = self.pool("8.4")
        watch = Watch(self, "-P", f"-f {pool.name}", "--oom", "--action=memory-dump,trace-once",
                      poll_ms=NEVER)
        for case, function, holder in [("endless", "load", "load()::$rows"),
                                       ("huge", "read_whole", "read_whole()::$contents")]:
            output = pool.get(SCRIPT, QUERY_STRING=case, REQUEST_URI=f"/{case}")
            event = watch.next()
            self.assertEqual((names(event), event["uri"], event["state"]), (["oom"], f"/{case}", "running"))
            self.assertIn(function, [frame["function"] for frame in event["stack"]])
            self.assertIn(f"allocate {event['triggers'][0]['value']} bytes", output)
            self.assert_explains(output, function, holder, event["dump_path"])
        self.assertEqual(watch.stop(), [])

    def test_a_short_request_is_dumped_above_the_level(self):
        pool = self.pool(limit=moments.LARGE_LIMIT)
        page = self.dir / "page.php"
        page.write_text("<?php $page = str_repeat('x', 20 << 20); usleep(80000);")
        watch = Watch(self, "-P", f"-f {pool.name}", "--memory-usage=10M", "--oneshot", poll_ms=NEVER)
        pool.get(SCRIPT, QUERY_STRING="none")
        pool.get(page)
        [event] = watch.wait()
        self.assertEqual(self.report(event["dump_path"])["retainers"][0]["path"], "$page")

    def test_the_level_is_seen_in_chunks_that_were_kept_from_earlier_requests(self):
        pool = self.pool("7.4")  # which does not count them
        page = self.dir / "page.php"
        page.write_text("<?php for ($i = 0; $i < 900000; $i++) $rows[$i % 5000] = str_repeat('x', 1500);")
        for _ in range(5):
            pool.get(SCRIPT, QUERY_STRING="endless")
        watch = Watch(self, "-P", f"-f {pool.name}", "--memory-usage=6M", "--oneshot", poll_ms=NEVER)
        pool.get(page)
        self.assertEqual([event["actions"] for event in watch.wait()], [["memory-dump"]])

    def test_a_script_can_be_dumped_for_another_trigger_and_then_at_its_error(self):
        go = self.dir / "go"
        process = self.start_php(f"""echo "ready\\n"; function spin() {{ while (!file_exists('{go}')); }} spin();
            ini_set('memory_limit', '16M'); $argv = ['', 'endless']; require '{SCRIPT}';""")
        watch = Watch(self, "-p", process.pid, "--oom", "--rss-usage=1M")
        self.assertEqual(watch.next()["actions"], ["memory-dump"])
        harness.wait_for(lambda: moments.has_breakpoints(watch.process.pid), "the breakpoints to be back")
        go.touch()
        output = process.communicate()[0].decode()
        [event] = watch.wait()
        self.assert_explains(output, "load", "load()::$rows", event["dump_path"])

    def test_oom_is_refused_where_it_could_not_fire(self):
        command = [harness.tool("php-watch"), "-p", self.start_asleep().pid, "--oom", "-d", self.dir]
        self.assert_refused(harness.run(moments.without_perf() + command), 1, "--oom", "hardware breakpoint")
        self.assert_refused(harness.run(command + ["-S"]), 2, "only one tracer")
