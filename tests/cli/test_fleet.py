"""contrib/fleet: the Pyroscope unit against a mock of the ingest API, and two real ClickHouse shards."""

import gzip
import http.server
import json
import os
import re
import shlex
import signal
import socket
import subprocess
import threading
import time
import urllib.parse
import uuid
from collections import Counter
from datetime import datetime

import consumers
import browser
import harness
import rbt_format
import request_traces
import traces
from request_traces import compute
from traces import text

FLEET = harness.ROOT / "contrib" / "fleet"
UNIT = FLEET / "pipespy-pyroscope.service"
NOON = 1772366400  # 2026-03-01T12:00:00Z


def environment(**settings):
    path = f"{harness.build() / 'bin'}:{FLEET}:{os.environ['PATH']}"
    return {**os.environ, "PATH": path, "no_proxy": "127.0.0.1", **settings}


def unit_setting(name):
    return shlex.split(re.search(f"^{name}=(.*)", UNIT.read_text().replace("\\\n", " "), re.M)[1].replace("$$", "$"))


def timed(seconds, *names, **comments):
    return text(*names, trace_ts=f"{seconds:.6f}", period_us=1000, **comments)


class Ingest(http.server.BaseHTTPRequestHandler):
    """Enforces Pyroscope's default limits on what pprof reads. A test's `trouble` is asked first."""

    def do_POST(self):
        url = urllib.parse.urlsplit(self.path)
        body = self.rfile.read(int(self.headers["Content-Length"]))
        profile = self.server.dir / f"{uuid.uuid4().hex}.pb.gz"
        profile.write_bytes(body)
        raw = consumers.pprof(profile, "-raw")
        start = datetime.fromisoformat(re.search(r"^Time: (\S+ [\d:]+)", raw, re.M)[1] + "+00:00").timestamp()
        rows = re.findall(r"^ +(\d+) +(\d+): ", raw, re.M)
        status, message = self.server.trouble(raw) or self.verdict(raw, len(gzip.decompress(body)), len(rows), start)
        self.server.tries += 1
        if status == 200:
            self.server.posts.append((url.path, dict(urllib.parse.parse_qsl(url.query)), self.headers, profile))
            self.server.nanoseconds += sum(int(time) for _, time in rows)
        if status:
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps({"message": message}).encode())

    def verdict(self, raw, size, samples, start):
        if size > 2 << 20:
            return 429, "resource_exhausted: push rate limit (4.0 MiB) exceeded"
        for is_broken, limit in ((samples > 16000, "max_profile_stacktrace_samples"),
                                 (start < time.time() - 3600, "outside of ingestion window"),
                                 (re.search(r":\[[^]]{2049}", raw), "label value too long")):
            if is_broken:
                return 422, f"invalid_argument: {limit}"
        return 200, ""

    def log_message(self, *_):
        pass


