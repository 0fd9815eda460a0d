"""Which request and route php-stackwalk gives each sample, under servers and in workers, and its records."""

import http.client
import random
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import accuracy
import coroutines
import fpm
import harness
import recorded
import sampling
import servers
from php_versions import on_versions

COLOURS = ["red", "green", "blue"]
LOAD_WORK = f"require '{recorded.NUMBERED}';"


def colour(number):
    """Neighbours mostly share one, so that a URI cannot tell them apart."""
    return COLOURS[number // 4 % 3]


def route_of(number):
    return f"GET /{colour(number)}/{{id}}"


def quick_work(count):
    """Requests that are over within a few periods at 1000 Hz, as (URI, X-Work)."""
    choose = random.Random(1).choice
    return [(f"/{colour(number)}/7?token=hunter2", f"{number} {choose([50, 300, 2000])} {choose([0, 0, 1500])}")
            for number in range(count)]


def ask(pool, uri, work, **variables):
    return pool.get(recorded.NUMBERED, REQUEST_URI=uri, SCRIPT_NAME="/index.php", HTTP_X_WORK=work, **variables)


class RequestTest(sampling.TestCase):
    def assert_sound(self, text, true_route, at_least):
        samples = sampling.parse(text)
        self.assertEqual(recorded.mix_ups(samples, true_route), [])
        self.assertGreaterEqual(len(set(map(recorded.number_of, samples)) - {None}), at_least)
        self.assertNotIn("hunter2", text)
        return samples


@harness.per_version
class Servers(RequestTest):
    def check_pool(self, pool, sampler):
        recording = recorded.Recording(self, pool.workers(), "-H", 1000, sampler=sampler)
        with ThreadPoolExecutor(3) as clients:
            list(clients.map(lambda request: ask(pool, *request), quick_work(80)))
        self.assert_sound(recording.stop(), route_of, at_least=5)

    def test_no_engine_mixes_up_requests_that_follow_at_once(self):
        pool = fpm.Pool(self, opcache=True, workers=2)
        for sampler in recorded.SAMPLERS:
            with self.subTest(sampler):
                self.check_pool(pool, sampler)

    def test_nor_under_a_server_without_a_scoreboard(self):
        port = servers.free_port()
        php = self.start(harness.php() + ["-q", "-S", f"127.0.0.1:{port}", recorded.NUMBERED], stderr=subprocess.PIPE)
        php.stderr.readline()
        recording = recorded.Recording(self, [php.pid], "-H", 1000)
        for uri, work in quick_work(80):
            client = http.client.HTTPConnection("127.0.0.1", port, timeout=harness.TIMEOUT)
            client.request("GET", uri, headers={"X-Work": work})
            client.getresponse().read()
            client.close()
        self.assert_sound(recording.stop(), route_of, at_least=5)

    @on_versions("7.4", "8.2", "8.4")
    def test_a_request_has_the_duration_that_fpm_logs(self, version):
        log = self.dir / "access.log"
        pool = fpm.Pool(self, version, settings=f'access.log={log}\naccess.format="%{{micro}}d"')
        for sampler in sampling.BPF + ["preempt"]:
            log.write_text("")
            recording = recorded.Recording(self, pool.workers(), "-H", 500, sampler=sampler)
            ask(pool, "/orders/0a1b2c3d-0000-4000-8000-0123456789ab/items/12?a=hunter2", "1 0 60000",
                REQUEST_METHOD="POST")
            harness.wait_for(log.read_text, "FPM's log")
            # The worker has been seen at its next request.
            ask(pool, "/", "2 0 30000")
            text = recording.stop()
            first = next(sample for sample in sampling.parse(text) if recorded.number_of(sample) == 1).comments
            end = sampling.records(text, "request")[0]
            self.assertRegex(first["route"], r"^POST /orders/\{\w+\}/items/\{id\}$")
            self.assertEqual((end["request"], end["route"]), (first["request"], first["route"]))
            self.assertNotIn("request_start", first)
            # A shutdown that was sampled is added.
            if not any(sampling.names(sample)[-1] == "<shutdown>" for sample in sampling.parse(text)):
                self.assertEqual(end["duration_us"], log.read_text().split()[0])

    def test_a_request_without_a_script_name_has_its_route(self):
        pool = fpm.Pool(self)
        for sampler in sampling.BPF + ["preempt"]:
            recording = recorded.Recording(self, pool.workers(), "-H", 500, sampler=sampler)
            pool.get(recorded.NUMBERED, REQUEST_URI="/orders/7?a=hunter2", HTTP_X_WORK="1 0 60000")
            self.assertEqual({sample.comments.get("route") for sample in sampling.parse(recording.stop())
                              if recorded.number_of(sample) == 1}, {"GET /orders/{id}"}, sampler)

    def test_bare_and_phpspy_leave_it_all_out(self):
        pool = fpm.Pool(self)
        for option in "--bare", "--phpspy":
            recording = recorded.Recording(self, pool.workers(), option, "-H", 1000)
            ask(pool, "/red/1", "1 0 50000")
            text = recording.stop()
            self.assertIn("usleep", text)
            self.assertNotRegex(text, "(?m)^# (?!period_us)")


class Workers(RequestTest):
    def record(self, code, *options, php=None):
        script = self.dir / "worker.php"
        script.write_text(f"<?php {LOAD_WORK} {code}")
        return self.succeed([harness.tool("php-stackwalk"), "-H", 1000, *options, "--", *(php or harness.php()),
                             script]).stdout.decode()

    def rules(self, text):
        (self.dir / "own.rules").write_text(text)
        return f"--rules={self.dir}/own.rules"

    def test_each_run_of_a_request_function_is_a_request(self):
        code = """class Worker { function handle($number) { work($number, 2500); } }
            function between() { usleep(20000); }
            $worker = new Worker; for ($i = 0; $i < 30; $i++) { $worker->handle($i); } between();"""
        for engine in sampling.BPF + ["preempt"]:
            text = self.record(code, "--engine", engine, "--request-function=Worker::handle")
            samples = self.assert_sound(text, lambda _: "job Worker::handle", at_least=3)
            self.assertEqual({sample.comments.get("request") for sample in samples
                              if "between" in sampling.names(sample)}, {None})

    def test_a_request_function_has_the_route_that_roadrunner_puts_in_server(self):
        text = self.record("""
            function handle() { work($_SERVER['NUMBER'], 4000); }
            function next_request() {
                static $i = 0;
                $colour = ['red', 'green', 'blue', ''][$i >> 2];
                $_SERVER = ['REQUEST_METHOD' => 'GET', 'REQUEST_TIME_FLOAT' => microtime(true), 'NUMBER' => $i,
                            'REQUEST_URI' => "http://shop.test/$colour/7?a=hunter2"];
                return $i++ < 12;
            }
            while (next_request()) { handle(); }""", "--request-function=handle")
        self.assert_sound(text, route_of, at_least=3)

    def test_a_script_has_no_request(self):
        self.assertNotIn("# request", self.record("work(1, 0, 20000);"))

    def test_the_start_of_a_request_gets_the_route_that_comes_later(self):
        text = self.record("""
            function route($pattern, $number) { work($number, 3000); }
            function handle($uri, $number) { work($number, 3000); route("/shop/{slug}", $number); }
            for ($i = 0; $i < 12; $i++) { handle("/shop/hunter2?x=$i", $i); }""",
                           self.rules('request handle method="GET" uri=$uri\nroute route pattern=$pattern\n'))
        routed = {recorded.number_of(sample) for sample in sampling.parse(text) if "route" in sampling.names(sample)}
        samples = [sample for sample in sampling.parse(text) if recorded.number_of(sample) in routed - {None}]
        self.assertEqual(recorded.mix_ups(samples, lambda _: "GET /shop/{slug}"), [])
        self.assertTrue(any("route" not in sampling.names(sample) for sample in samples))

    def test_a_path_is_not_given_a_pattern_that_merely_fits_it(self):
        text = self.record("""
            function route($pattern, $number) { work($number, 0, 20000); }
            function handle($uri, $i) { $i % 2 ? work($i, 0, 20000) : route("/shop/{item}", $i); }
            for ($i = 0; $i < 4; $i++) { handle($i % 2 ? "/shop/new" : "/shop/$i", $i); }""",
                           self.rules('request handle method="GET" uri=$uri\nroute route pattern=$pattern\n'))
        self.assert_sound(text, lambda number: "GET /shop/new" if number % 2 else "GET /shop/{item}", at_least=3)

    def test_requests_in_fibers_keep_their_identity_across_turns(self):
        text = self.record("""
            function handle($name, $i) { for ($turn = 0; $turn < 3; $turn++) { work($i, 2500); Fiber::suspend(); } }
            for ($first = 0; $first < 9; $first += 3) {
                $fibers = [];
                for ($i = $first; $i < $first + 3; $i++) { ($fibers[] = new Fiber('handle'))->start("Job$i", $i); }
                for ($turn = 0; $turn < 3; $turn++) { foreach ($fibers as $fiber) { $fiber->resume(); } }
            }""", self.rules("job handle $name\n"))
        self.assert_sound(text, lambda number: f"job Job{number}", at_least=3)
        self.assertEqual(sampling.records(text, "setup")[-1]["coroutines"], "1")

    def test_a_coroutine_that_is_handed_swooles_request_has_its_route_and_start(self):
        text = self.record(r"""
            eval('namespace Swoole\Http; class Request { public $server; }');
            function on_request($request, $number) { work($number, 0, 10000); }
            for ($i = 0; $i < 9; $i++) {
                $request = new Swoole\Http\Request;
                $request->server = ['request_method' => 'GET', 'request_time_float' => 1700000000.25 + $i,
                                    'request_uri' => '/' . ['red', 'green', 'blue'][intdiv($i, 4)] . "/$i"];
                on_nameless_base('on_request', $request, $i);
            }""", php=coroutines.php(self))
        for sample in self.assert_sound(text, route_of, at_least=3):
            if (number := recorded.number_of(sample)) is not None:
                self.assertEqual(sample.comments["request"], f"{sample.comments['pid']}-{1700000000 + number}250000")

    def test_frankenphps_worker_has_no_request_while_it_waits_for_one(self):
        text = self.record("""
            for ($i = 0; $i < 12; $i++) {
                $uri = '/' . ['red', 'green', 'blue'][$i >> 2] . '/7?a=hunter2';
                frankenphp_handle_request(fn () => work($i, 3000), $uri);
            }
            usleep(10000);""", php=coroutines.php(self))
        samples = self.assert_sound(text, route_of, at_least=3)
        self.assertEqual({sample.comments.get("request") for sample in samples
                          if sampling.names(sample)[0] in ("frankenphp_handle_request", "usleep")}, {None})

    def test_options_that_cannot_work_are_refused(self):
        for options, phrase in (
                ([self.rules("job handle $name\nroute\n")], "own.rules: line 2"),
                (["--rules", self.dir / "missing"], "missing"),
                (["--request-function="], "a function's name"),
                (["--request-function=f", "--bare"], "cannot go with --bare"),
                (["--request-function=f", "-t"], "cannot go with -t")):
            self.assert_refused(self.stackwalk(*options, "--", "true"), 1, phrase)


@harness.per_version
class Records(sampling.TestCase):
    def setup_of(self, php):
        recording = recorded.Recording(self, [self.start_asleep(command=php).pid], "--engine=preempt")
        recording.wait_for("# record = setup")
        setup = sampling.records(recording.stop(), "setup")[0]
        return setup["sapi"], setup["opcache"], setup.get("xdebug")

    @on_versions("7.3", "8.2", "8.5")
    def test_opcache_is_on_or_off(self, version):
        self.assertEqual(self.setup_of(harness.php(version)), ("cli", "off", None))
        self.assertEqual(self.setup_of(harness.php(version, opcache=True)), ("cli", "on", None))

    def test_xdebug_has_the_mode_that_is_in_force(self):
        php = harness.php() + [f"-dzend_extension={harness.php_file('8.2', 'ext/xdebug.so')}"]
        for variable, setting, mode in ("", "develop", "develop"), ("", "off", "off"), ("off", "develop", "off"):
            self.assertEqual(self.setup_of(["env", f"XDEBUG_MODE={variable}", *php, f"-dxdebug.mode={setting}"])[2],
                             mode)

    def test_a_full_opcache_is_told(self):
        for number in range(600):
            (self.dir / f"{number}.inc").write_text(f"<?php return '{number}{'x' * 30000}';")
        php = self.start_asleep(f"array_map('opcache_compile_file', glob('{self.dir}/*.inc')); sleep(600);", [
            *harness.php(opcache=True), "-dopcache.memory_consumption=16"])
        recorded.Recording(self, [php.pid], "--engine=preempt").wait_for("# opcache = full\n")

    def test_a_quota_has_its_size_and_the_time_that_it_took(self):
        with accuracy.cpu_quota(25) as inside:
            php = self.start_spinning(inside + harness.php())
            try:
                recording = recorded.Recording(self, [php.pid], "--engine=remote")
                harness.wait_for(lambda: re.search("# quota_us = 250000\n# throttled_us = [1-9]",
                                                   recording.path.read_text()), "the quota to hold PHP back")
            finally:
                harness.stop(php)

    def test_a_saturated_pool_has_its_queue(self):
        pool = fpm.Pool(self, opcache=True, workers=2)
        clients = ThreadPoolExecutor(5)
        self.addCleanup(clients.shutdown)
        self.addCleanup(pool.stop)
        for _ in range(5):
            clients.submit(ask, pool, "/", "1 0 60000000")
        harness.wait_for(lambda: open("/proc/net/unix").read().count(f" {pool.socket}\n") == 6, "a queue")
        recording = recorded.Recording(self, pool.workers())
        recording.wait_for("# busy_workers = 2\n# max_workers = 2\n# queue = 3\n")
        text = recording.stop()
        last, setup = sampling.records(text, "pool")[-1], sampling.records(text, "setup")[0]
        self.assertEqual((last["pool"], last["pid"]), (pool.name, str(pool.master.pid)))
        self.assertEqual((setup["sapi"], setup["opcache"], setup["pid"]), ("fpm-fcgi", "on", last["pid"]))
