"""The call that a sample is in: real drivers and servers, and each call's number."""

import json
import re
from collections import defaultdict

import harness
import sampling
import servers

SLOW_SQLITE = ("sql WITH RECURSIVE n(i) AS (SELECT ? UNION ALL SELECT i + ? FROM n WHERE i < ?) "
               "SELECT count(*) FROM n WHERE ? != i")
SLOW_MYSQL = "sql SELECT SLEEP(?), ?"
SLOW_PGSQL = 'sql SELECT pg_sleep(?) AS "Name", ?'

# For each case of calls.php, the function that waits or works, and its call. FOLDER is any folder.
EXPECTED = {
    "pdo_query": ("PDO::query", SLOW_SQLITE),
    "pdo_execute": ("PDOStatement::execute", SLOW_MYSQL + ", ?"),
    "pdo_pgsql": ("PDOStatement::execute", 'sql SELECT pg_sleep(?) AS "Name", :word::text'),
    "pdo_exec": ("PDO::exec", SLOW_PGSQL),
    "pdo_prepare": ("PDO::prepare", "sql SELECT ? WHERE ? IN (?)"),
    "pdo_fetch": ("PDOStatement::fetchAll", SLOW_SQLITE.replace("count(*)", "i")),
    "pdo_commit": ("PDO::commit", "sql COMMIT"),
    "pdo_connect": ("PDO::__construct", "sql (connect)"),
    "mysqli_method": ("mysqli::query", SLOW_MYSQL),
    "mysqli_function": ("mysqli_query", SLOW_MYSQL),
    "mysqli_statement": ("mysqli_stmt::execute", "sql (prepared statement)"),
    "pg_query": ("pg_query", SLOW_PGSQL),
    "pg_default_connection": ("pg_query_params", "sql SELECT pg_sleep(?), ?::text"),
    "pg_execute": ("pg_execute", "sql EXECUTE nap_{id}"),
    "sqlite3_query": ("SQLite3::querySingle", SLOW_SQLITE),
    "sqlite3_statement": ("SQLite3Result::fetchArray", SLOW_SQLITE),
    "curl": ("curl_exec", "http HOST/users/{id}"),
    "curl_multi": ("curl_multi_select", "http HOST/a, HOST/b/{id}"),
    "http_stream": ("file_get_contents", "http HOST/orders/{id}"),
    "phpredis": ("Redis::hGet", "cache Redis HGET"),
    "predis": ("fgets", "cache Redis DEBUG"),
    "memcached": ("Memcached::get", "cache Memcached get"),
    "file": ("file_put_contents", "file FOLDER/{id}/data.bin"),
    "stream": ("fwrite", "file FOLDER/lines.txt"),
    "memory_stream": ("fwrite", None),
    "flock": ("flock", "lock FOLDER/app.lock"),
    "locked_write": ("file_put_contents", "lock FOLDER/app.log"),
    "session": ("session_start", "lock session"),
    "dns": ("gethostbyname", "dns localhost"),
    "sleep": ("usleep", "sleep usleep"),
    "exec": ("exec", "process sleep"),
    "proc_close": ("proc_close", "process"),
    "pipe": ("fread", "file (pipe)"),
    "socket_stream": ("fgets", "socket HOST"),
    "tcp_socket": ("socket_read", "socket HOST"),
    "unix_socket": ("socket_read", "socket FOLDER/redis/socket"),
    "accepted_socket": ("fread", "socket client of LISTENER"),
}
# Before and after their wait for the lock.
ALSO = {"locked_write": "file FOLDER/app.log", "session": "file session"}

ENGINES = ["preempt", *sampling.BPF]


def calls_by_case(samples, port):
    """Of the samples that are in their case's function, the calls; None where there is none."""
    seen = defaultdict(set)
    for sample in samples:
        case = next((name[5:] for name in sampling.names(sample) if name.startswith("case_")), None)
        if case and sample.frames[0].function == EXPECTED[case][0]:
            call = sample.comments.get("call")
            call = call and re.sub(r"127\.0\.0\.2:\d+", "LISTENER", call)
            seen[case].add(call and re.sub(r"/\S*/pipespy-[^/]*", "FOLDER", call).replace(f"127.0.0.1:{port}", "HOST"))
    return seen