class Pyroscope(traces.TestCase):
    def setUp(self):
        super().setUp()
        harness.need("curl")
        consumers.pprof_program()
        self.server = http.server.HTTPServer(("127.0.0.1", 0), Ingest)
        self.server.posts, self.server.tries, self.server.nanoseconds = [], 0, 0
        self.server.dir, self.server.trouble = self.dir, lambda raw: None
        self.state = self.dir / "state"
        self.recent = int(time.time()) // 60 * 60 - 120
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()
        self.addCleanup(self.server.server_close)
        self.addCleanup(self.server.shutdown)
        self.url = f"http://127.0.0.1:{self.server.server_port}/"

    def push(self, trace, every="10s", **settings):
        return self.run_tool("rbt-split", trace, f"--every={every}", "-o", self.state, "--exec=pipespy-pyroscope-push",
                             env=environment(**{"PYROSCOPE_URL": self.url, **settings}))

    def push_kept(self):
        return harness.run([FLEET / "pipespy-pyroscope-push", *self.state.iterdir()],
                           env=environment(PYROSCOPE_URL=self.url))

    def assert_failed(self, result, status, *phrases):
        self.assertEqual(result.returncode, status, result.stderr)
        for phrase in phrases:
            self.assertIn(phrase, result.stderr.decode())

    def kept(self):
        return [len(rbt_format.samples(path.read_bytes())) for path in sorted(self.state.iterdir())]

    def test_systemd_accepts_the_unit(self):
        result = harness.run([harness.need("systemd-analyze"), "verify", "--man=no", UNIT])
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertNotIn(UNIT.name.encode(), result.stdout + result.stderr)

    def test_the_units_pipeline_pushes_labelled_windows_of_real_php(self):
        token = uuid.uuid4().hex
        self.start([*harness.php(), "-r", "function nap() { sleep(600); } nap();", token])
        settings = dict(pair.split("=") for pair in unit_setting("Environment"))
        settings.update(PYROSCOPE_URL=self.url, TARGET=f"-f {token}", CLOCK="wall", WINDOW="200ms", APP="shop",
                        LABELS="env=test", STATE_DIRECTORY=str(self.dir / "state"),
                        CURL_CONFIG=str(self.file("curl", 'header = "X-Scope-OrgID: team"')))
        started = int(time.time())
        service = self.start(unit_setting("ExecStart"), env=environment(**settings), start_new_session=True,
                             stderr=subprocess.PIPE)
        try:
            harness.wait_for(lambda: len(self.server.posts) >= 2 or service.poll() is not None, "two windows")
        finally:
            os.killpg(service.pid, signal.SIGTERM)
        messages = service.communicate(timeout=harness.TIMEOUT)[1].decode()
        self.assertEqual(os.listdir(self.dir / "state"), [], messages)

        pushed = Counter()
        for path, query, headers, profile in self.server.posts:
            self.assertEqual((path, query["name"], query["format"], headers["X-Scope-OrgID"]),
                             ("/ingest", f"shop{{env=test,host={socket.gethostname()}}}", "pprof", "team"))
            self.assertTrue(started <= int(query["from"]) < int(query["until"]) <= time.time() + 1, query)
            pushed += consumers.pprof_costs(profile, "-sample_index=samples", "-tagfocus=env=test").self
        self.assertIn("sleep", pushed)
        self.assertEqual(sum(pushed.values()), int(re.search(r"(\d+) taken", messages)[1]), messages)

    def test_a_window_over_the_limits_arrives_whole_in_parts(self):
        def spread(count, sample):
            return "".join(timed(self.recent + 10 * n / count, *sample(n)) for n in range(count))

        for trace, count, is_cut in (
                (spread(20000, lambda n: [f"f /a.php:{n % 16000 + 1}"]), 20000, False),
                (spread(16001, lambda n: [f"f /a.php:{n + 1}"]), 16001, True),
                (spread(2500, lambda n: [f"f{n}" + "x" * 900]), 2500, True),
                (timed(self.recent, "f", uri="/" + "x" * 3000), 1, False)):
            self.server.posts, self.server.tries, self.server.nanoseconds = [], 0, 0
            result = self.push(trace, KEEP_LABELS="uri")
            self.assertEqual((result.returncode, self.server.nanoseconds, self.server.tries > 1, self.kept()),
                             (0, count * 10 ** 6, is_cut, []), result.stderr)

    def test_only_what_is_too_old_is_kept_of_a_long_window(self):
        result = self.push("".join(timed(self.recent - age, "f") for age in (7200, 7199, 600, 0)), every="366d")
        self.assert_failed(result, 1, "422", "outside of ingestion window", "older than an hour")
        self.assertEqual((self.server.nanoseconds, self.kept()), (2 * 10 ** 6, [2]))

    def test_sending_a_window_again_counts_nothing_twice(self):
        self.server.trouble = lambda raw: " second " in raw and (401, "no such token")
        self.push("".join(timed(self.recent - age, name) for age, name in ((600, "first"), (300, "second"), (0, "f"))),
                  every="366d")
        self.assert_failed(self.push_kept(), 1, "no such token", "is kept")
        self.assertEqual((self.server.nanoseconds, self.kept()), (10 ** 6, [2]))
        self.server.trouble = lambda raw: None
        self.assertEqual((self.push_kept().returncode, self.server.nanoseconds, self.kept()), (0, 3 * 10 ** 6, []))
        self.file("state/mine.rbt", self.encode(timed(self.recent, "f")))
        self.assert_failed(self.push_kept(), 2, "not a piece")
        self.assertEqual(self.kept(), [1])

    def test_a_busy_server_is_tried_again_and_no_window_waits_for_another(self):
        troubles = {"early": (503, "starting"), "stuck": (429, "series limit"), "unanswered": (0, "")}
        tries = Counter()

        def trouble(raw):
            name = re.search(r" (\w+) /a.php", raw)[1]
            tries[name] += 1
            return troubles.get(name)

        self.server.trouble = trouble
        splitter = self.start_tool("rbt-split", "--every=1s", "--retry=10ms", "-o", self.state,
                                   "--exec=pipespy-pyroscope-push", env=environment(PYROSCOPE_URL=self.url))
        traces.feed(splitter, "".join(timed(self.recent + 2 * n, name)
                                      for n, name in enumerate(["stuck", "early", "unanswered", "last"])))
        harness.wait_for(lambda: self.server.posts, "the last window")
        self.assert_failed(self.push_kept(), 2, "stop it first")
        del troubles["early"]
        harness.wait_for(lambda: len(self.server.posts) == 2, "the early window")
        troubles["stuck"] = (400, "given up")
        messages = splitter.communicate(timeout=harness.TIMEOUT)[1]
        self.assertEqual((splitter.returncode, self.server.nanoseconds, self.kept(), tries["unanswered"]),
                         (1, 2 * 10 ** 6, [1, 1], 1))
        self.assertIn(b"may have arrived", messages)

    def test_a_window_that_is_not_accepted_stays_on_disk_with_the_reason(self):
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            absent = {"PYROSCOPE_URL": f"http://127.0.0.1:{closed.getsockname()[1]}"}
            for count, (answer, settings, age, phrases) in enumerate([
                    ((401, "no such tenant"), {}, 0, ["401", "no such tenant", "status 1;"]),
                    ((302, ""), {}, 0, ["302"]), (None, {"LABELS": "a=b&c"}, 0, ["LABELS"]),
                    (None, {"PYROSCOPE_URL": ""}, 0, ["PYROSCOPE_URL"]),
                    (None, absent, 0, ["connect", "status 75;"]), (None, absent, 3600, ["status 1;"])], 1):
                self.server.trouble = lambda raw: answer
                self.assert_failed(self.push(timed(self.recent - age, "f"), **settings), 1, *phrases)
                self.assertEqual(self.kept(), [1] * count)


