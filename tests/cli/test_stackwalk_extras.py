"""What php-stackwalk adds to a sample: the request, memory usage, variables and queries."""

import json
import os
import re
import socket
import subprocess
import threading
import time

import fpm
import harness
import sampling
import watching

# Says that it has begun, and waits to be let go.
PARK = "touch(__DIR__ . '/parked'); while (!file_exists(__DIR__ . '/go')) usleep(1000);"


def extras_of(sample):
    return {key: value for key, value in sample.comments.items() if key not in sampling.DEFAULT_KEYS}


@harness.per_version
class Extras(sampling.TestCase):
    def lines(self, pid, *options):
        text = self.succeed([harness.tool("php-stackwalk"), "-p", pid, "-l", 1, *options]).stdout
        return sampling.without(sampling.DEFAULT_KEYS, text).splitlines()[:-1]

    def comments(self, pid, *options):
        return extras_of(self.samples("-p", pid, "-l", 1, *options)[0])

    def script(self, code):
        path = self.dir / "index.php"
        path.write_text(f"<?php {code}")
        return path

    def while_parked(self, request, look):
        """Calls look() during a request for a script that has PARK in it."""
        thread = threading.Thread(target=request)
        thread.start()
        try:
            harness.wait_for((self.dir / "parked").exists, "the request to begin")
            return look()
        finally:
            (self.dir / "go").touch()
            thread.join()
            (self.dir / "go").unlink()
            (self.dir / "parked").unlink()

    def check_fpm_request(self, version, opcache):
        pool = fpm.Pool(self, version, opcache)
        worker, = pool.workers()
        script = self.script(PARK)
        cookie = "id=" + "c" * 5000
        # So many parameters fill more than one of PHP's blocks.
        extra = {f"HTTP_X_{i}": "x" for i in range(200 * opcache)}
        plain, routed = self.while_parked(
            lambda: pool.get(script, REQUEST_URI="/products/7?a=1", SCRIPT_NAME="/index.php", QUERY_STRING="a=1",
                             HTTP_COOKIE=cookie, **extra),
            lambda: [self.comments(worker, "-r", "upqc", "-g", "get.a", "-g", "server.SCRIPT_NAME"),
                     self.comments(worker, "--phpspy", "-r", "uq", "-r", "Q")])
        self.assertRegex(plain.pop("ts"), r"^\d+\.\d{6}$")
        self.assertEqual(plain, {"uri": "/products/7", "path": str(script), "qstring": "a=1", "cookie": cookie,
                                 "glopeek get.a": "1", "glopeek server.SCRIPT_NAME": "/index.php"})
        self.assertEqual(list(routed.values())[:4], ["/index.php", "-", "-", "-"])

        idle = self.succeed([harness.tool("php-peek"), "-p", worker, "global::$_GET"])
        self.assertIn(b"no PHP code", idle.stderr)
        self.assertEqual(idle.stdout, b"global::$_GET = <not found>\n")

    def test_the_uri_is_the_clients_though_the_script_never_names_server(self):
        self.check_fpm_request("8.2", opcache=False)

    def test_the_uri_is_the_clients_with_opcache_on_php74(self):
        self.check_fpm_request("7.4", opcache=True)

    def test_the_uri_is_the_clients_with_opcache_on_php84(self):
        self.check_fpm_request("8.4", opcache=True)

    def test_the_uri_is_the_clients_under_php_cgi(self):
        for version in ("7.3", "8.0", "8.1", "8.5"):
            client = fpm.Client(self.dir / f"{version}.sock")
            php = self.start(harness.php(version, "php-cgi") + ["-b", client.socket])
            harness.wait_for(lambda: os.path.exists(client.socket) and sampling.state(php.pid) == "S", "php-cgi")
            script = self.script("$_SERVER['REQUEST_URI'] = '/changed';" + PARK)
            found = self.while_parked(lambda: client.get(script, REQUEST_URI="/a\nb?c", SCRIPT_NAME="/index.php"),
                                      lambda: self.comments(php.pid, "-r", "u"))
            self.assertEqual(found["uri"], r"/a\nb", version)

    @harness.for_each_php
    def test_the_built_in_server_and_the_time_of_a_request(self, version):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            address = probe.getsockname()
        script = self.script("file_put_contents(__DIR__ . '/ts', sprintf('%f', $_SERVER['REQUEST_TIME_FLOAT']));"
                             "$_SERVER['REQUEST_URI'] = '/changed';" + PARK)
        php = self.start(harness.php(version) + ["-S", "%s:%d" % address, script], stderr=subprocess.DEVNULL,
                         stdout=subprocess.DEVNULL)

        def request():
            with socket.socket() as connection:
                harness.wait_for(lambda: connection.connect_ex(address) == 0, "the server")
                connection.sendall(b"GET /orders/3?full=1 HTTP/1.0\r\nCookie: k=v\r\n\r\n")
                connection.recv(4096)

        found = self.while_parked(request, lambda: self.comments(php.pid, "-r", "uqc"))
        self.assertEqual(found, {"uri": "/orders/3", "path": "-", "qstring": "full=1", "cookie": "k=v",
                                 "ts": (self.dir / "ts").read_text()})

    def check_ranking(self, opcache):
        pool = fpm.Pool(self, opcache=opcache, workers=2, settings="pm.max_requests=10")
        script = self.script("""function slow() { usleep(9000); } function quick() { usleep(1000); }
                                fastcgi_finish_request(); $_GET['f']();""")
        trace = self.dir / "trace.txt"
        sampler = self.start([harness.tool("php-stackwalk"), "-P", f"-f {pool.name}", "-H", 1000, "-l", 400,
                              "-r", "u", "-q", "-o", trace])
        deadline = time.monotonic() + harness.TIMEOUT
        while sampler.poll() is None and time.monotonic() < deadline:
            for name in ("slow", "quick"):
                pool.get(script, REQUEST_URI=f"/{name}?f={name}", QUERY_STRING=f"f={name}", SCRIPT_NAME="/index.php")

        pairs = {(name, sample.comments["uri"]) for sample in sampling.parse(trace.read_text())
                 for name in sampling.names(sample) if name in ("slow", "quick")}
        self.assertEqual(pairs, {("slow", "/slow"), ("quick", "/quick")})
        ranking = json.loads(self.succeed([harness.tool("rbt-analyze"), "--json", "--group-by=uri", trace]).stdout)
        # Late in its shutdown, a request has no URI any more.
        self.assertEqual([group["value"] for group in ranking["groups"] if group["value"]], ["/slow", "/quick"])

    def test_endpoints_are_ranked_and_never_mixed(self):
        self.check_ranking(opcache=False)

    def test_endpoints_are_ranked_and_never_mixed_with_opcache(self):
        self.check_ranking(opcache=True)

    @harness.for_each_php
    def test_memory_and_peeked_variables(self, version):
        php = self.start_asleep("""$g = 0.5; $_GET[7] = 'seven'; $used = $peak = 0;
            function f($n, $object, $list) {
                if ($n > 0) f($n - 1, $object, $list);
                $text = "a\\nb" . str_repeat('x', 300); $alias = &$text; global $used, $peak;
                $used = memory_get_usage(); $peak = memory_get_peak_usage(); sleep(600);
            }
            f(1, new stdClass, [1, 'k' => [2.5, true], 'z']);""", harness.php(version))
        file = php.script
        peeks = [f"--peek-var={name}@{file}:{lines}" for name, lines in
                 [("text", 5), ("object", 5), ("list", 5), ("n", "2-6"), ("n", 3), ("absent", 5), ("g", 1)]]
        peeks += [f"--peek-global={name}" for name in ("globals.used", "globals.peak", "globals.g", "get.7", "post.x")]
        lines = self.lines(php.pid, "-m", *peeks)
        used, peak = (line.split(" = ")[1] for line in lines[-4:-2])
        self.assertEqual(lines, [
            "0 sleep <internal>:-1", f"# varpeek n@{file}:5 = 0", f"# varpeek list@{file}:5 = 1,k=2.500000,true,,z,",
            f"# varpeek text@{file}:5 = a\\nb{'x' * 300}", "# escaped = value above",
            f"1 f {file}:5", f"# varpeek n@{file}:3 = 1", f"2 f {file}:3",
            f"3 <main> {file}:7", f"# mem {used} {peak}", f"# glopeek globals.used = {used}",
            f"# glopeek globals.peak = {peak}", "# glopeek globals.g = 0.500000", "# glopeek get.7 = seven"])

    def warnings(self, *options):
        """Those before the closing line."""
        result = self.succeed([harness.tool("php-stackwalk"), "-l", 5, "-H", 1000, *options])
        return [line for line in result.stderr.decode().splitlines() if ": engine " not in line]

    def test_without_phps_allocator_one_message_says_why_there_is_no_memory_line(self):
        php = self.start_asleep(env={**os.environ, "USE_ZEND_ALLOC": "0"})
        self.assertEqual(self.lines(php.pid, "-m"), self.lines(php.pid))
        for options in ["-p", php.pid], ["-p", php.pid, "--phpspy"], ["-P", f"-f {php.script}"]:
            warning, = [line for line in self.warnings("-m", *options) if line.startswith("php-stackwalk")]
            self.assertRegex(warning, f"pid {php.pid}: .*USE_ZEND_ALLOC=0")
        usage = "memory::memory_get_usage"
        self.assertIn("USE_ZEND_ALLOC=0", self.warnings("-p", php.pid, "--trace-var", usage)[0])
        self.assert_refused(harness.run([harness.tool("php-peek"), "-p", php.pid, "--repeat=1", "-l", 3, usage]),
                            0, "USE_ZEND_ALLOC=0")
        watch = watching.Watch(self, "-p", php.pid, f"--watch-var={usage}:gt:1", "--action=log")
        watch.stop()
        self.assertEqual(watch.err.read_text().count("USE_ZEND_ALLOC=0"), 1)

    def test_an_option_that_added_nothing_is_named(self):
        php = self.start_asleep("$kept = 7; $object = new stdClass();\nsleep(600);")
        useful = ["-m", "-e", f"kept@{php.script}:2-3", "-g", "globals.kept", "--trace-var", "global::$kept"]
        self.assertEqual(self.warnings("-p", php.pid, *useful, "-r", "up"), [])
        for options, phrase in ((["-r", "uqc"], "-r found nothing"), (["-D"], "-D added nothing"),
                                (["-e", "kept@script0.php:2"], "-e kept@script0.php:2 added nothing"),
                                (["-e", f"kept@{php.script}:3-9"], ":3-9 added nothing"),
                                (["-g", "globals.object"], "-g globals.object added nothing"),
                                (["--trace-var", "global::$typo"], "'global::$typo' added nothing"),
                                (["--trace-var-on-function=typo"], "inside typo"),
                                (["--target-thread-regex=php"], "had no effect")):
            warning, = self.warnings("-p", php.pid, *useful, *options)
            self.assertIn(phrase, warning)
        warning, = self.warnings("-p", php.pid, "-j", "callgrind", "-m")
        self.assertIn("-m adds nothing with -j callgrind", warning)
        self.assertEqual(self.warnings("-p", php.pid, "-j", "callgrind", "-m", "-f", "# mem"), [])

    @harness.for_each_php
    def test_the_query_that_pdo_is_running(self, version):
        # The query calls a PHP function, which waits until it has a line to read.
        php = self.start_php("""$db = new PDO('sqlite::memory:');
            @$db->sqliteCreateFunction('park', function () { echo "\\n"; fgets(STDIN); });
            $db->query('SELECT park()');
            $db->prepare('SELECT park(), ?, ?')->execute(['x', 2]);
            $s = $db->prepare('SELECT park(), :a, :b'); $s->bindValue('a', 'x'); $s->bindParam(':b', $b); $b = 'y';
            $s->execute();""", harness.php(version, extensions=["pdo", "pdo_sqlite"]), stdin=subprocess.PIPE)
        for function, notes in [("PDO::query", {"sql": "SELECT park()"}),
                                ("PDOStatement::execute", {"sql": "SELECT park(), ?, ?", "args": "0=x,1=2"}),
                                ("PDOStatement::execute", {"sql": "SELECT park(), :a, :b", "args": ":a=x,:b=y"})]:
            self.assertEqual(php.stdout.readline(), b"\n")
            harness.wait_for(lambda: sampling.state(php.pid) == "S", "PHP to wait")
            self.assertEqual(self.lines(php.pid, "-D")[2:-1],
                             [f"# varpeek #pdo_{name}@{function} = {value}" for name, value in notes.items()]
                             + [f"2 {function} <internal>:-1"])
            php.stdin.write(b"\n")
            php.stdin.flush()

    def test_traced_expressions_and_when_they_are_read(self):
        php = self.start_asleep("$s = str_repeat('é', 201); function job($id) { sleep(600); } job([7]);")
        traced = ["--trace-var=local::job()$id", "--trace-var=global::$absent", "--trace-var=global::$s"]
        self.assertEqual(self.comments(php.pid, *traced, "--trace-var-on-function=job"),
                         {"local::job()$id": "(array) count=1 [7]", "global::$s": f'(string) "{"é" * 200}..."'})
        self.assertEqual(self.comments(php.pid, *traced, "--trace-var-on-function=other"), {})
        samples = self.samples("-p", php.pid, "-l", 7, *traced, "--trace-var-every=3")
        self.assertEqual([len(extras_of(sample)) for sample in samples], [2, 0, 0, 2, 0, 0, 2])

    def test_the_address_of_the_request_is_taken_and_checked(self):
        php = self.start_asleep()
        symbols = self.succeed([harness.need("nm"), "-D", f"/proc/{php.pid}/exe"]).stdout.decode()
        offset = int(re.search(r"(\w+) . sapi_globals\b", symbols).group(1), 16)
        with open(f"/proc/{php.pid}/maps") as maps:
            base = int(maps.readline().split("-")[0], 16)
        self.assertEqual(self.comments(php.pid, "-r", "p", "-a", hex(base + offset))["path"], php.script)
        self.assert_refused(self.stackwalk("-p", php.pid, "-l", 1, "-r", "p", "-a", "10"), 1, "nothing at -a 0x10")

    def test_bad_values_are_refused(self):
        php = self.start_asleep()
        for option in ["-rx", "-azz", "-ea", "-ea@f", "-ea@f:x", "-ea@f:5-2", "-e@f:1", "-gget", "-genv.x",
                       "--trace-var=a", "--trace-var-every=0", "--trace-var-on-function=f"]:
            result = self.stackwalk("-p", php.pid, "-l", 1, option)
            self.assertEqual((result.returncode, result.stdout), (1, b""), option)
            self.assertIn(re.match(r"--[a-z-]+|-.", option).group(), result.stderr.decode().splitlines()[0])
