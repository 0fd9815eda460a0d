"""contrib/fleet: the Pyroscope unit against a mock of the ingest API, and two real ClickHouse shards."""

import http.server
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

import consumers
import browser
import harness
import rbt_format
import traces
from traces import text

FLEET = harness.ROOT / "contrib" / "fleet"
UNIT = FLEET / "pipespy-pyroscope.service"
NOON = 1772366400  # 2026-03-01T12:00:00Z


def environment(**settings):
    path = f"{harness.build() / 'bin'}:{FLEET}:{os.environ['PATH']}"
    return {**os.environ, "PATH": path, "no_proxy": "127.0.0.1", **settings}


def unit_setting(name):
    return shlex.split(re.search(f"^{name}=(.*)", UNIT.read_text().replace("\\\n", " "), re.M)[1].replace("$$", "$"))


class Ingest(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        url = urllib.parse.urlsplit(self.path)
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.posts.append((url.path, dict(urllib.parse.parse_qsl(url.query)), self.headers, body))
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass


class Pyroscope(traces.TestCase):
    def setUp(self):
        super().setUp()
        harness.need("curl")
        self.server = http.server.HTTPServer(("127.0.0.1", 0), Ingest)
        self.server.posts, self.server.status = [], 200
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()
        self.addCleanup(self.server.server_close)
        self.addCleanup(self.server.shutdown)
        self.url = f"http://127.0.0.1:{self.server.server_port}/"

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
        for path, query, headers, body in self.server.posts:
            self.assertEqual((path, query["name"], query["format"], headers["X-Scope-OrgID"]),
                             ("/ingest", f"shop{{env=test,host={socket.gethostname()}}}", "pprof", "team"))
            self.assertTrue(started <= int(query["from"]) < int(query["until"]) <= time.time() + 1, query)
            profile = self.file("window.pb.gz", body)
            pushed += consumers.pprof_costs(profile, "-sample_index=samples", "-tagfocus=env=test").self
        self.assertIn("sleep", pushed)
        self.assertEqual(sum(pushed.values()), int(re.search(r"(\d+) taken", messages)[1]), messages)

    def test_a_window_that_is_not_accepted_stays_on_disk(self):
        for count, (status, settings, phrase) in enumerate([
                (401, {}, "401"), (302, {}, "302"), (200, {"LABELS": "a=b&c"}, "LABELS"),
                (200, {"PYROSCOPE_URL": ""}, "PYROSCOPE_URL")], 1):
            self.server.status = status
            result = self.run_tool("rbt-split", text("f", trace_ts=NOON), "--every=10s", "-o", self.dir,
                                   "--exec=pipespy-pyroscope-push",
                                   env=environment(**{"PYROSCOPE_URL": self.url, **settings}))
            self.assertIn(phrase, result.stderr.decode())
            kept = [rbt_format.samples(path.read_bytes()) for path in self.dir.iterdir()]
            self.assertEqual((result.returncode, list(map(len, kept))), (1, [1] * count))


class ClickHouse(traces.TestCase):
    def start_shards(self):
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
            self.succeed(["clickhouse-client", *client, "--multiquery"], (FLEET / "clickhouse-schema.sql").read_bytes())
        return clients

    def query(self, client, sql):
        return harness.run([harness.need("clickhouse-client"), *client, f"--query={sql}"]).stdout

    def test_stacks_come_back_from_two_shards_by_host_endpoint_and_time(self):
        harness.need("jq")
        writer, reader = self.start_shards()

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