class ClickHouse(traces.TestCase):
    def start_shards(self, schema):
        server = harness.need("clickhouse-server", also_in=browser.CONSUMERS / "bin")
        with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as two:
            ports = [one.getsockname()[1], two.getsockname()[1]]
        shards = "".join(f"<shard><replica><host>127.0.0.1</host><port>{port}</port></replica></shard>"
                         for port in ports)
        servers = []
        for port in ports:
            config = self.file(f"{port}.xml", f"""<yandex>
                <logger><console>1</console><level>error</level></logger>
                <listen_host>127.0.0.1</listen_host><tcp_port>{port}</tcp_port>
                <path>{self.dir}/{port}/</path><mark_cache_size>10000000</mark_cache_size>
                <remote_servers><pipespy>{shards}</pipespy></remote_servers>
                <profiles><default/></profiles><quotas><default/></quotas>
                <users><default><password/><profile>default</profile><quota>default</quota>
                    <networks><ip>127.0.0.1</ip></networks></default></users></yandex>""")
            with open(self.dir / "log", "ab") as log:
                servers.append(self.start([server, f"--config-file={config}"], cwd=self.dir, stdout=log, stderr=log))
        clients = [["--host=127.0.0.1", f"--port={port}"] for port in ports]
        for process, client in zip(servers, clients):
            harness.wait_for(lambda: process.poll() is not None or self.query(client, "SELECT 1"), "ClickHouse")
            self.assertIsNone(process.poll(), (self.dir / "log").read_text())
            self.run_script(client, schema)
        return clients

    def run_script(self, client, path):
        self.succeed(["clickhouse-client", *client, "--multiquery"], path.read_bytes())

    def query(self, client, sql):
        return harness.run([harness.need("clickhouse-client"), *client, f"--query={sql}"]).stdout

    def test_stacks_come_back_from_two_shards_by_host_endpoint_and_time(self):
        harness.need("jq")
        writer, reader = self.start_shards(FLEET / "clickhouse-schema.sql")

        def load(host, data):
            return harness.run([FLEET / "pipespy-clickhouse-load", host, *writer], data, env=environment())

        def folded(*options):
            output = self.succeed([FLEET / "pipespy-clickhouse-folded", *options, "--", *reader]).stdout.decode()
            return {stack: int(us) for stack, us in (line.rsplit(" ", 1) for line in output.splitlines())}

        joined = (self.encode(text("pay", "main", uri="/cart?id=1", trace_ts=NOON, period_us=1000) * 3)
                  + self.encode(text("pay", "main", uri="/cart", trace_ts=NOON + 60, period_us=250)
                                + text("cron", trace_ts=NOON + 61, period_us=7, clock="cpu")))
        hostile = "w' OR 1 \\"
        for host, data in [*((f"web{n}", joined) for n in range(4)), ("idle", b""),
                           (hostile, text("a;'\"\x1b\\</script>", uri="/'", trace_ts=NOON, period_us=5))]:
            self.assertEqual(load(host, data).stderr, b"")
        self.assertIn(b"-d t", load("web0", joined + self.encode(text("untimed"))).stderr)
        self.assertNotEqual(load("web0", joined + b"damage").returncode, 0)

        rows = [int(self.query(client, "SELECT count() FROM pipespy.samples_local")) for client in (writer, reader)]
        self.assertTrue(min(rows) > 0 and sum(rows) == 21, rows)
        self.assertEqual(folded("--endpoint=/cart"), {"main;pay": 4 * 3250})
        self.assertEqual(folded("--host=web1"), {"main;pay": 3250, "cron": 7})
        self.assertEqual(folded("--from=2026-03-01T12:01Z", f"--until=@{NOON + 61}"), {"main;pay": 4 * 250})
        self.assertEqual(folded("--clock=cpu"), {"cron": 4 * 7})
        self.assertEqual(folded(f"--host={hostile}", "--endpoint=/'"), {"a:'\"?\\</script>": 5})
        self.assertEqual(folded("--host=idle"), {})

        load("mains", "".join(text(f"<main> /{name}.php:3", trace_ts=NOON, period_us=5) for name in "ab"))
        self.assertEqual(folded("--host=mains"), {"<main> /a.php": 5, "<main> /b.php": 5})

        self.query(writer, "DROP TABLE pipespy.samples")
        for result in load("web0", joined), harness.run([FLEET / "pipespy-clickhouse-folded", "--", *writer]):
            self.assertNotEqual(result.returncode, 0)
            self.assertIn(b"pipespy.samples doesn't exist", result.stderr)

    def test_the_first_schema_is_upgraded_and_then_has_routes_across_hosts_and_windows(self):
        harness.need("jq")
        shards = writer, reader = self.start_shards(harness.ROOT / "tests/data/clickhouse-schema1.sql")
        loader = [FLEET / "pipespy-clickhouse-load"]

        def load_as_first_released():
            row = dict(host="old", endpoint="/cart", time=NOON, pid=1, clock="wall", period_us=9, frames=["main"])
            self.succeed(["clickhouse-client", *writer, "--insert_distributed_sync=1",
                          "--query=INSERT INTO pipespy.samples FORMAT JSONEachRow"], json.dumps(row).encode())

        def output(script, *options):
            return self.succeed([FLEET / script, *options, "--", *reader]).stdout.decode().splitlines()

        def routes(*options):
            names, *rows = (line.split("\t") for line in output("pipespy-clickhouse-routes", *options))
            return {row[0]: dict(zip(names[1:], map(float, row[1:]))) for row in rows}

        # Host n has the carts that take n+21, n+25, ... 120 ms, so no one host has the fleet's p95.
        recordings = [request_traces.Recording(ends=True) for _ in range(4)]
        for ms in range(21, 121):
            recordings[ms % 4].serve("GET /cart/{id}", compute(ms - 15, 7) + request_traces.query(15, 9))
        job = recordings[0].serve("job Long", compute(2500, 3), pid=2)
        for _ in range(400):
            recordings[1].serve("GET /ping", compute(2, 4), pid=2)
        # Sampling times only a request that it saw.
        seen = set(re.findall(r"# request = (2-\d+)\n.*\n.*\n# state", recordings[1].text()))
        recordings[1].blocks = [(at, block) for at, block in recordings[1].blocks
                                if "/ping" not in block or re.search(r"request = (.*)", block)[1] in seen]

        load_as_first_released()
        early = harness.run([*loader, "web0", *writer], recordings[0].text(), env=environment())
        self.assertEqual(early.returncode, 1)
        self.assertIn(b"upgrade the database", early.stderr)
        for client in shards:
            self.run_script(client, FLEET / "clickhouse-upgrade.sql")
            self.run_script(client, FLEET / "clickhouse-schema.sql")
        load_as_first_released()
        self.assertEqual(self.query(reader, "SELECT host, route, count() FROM pipespy.samples GROUP BY host, route"),
                         b"old\t\t2\n")

        self.output_of("rbt-split", recordings[0].text(), "--every=1s", "-o", self.dir / "pieces")
        windows = [("web0", piece.read_bytes()) for piece in sorted((self.dir / "pieces").glob("*.rbt"), reverse=True)]
        self.assertGreater(len(windows), 2)
        for host, data in windows + [(f"web{n}", recordings[n].text()) for n in (1, 2, 3)]:
            self.succeed([*loader, host, *writer], data, env=environment())

        found = routes()
        self.assertEqual(list(found), ["GET /cart/{id}", "job Long", "GET /ping"])
        cart = found["GET /cart/{id}"]
        self.assertEqual([cart[key] for key in ("hosts", "count", "p50_ms", "p95_ms", "max_ms", "seen_in_part")],
                         [4, 100, 70, 115, 120, 0])
        self.assertEqual((found["job Long"]["count"], found["job Long"]["max_ms"]), (1, 2500))
        self.assertAlmostEqual(found["GET /ping"]["count"], 400, delta=40)
        self.assertEqual(routes(f"--until=@{request_traces.EPOCH // 10 ** 6}"), {})

        queries = sum(recording.text().count("# call = sql") for recording in recordings) * request_traces.PERIOD
        for options in ["--call-kind=sql"], ["--route=GET /cart/{id}", "--state=waiting"]:
            [stack] = output("pipespy-clickhouse-folded", *options)
            self.assertTrue(stack.endswith(f"PDOStatement::execute {queries}"), stack)
        self.assertRegex(*output("pipespy-clickhouse-folded", "--host=web0", f"--request={job}"), r"at3 \d+$")

        page = (harness.ROOT / "man/pipespy-fleet.7").read_text()
        calls, p95 = (self.query(reader, sql).decode() for sql in re.findall(r"(?ms)^SELECT .*?(?=^\.Ed)", page))
        self.assertEqual(calls, f"SELECT * FROM items WHERE id = ?\t{queries / 1e6}\n")
        self.assertIn("GET /cart/{id}\t115000\n", p95)
