"""php-stackwalk --exact: what it counts, against PHP's own loops and the servers' logs."""

import json
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import coroutines
import exact
import fpm
import harness
import laravel
import probing
import sampling
import servers
import sites
import wordpress


class TestCase(sampling.TestCase):
    def setUp(self):
        super().setUp()
        exact.need_probes()

    def launch(self, code, command=None, *options):
        script = self.dir / "script.php"
        script.write_text("<?php " + code)
        return self.stackwalk("--exact", *options, "--", *(command or harness.php()), script)

    def record(self, code, command=None, *options):
        result = self.launch(code, command, *options)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertNotIn(b"lost ", result.stderr)
        return result.stdout


class Scripts(TestCase):
    def check_script(self, version):
        trace = self.record("""$db = new PDO('sqlite::memory:');
            $statement = $db->prepare("SELECT ?, 'secret'");
            for ($i = 0; $i < 700; $i++) $statement->execute([$i]);
            function naps() { for ($i = 0; $i < 3; $i++) yield usleep(5000); }
            function all() { yield from naps(); } foreach (all() as $nothing);
            function fail() { throw new LogicException('secret'); }
            for ($i = 0; $i < 5; $i++) try { array_map('fail', [1]); } catch (Exception $e) {}
            """, harness.php(version, extensions=["pdo", "pdo_sqlite"]))
        self.assertEqual(+exact.totals(trace), {"sql SELECT ?, ?": 700, "sleep usleep": 3})
        self.assertEqual(+exact.totals(trace, key="line"), {"3": 700, "4": 3})
        self.assertGreaterEqual(exact.totals(trace, value="duration_us")["sleep usleep"], 15000)
        self.assertEqual(exact.totals(trace, "exception", "class"), {"LogicException": 5})
        self.assertEqual(exact.totals(trace, "exception", "function"), {"fail": 5})
        self.assertNotIn(b"secret", trace)

    def test_calls_and_exceptions_on_the_oldest_php(self):
        self.check_script("7.3")

    def test_calls_and_exceptions_on_the_newest_php(self):
        self.check_script("8.5")

    def test_a_prepared_statement_has_its_text_in_every_driver(self):
        database, http = servers.MariaDB(self), servers.SlowHttp(self)
        trace = self.record(f"""$db = new mysqli('localhost', 'me', 'secret', 'test', 0, '{database.socket}');
            $a = $db->prepare('SELECT 1 AS a'); $b = mysqli_prepare($db, 'SELECT 2 AS b');
            foreach ([$a, $b, $a] as $statement) {{ $statement->execute(); $statement->get_result(); }}
            $lite = new SQLite3(':memory:');
            for ($i = 0; $i < 4; $i++) $lite->prepare('SELECT 3 AS c')->execute();
            $curl = curl_init('{http.url}/rates/7?key=secret'); curl_setopt($curl, CURLOPT_RETURNTRANSFER, true);
            curl_exec($curl);""", harness.php(extensions=servers.EXTENSIONS))
        self.assertEqual(+exact.totals(trace), {"sql SELECT ? AS a": 2, "sql SELECT ? AS b": 1, "sql SELECT ? AS c": 4,
                                                f"http {http.url.removeprefix('http://')}/rates/{{id}}": 1})

    def test_checks_of_files_are_counted_only_if_a_rule_says_so(self):
        code, rules = "for ($i = 0; $i < 3; $i++) is_file('/etc/passwd'); file('/etc/group');", self.dir / "my.rules"
        self.assertEqual(exact.totals(self.record(code)), {"file /etc/group": 1})
        rules.write_text("file is_file $1\nfile file $1 sampled\n")
        self.assertEqual(exact.totals(self.record(code, None, "--rules", rules)), {"file /etc/passwd": 3})

    def test_each_transfer_of_curl_multi_counts_towards_a_budget(self):
        http = servers.SlowHttp(self)
        trace = self.record(f"""$multi = curl_multi_init();
            foreach (['first' => 101, 'second' => 2] as $path => $count) {{
                for ($handles = []; $count--;) {{
                    curl_setopt($handles[] = curl_init("{http.url}/$path"), CURLOPT_RETURNTRANSFER, true);
                    curl_multi_add_handle($multi, end($handles));
                }}
                foreach (array_slice($handles, 2) as $handle) curl_multi_remove_handle($multi, $handle);
                do curl_multi_exec($multi, $running); while ($running && curl_multi_select($multi) !== false);
            }}""", harness.php(extensions=servers.EXTENSIONS))
        self.assertEqual(exact.totals(trace)[f"http {http.url.removeprefix('http://')}/second"], 2)
        for limit, status in (103, 0), (102, 1):
            result = harness.run([harness.tool("rbt-report"), f"--budget=http.count<={limit}"], trace)
            self.assertEqual(result.returncode, status, result.stderr)

    def test_a_client_written_in_php_has_one_call_for_each_command(self):
        redis = servers.Redis(self)
        trace = self.record(f"""set_include_path('{servers.unpacked("usr/share/php")}');
            require 'Predis/Autoloader.php'; Predis\\Autoloader::register();
            $client = new Predis\\Client('unix:{redis.socket}');
            for ($i = 0; $i < 7; $i++) $client->incr('secret');""")
        self.assertEqual([count for call, count in exact.totals(trace).items() if call.startswith("cache")], [7])

    def test_each_run_of_a_request_function_has_its_own_calls(self):
        trace = self.record("function serve($n) { while ($n--) usleep(1); } for ($n = 1; $n <= 4; $n++) serve($n);",
                            None, "--request-function=serve")
        self.assertEqual(list(exact.totals(trace, key="request").values()), [1, 2, 3, 4])

    def test_a_wrapper_s_children_are_counted_and_its_status_is_kept(self):
        wrapper = ["sh", "-c", '"$@"; "$@"; exit 3', "sh", *harness.php()]
        result = self.launch("usleep(1); usleep(1);", wrapper, "--follow")
        self.assertEqual(result.returncode, 3, result.stderr)
        self.assertEqual(list(exact.totals(result.stdout, key="pid").values()), [2, 2])