class Calls(sampling.TestCase):
    def record(self, engine, command, rate=2000):
        return self.succeed([harness.tool("php-stackwalk"), "--engine", engine, "-H", rate, "--", *command]).stdout

    def check_cases(self, version, engine, places):
        libraries = servers.unpacked("usr/share/php")
        php = harness.php(version, opcache=True, extensions=servers.EXTENSIONS + ["sockets"])
        missing, seconds = list(EXPECTED), 0.01
        while missing:
            self.assertLess(seconds, 2, f"no sample had the call of {missing}")
            where = json.dumps({**places, "libraries": str(libraries), "seconds": seconds})
            trace = self.record(engine, [*php, f"-dinclude_path={libraries}", harness.workload("calls.php"), where,
                                         *missing])
            self.assertNotIn(b"secret", trace)
            for case, calls in calls_by_case(sampling.parse(trace), places["http"]).items():
                wanted = EXPECTED[case][1]
                # A target may be unknown, as when a call has only just begun. It may never be another.
                allowed = {wanted, ALSO.get(case), None, wanted and wanted.split()[0]}
                self.assertLessEqual(calls, allowed, case)
                if wanted in calls:
                    missing.remove(case)
            seconds *= 3

    def test_every_kind_of_call_has_its_target_and_no_secret(self):
        mariadb, postgresql = servers.MariaDB(self), servers.PostgreSQL(self)
        (self.dir / "17").mkdir()
        places = {"mariadb": mariadb.socket, "mysql": mariadb.dsn, "postgres": postgresql.dsn,
                  "conninfo": postgresql.conninfo, "sqlite": "sqlite::memory:", "http": servers.SlowHttp(self).port,
                  "redis": servers.Redis(self).socket, "memcached": servers.Memcached(self).socket,
                  "folder": str(self.dir)}
        # Both engines run the same rows, and only the drivers differ between versions.
        for version, engine in ("7.4", ENGINES[-1]), ("8.2", ENGINES[0]), ("8.4", ENGINES[-1]):
            with self.subTest(version=version, engine=engine):
                self.check_cases(version, engine, places)

    def test_a_number_tells_one_slow_call_from_many_quick_ones(self):
        script = self.dir / "numbers.php"
        script.write_text("""<?php
            function run($db, $rows) {
                return $db->query("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $rows)
                                   SELECT count(*) FROM n");
            }
            function one_query($db) { run($db, 150000); }
            function many_queries($db) { foreach (range(1, 20) as $unused) { run($db, 8000); } }
            function one_sleep() { usleep(220000); }
            $db = new PDO("sqlite::memory:");
            one_query($db); many_queries($db); one_sleep();""")
        for engine in ENGINES:
            numbers = defaultdict(list)
            trace = self.record(engine, harness.php(extensions=["pdo", "pdo_sqlite"]) + [script], rate=4000)
            for sample in sampling.parse(trace):
                if "call_number" in sample.comments:
                    numbers[sample.frames[-2].function].append(int(sample.comments["call_number"]))
            with self.subTest(engine):
                self.assertEqual(len(set(numbers["one_query"])), 1)
                self.assertEqual(len(set(numbers["one_sleep"])), 1)
                self.assertTrue(5 <= len(set(numbers["many_queries"])) <= 20, numbers["many_queries"])
                in_order = numbers["one_query"] + numbers["many_queries"] + numbers["one_sleep"]
                self.assertEqual(list(dict.fromkeys(in_order)), list(range(1, max(in_order) + 1)))

    def test_a_reused_address_or_descriptor_never_gives_the_other_target(self):
        sockets = {name: self.dir / f"{name}.socket" for name in ("left", "right")}
        script = self.dir / "reuse.php"
        script.write_text("""<?php
            function ask($name) {
                global $argv, $db;
                $db->querySingle(sprintf("SELECT length(randomblob(20000)) AS on_%-5s", $name));
                $socket = socket_create(AF_UNIX, SOCK_STREAM, 0);
                socket_connect($socket, "$argv[1]/$name.socket");
                socket_set_option($socket, SOL_SOCKET, SO_RCVTIMEO, ["sec" => 0, "usec" => 1]);
                socket_read($socket, 1);
                fclose(stream_socket_accept($GLOBALS[$name]));
            }
            function left() { ask("left"); }
            function right() { ask("right"); }
            $db = new SQLite3(":memory:");
            [$left, $right] = array_map(fn($name) => stream_socket_server("unix://$argv[1]/$name.socket"),
                                        ["left", "right"]);
            for ($i = 0; $i < 15; $i++) { left(); right(); }""")
        for engine in [*ENGINES, "remote"]:
            seen = set()
            for _ in range(10):
                for path in sockets.values():
                    path.unlink(missing_ok=True)
                trace = self.record(engine, harness.php(extensions=["sqlite3", "sockets"]) + [script, self.dir], 5000)
                for sample in sampling.in_code(sampling.parse(trace)):
                    side = re.search(r"(?:on_|/)(left|right)", sample.comments.get("call", ""))
                    if side and sample.frames[0].function in ("SQLite3::querySingle", "socket_read"):
                        seen.add((sample.frames[-2].function, sample.comments["call"].split()[0], side[1]))
                if len(seen) >= 4:
                    break
            self.assertEqual(seen, {(side, kind, side) for side in sockets for kind in ("sql", "socket")}, engine)

    def test_a_read_that_php_runs_through_never_gives_the_arguments_of_the_call_before(self):
        # Each switch moves the frames out of what the reader expected, so that it reads them a second time.
        script = """$fiber = new Fiber(function () {
                for (;;) { is_file("/a"); Fiber::suspend(); is_dir("/b"); is_link("/c"); Fiber::suspend(); }
            });
            for ($fiber->start(), $i = 0; $i < 150000; $i++) { $fiber->resume(); }"""
        trace = self.record("remote", harness.php() + ["-r", script], rate=20000)
        seen = set(re.findall(rb"(?m)^0 (is_\w+) .*\n(?:.+\n)*?# call = file (.+)", trace))
        self.assertEqual(seen, {(b"is_file", b"/a"), (b"is_dir", b"/b"), (b"is_link", b"/c")})
