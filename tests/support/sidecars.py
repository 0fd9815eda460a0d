"""A heap-sidecar in a test's own folder, and PHP processes that ask it."""

import json
import os
import socket
import subprocess
from pathlib import Path

import harness
import heaps

CLIENT = harness.ROOT / "contrib" / "sidecar" / "HeapSidecar.php"
DYING = harness.workload("out_of_memory.php")


def listens(path):
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(path)) == 0


class TestCase(harness.TestCase):
    def setUp(self):
        super().setUp()
        if not os.path.exists(harness.tool("heap-sidecar")):
            self.skipTest("heap-sidecar is not built; it needs the headers of jansson")
        self.socket = self.dir / "run" / "s.sock"
        self.dumps = self.dir / "dumps"
        self.log = self.dir / "sidecar.log"
        self.php_log = self.dir / "php.log"

    def command(self, *options):
        return [harness.tool("heap-sidecar"), "-s", self.socket, "-o", self.dumps, *options]

    def serve(self, *options, command=None, **popen_options):
        """It must end cleanly with the test, unless the test ends it."""
        with self.log.open("ab") as log:
            server = self.start(command or self.command(*options), stderr=log, **popen_options)
        harness.wait_for(lambda: server.poll() is not None or listens(self.socket), "the sidecar")
        self.assertIsNone(server.poll(), self.log.read_text())
        self.addCleanup(self.end, server)
        return server

    def end(self, server):
        if server.returncode is None:
            server.terminate()
            self.assertEqual(server.wait(harness.TIMEOUT), 0, self.log.read_text())
        self.assertNotRegex(self.log.read_text(errors="replace"), "Sanitizer|runtime error")

    def jobs(self, server):
        return [int(pid) for pid in Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text().split()]

    def round_trip(self):
        """By its end the sidecar has heard all that was sent before."""
        connection = self.connect()
        connection.sendall(b"\n")
        self.assertIn("not JSON", self.reply(connection)["message"])

    def connect(self):
        connection = socket.socket(socket.AF_UNIX)
        self.addCleanup(connection.close)
        connection.settimeout(harness.TIMEOUT)
        connection.connect(str(self.socket))
        return connection

    def reply(self, connection):
        with connection.makefile("rb") as stream:
            return json.loads(stream.readline())

    def client_code(self, code, timeout=harness.TIMEOUT):
        return (f"require '{CLIENT}'; use Pipespy\\HeapSidecar as S; "
                f"S::configure('{self.socket}', {timeout}); {code}")

    def php_says(self, code, php=None, timeout=harness.TIMEOUT):
        result = self.succeed((php or harness.php()) + [f"-derror_log={self.php_log}", "-r",
                                                        self.client_code(code, timeout)])
        self.assertEqual(result.stderr, b"")
        return result.stdout.decode()

    def ask(self, request, before="", prefix=()):
        """The reply that a PHP process gets to that request."""
        code = (f"{before} $s = stream_socket_client('unix://{self.socket}'); "
                "fwrite($s, $argv[1] . \"\\n\"); echo fgets($s);")
        return json.loads(self.succeed([*prefix, *harness.php(), "-r", code, json.dumps(request)]).stdout)

    def die(self, way, php=None, patience=harness.TIMEOUT, limit="6M"):
        """What out_of_memory.php prints."""
        environment = {"SOCKET": str(self.socket), "PATIENCE": str(patience), "LIMIT": limit}
        result = harness.run((php or harness.php()) + [f"-derror_log={self.php_log}", DYING, way], env=environment,
                             stderr=subprocess.STDOUT)
        self.assertEqual(result.returncode, 255, result.stdout)
        return result.stdout.decode()

    def take_dump(self):
        """The report on the only dump, and its .meta.json. Both files are removed."""
        dump, = self.dumps.glob("*.dump")
        meta = dump.with_suffix(".meta.json")
        self.rmem = self.dir / "last.rmem"
        heaps.checked([harness.tool("heap-graph"), dump, "-o", self.rmem])
        described = json.loads(meta.read_text())
        dump.unlink()
        meta.unlink()
        return heaps.report(self.rmem), described

    def text_report(self):
        """On the last dump that was taken, as one line."""
        return " ".join(self.succeed([harness.tool("heap-report"), self.rmem]).stdout.decode().split())