class Harm(TestCase):
    # PDO calls back into PHP, so a probed built-in is left and entered midway.
    SWITCHING = """function work($pause) { $db = new PDO('sqlite::memory:');
        $db->sqliteCreateFunction('pause', $pause); for ($i = 0; $i < 5; $i++) $db->query('SELECT pause()'); }"""

    def test_fibers_that_switch_inside_a_call_and_a_fatal_error_there(self):
        result = self.launch(self.SWITCHING + """
            for ($i = 0; $i < 20; $i++) ($fibers[] = new Fiber('work'))->start(fn() => Fiber::suspend());
            for ($turn = 0; $turn < 5; $turn++) foreach ($fibers as $fiber) { usleep(100); $fiber->resume(); }
            register_shutdown_function(fn() => usleep(1));
            work(fn() => trigger_error('the end', E_USER_ERROR));""",
                             harness.php(extensions=["pdo", "pdo_sqlite"]) + ["-ddisplay_errors=stderr"])
        self.assertEqual(result.returncode, 255, result.stderr)
        self.assertEqual(+exact.totals(result.stdout), {"sql SELECT pause()": 101, "sleep usleep": 101})
        self.assertGreater(exact.totals(result.stdout, value="duration_us")["sql SELECT pause()"], 100 * 100)

    def test_calls_in_coroutines(self):
        trace = self.record("".join(f"{base}(function () {{ usleep(1); usleep(1); }});" for base in coroutines.BASES),
                            coroutines.php(self))
        self.assertEqual(exact.totals(trace), {"sleep usleep": 4})

    def test_killing_us_leaves_php_as_it_was(self):
        php = self.start_php("stream_set_blocking(STDIN, false); while (!fgets(STDIN)) usleep(1); echo 'done';",
                             stdin=subprocess.PIPE)
        recording = exact.Recording(self, "-p", php.pid)
        self.assertTrue(exact.has_probes(php.pid))
        recording.process.kill()
        recording.process.wait()
        harness.wait_for(lambda: not exact.has_probes(php.pid) and probing.changed_code(php.pid) == 0,
                         "the probes to go")
        self.assertEqual(php.communicate(b"\n")[0], b"done")

    def test_probes_go_before_they_use_up_max_execution_time(self):
        php = self.start_php("fgets(STDIN); set_time_limit(2); for ($i = 0; $i < 500000; $i++) fflush(STDIN);"
                             "echo 'done';", stdin=subprocess.PIPE)
        recording = exact.Recording(self, "-p", php.pid)
        self.assertEqual(php.communicate(b"\n")[0], b"done")
        self.assertIn(b"# exact = 0\n", recording.stop())
        self.assertIn("max_execution_time", recording.messages)

    def test_a_stalled_output_loses_events_and_says_so(self):
        php = self.start_php("""fgets(STDIN); $db = new PDO('sqlite::memory:'); $sql = '-- ' . str_repeat('x', 4000);
            for ($i = 0; $i < 10000; $i++) $db->exec($sql); echo "done\n"; fgets(STDIN);""",
                             harness.php(extensions=["pdo", "pdo_sqlite"]), stdin=subprocess.PIPE, bufsize=0)
        recording = exact.Recording(self, "-p", php.pid)
        with recording.stopped():
            php.stdin.write(b"\n")
            php.stdout.readline()
        trace = recording.stop()
        self.assertRegex(recording.messages, r"--exact lost \d+ events")
        self.assertFalse(json.loads(self.succeed([harness.tool("rbt-report"), "--json"], trace).stdout)["exact"])


class Refusals(TestCase):
    def test_without_root(self):
        result = harness.run([harness.need("setpriv"), "--bounding-set=-all", harness.tool("php-stackwalk"), "--exact",
                              "--", *harness.php(), "-r", "echo 'ran';"])
        self.assert_refused(result, 1, "--exact", "sudo")
        self.assertEqual(result.stdout, b"")

    def test_a_thread_safe_php_is_not_run(self):
        result = self.launch("echo 'ran';", harness.php("8.2-zts"))
        self.assert_refused(result, 1, "thread-safe", "--exact")
        self.assertEqual(result.stdout, b"")

    def test_a_launched_command_cannot_be_paused(self):
        self.assert_refused(self.launch("", None, "-S"), 1, "--exact cannot pause")


class Pools(TestCase):
    def check_site(self, site, routes):
        site.warm_up(["n-plus-one"])
        recording = exact.Recording(self, "-P", f"-f {site.pool.name}")
        site.load(site.healthy(8) + site.faulty("n-plus-one", 2) + site.faulty("slow-remote", 1))
        site.get("/no/such/page")
        exact.wait_until_idle(site.pool.workers())
        log, trace = site.access_log(), recording.stop()
        requests = sorted(sampling.records(trace, "request"), key=lambda request: int(request["pid"]))
        for request, access in zip(requests, sorted(log, key=lambda access: access.pid), strict=True):
            self.assertEqual([int(request[key]) for key in ("pid", "status", "exact")], [access.pid, access.status, 1])
            self.assertTrue(0 < int(request["cpu_us"]) <= int(request["duration_us"]), request)
            self.assertTrue(access.memory_bytes / 8 < int(request["peak_bytes"]) <= access.memory_bytes, request)
        # FPM's clock starts as it accepts, and stops before PHP has freed its memory.
        ratios = sorted(int(request["duration_us"]) / access.duration_us
                        for request, access in zip(requests, sorted(log, key=lambda access: access.pid)))
        self.assertAlmostEqual(ratios[len(ratios) // 2], 1, delta=0.25)
        self.assertLessEqual({sample.comments["request"] for sample in sampling.parse(trace)
                              if "request" in sample.comments}, {request["request"] for request in requests})

        report = json.loads(self.succeed([harness.tool("rbt-report"), "--json"], trace).stdout)
        self.assertTrue(report["exact"])
        counts = {row["route"]: row["count"] for row in report["routes"]}
        self.assertEqual((sum(counts.values()), {route: counts.get(route) for route in routes}), (len(log), routes))
        queries = Counter()
        for call in report["calls"]:
            if call["kind"] == "sql":
                queries[call["file"], call["line"]] += call["count"] or 0
        self.assertEqual(queries.total(), len(site.database.queries()))
        self.assertEqual(queries[site.line("n-plus-one")], 80)
        for secret in sites.SECRETS.values():
            self.assertNotIn(secret.encode(), trace)

    def test_laravel_against_the_logs_of_fpm_and_mariadb(self):
        self.check_site(laravel.Site(self), {"GET /products/{id}": 4, "GET /": 2, "GET /faults/n-plus-one/{id}": 2})

    def test_wordpress_against_the_logs_of_fpm_and_mariadb(self):
        self.check_site(wordpress.Site(self), {"GET /products/{p}": 4, "GET /": 2})

    def test_a_master_gets_no_probes_and_a_new_worker_does(self):
        script = self.dir / "index.php"
        script.write_text("<?php usleep(1); echo getmypid();")
        pool = fpm.Pool(self, settings="pm.max_requests=2")
        recording = exact.Recording(self, "--follow", "-p", pool.master.pid)
        first = [pool.get(script), pool.get(script)][0]
        (second,) = harness.wait_for(lambda: set(pool.workers()) - {int(first)}, "a new worker")
        harness.wait_for(lambda: exact.has_probes(second), "its probes")
        pool.get(script)
        exact.wait_until_idle([second])
        self.assertEqual(probing.changed_code(pool.master.pid), 0)
        trace = recording.stop()
        self.assertEqual(exact.totals(trace, key="pid"), {first: 2, str(second): 1})
        # This client sends no URI.
        self.assertEqual(exact.totals(trace, "request", "status", "exact"), {"200": 3})
        self.assertEqual(sampling.records(trace, "gap"), [], recording.messages)

    def test_under_load_no_request_is_lost_once_the_trace_has_begun(self):
        script = self.dir / "index.php"
        script.write_text("<?php usleep(3000);")
        pool = fpm.Pool(self, workers=3)
        with ThreadPoolExecutor(1) as starter:
            sent, last = [], 0
            starting = starter.submit(exact.Recording, self, "-H", 999, "-P", f"-f {pool.name}")
            while not starting.done() or len(sent) < last + 21:
                sent.append(time.time())
                pool.get(script, REQUEST_URI="/")
                last = last if starting.done() else len(sent)
        exact.wait_until_idle(pool.workers())
        trace = starting.result().stop()
        began = min(float(sample.comments["trace_ts"]) for sample in sampling.parse(trace))
        counted = [record for record in sampling.records(trace, "request") if record.get("exact") == "1"]
        self.assertGreaterEqual(len(counted), max(sum(moment > began for moment in sent), 20))
        self.assertEqual(sampling.records(trace, "gap"), [])

    def test_a_request_before_a_new_worker_s_probes_makes_the_trace_inexact(self):
        script = self.dir / "index.php"
        script.write_text("<?php echo getmypid();")
        pool = fpm.Pool(self, settings="pm.max_requests=3")
        recording = exact.Recording(self, "--follow", "-p", pool.master.pid)
        with recording.stopped():
            second = int([pool.get(script, REQUEST_URI="/") for _ in range(4)][-1])
            exact.wait_until_idle([second])
        harness.wait_for(lambda: exact.has_probes(second), "its probes")
        trace = recording.stop()
        for form in trace, self.succeed([harness.tool("rbt-encode")], trace).stdout, self.succeed(
                [harness.tool("rbt-filter"), "--route=GET /"], trace).stdout:
            report = json.loads(self.succeed([harness.tool("rbt-report"), "--json"], form).stdout)
            self.assertEqual(([row["count"] for row in report["routes"]], report["exact"]), ([3], False))
        self.assertIn("1 process ran for a time without probes", recording.messages)


class LargePools(TestCase):
    needs_full_speed = True

    def large_pool(self):
        redis, script = servers.Redis(self), self.dir / "index.php"
        script.write_text(f"<?php $r = new Redis; $r->connect('{redis.socket}'); $r->get('a'); $r->get('b');")
        return fpm.Pool(self, workers=36, extensions=["igbinary", "redis"]), script

    def test_a_large_pool_that_uses_redis_has_all_its_calls_counted(self):
        (pool, script), is_over = self.large_pool(), threading.Event()

        def load():
            while not is_over.wait(0.01):
                pool.get(script)

        loader = threading.Thread(target=load)
        loader.start()
        try:
            recording = exact.Recording(self, "-P", f"-f {pool.name}")
        finally:
            is_over.set()
            loader.join()
        for _ in pool.workers():
            pool.get(script)
        exact.wait_until_idle(pool.workers())
        trace = recording.stop()
        requests = sorted(sampling.records(trace, "request"), key=lambda row: int(row["request"].split("-")[1]))
        if "exact" not in requests[0]:  # it was under way when counting began, so only the sampler saw it
            del requests[0]
        self.assertGreaterEqual(len(requests), 36)
        self.assertEqual({request["exact"] for request in requests}, {"1"})
        counts = exact.totals(trace, key="request")
        self.assertEqual({counts[request["request"]] for request in requests}, {3})

    def test_a_large_pool_that_begins_to_use_redis_is_not_called_exact(self):
        pool, script = self.large_pool()
        recording = exact.Recording(self, "-P", f"-f {pool.name}")
        # The first few may have had all their probes before the pool was seen to be large.
        for _ in pool.workers():
            pool.get(script)
        exact.wait_until_idle(pool.workers())
        trace = recording.stop()
        self.assertIn("first used Redis", recording.messages)
        self.assertIn("0", {request["exact"] for request in sampling.records(trace, "request")})
        self.assertTrue(sampling.records(trace, "gap"))
