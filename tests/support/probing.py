"""Running php-probe on PHP that the test starts."""

import http.client
import json
import os
import re
import signal
import socket
import subprocess
from collections import Counter
from pathlib import Path

import harness

WITH_VARIABLE = {**os.environ, "USE_ZEND_DTRACE": "1"}


def by_function(report, key="calls"):
    return {row["function"]: row[key] for row in report["functions"]}


def lines(output):
    return [json.loads(line) for line in output.splitlines()]


def stacks(text):
    """Each sample's frames as "function:line", innermost first."""
    return [[f"{line.split()[1]}:{line.rpartition(':')[2]}" for line in sample.splitlines() if line[0] != "#"]
            for sample in text.decode().split("\n\n") if sample]


def allocations(text):
    """Each is its frames as stacks() gives them, its bytes, and all its comments."""
    comments = [dict(re.findall(r"(?m)^# (\w+) = (.*)", block)) for block in text.decode().split("\n\n") if block]
    return [(stack, int(said.get("bytes") or said["live_bytes"]), said)
            for stack, said in zip(stacks(text), comments, strict=True)]


def bytes_under(text, allocator="php"):
    """The bytes under each function, and under each function:line."""
    totals = Counter()
    for stack, size, said in allocations(text):
        if said.get("allocator", "php") == allocator:
            totals.update({name: size for frame in stack for name in (frame, frame.rpartition(":")[0])})
    return totals


def base_of(pid):
    program = os.readlink(f"/proc/{pid}/exe")
    maps = Path(f"/proc/{pid}/maps").read_text().splitlines()
    return next(int(line.partition("-")[0], 16) for line in maps if line.endswith(program))


def semaphore(pid, probe="function__entry"):
    """How many tracers the kernel has told that process of. readelf says where it keeps the count."""
    program = os.readlink(f"/proc/{pid}/exe")
    notes = harness.run([harness.need("readelf"), "-n", program]).stdout.decode()
    address = int(re.search(rf"Name: {probe}\n.*Semaphore: (\w+)", notes)[1], 16)
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return int.from_bytes(os.pread(memory.fileno(), 2, base_of(pid) + address), "little")


def has_moved_code(pid):
    """Whether opcache.huge_code_pages has found room to act, which depends on where PHP was loaded."""
    return bool(re.search(r"r-xp (0+ 00:00 0 +\n|.*huge_?(code_)?page)", Path(f"/proc/{pid}/maps").read_text()))


def changed_code(pid):
    """How many bytes of the program's code differ from its file, wherever that code now is."""
    program = os.readlink(f"/proc/{pid}/exe")
    headers = harness.run([harness.need("readelf"), "-lW", program]).stdout.decode()
    offset, address, size = (int(n, 16) for n in re.search(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E", headers).groups())
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory, open(program, "rb") as file:
        loaded, stored = os.pread(memory.fileno(), size, base_of(pid) + address), os.pread(file.fileno(), size, offset)
    return 0 if loaded == stored else sum(a != b for a, b in zip(loaded, stored, strict=True))


def children(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def http_get(port, uri):
    """The body, once the server listens."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=harness.TIMEOUT)

    def connect():
        try:
            connection.connect()
        except ConnectionRefusedError:
            return False
        return True
    harness.wait_for(connect, "the server")
    connection.request("GET", uri)
    body = connection.getresponse().read().decode()
    connection.close()
    return body


class TestCase(harness.TestCase):
    def setUp(self):
        super().setUp()
        self.tool = harness.tool("php-probe")
        if not Path(self.tool).exists():
            self.skipTest("php-probe was left out: it needs libbpf and clang")
        if os.geteuid() != 0:
            self.skipTest("php-probe needs root")

    def script(self, code, name="script.php"):
        path = self.dir / name
        path.write_text("<?php " + code)
        return path

    def probe(self, options, code, version="8.2", status=0):
        result = harness.run([self.tool, "-q", *options, "--", *harness.php(version), self.script(code)])
        self.assertEqual(result.returncode, status, result.stderr)
        return result

    def count(self, code, **options):
        report = json.loads(self.probe(["--count", "--json"], code, **options).stdout)
        self.assertEqual(report["lost_events"], 0)
        return report

    def start_php(self, code, command=None, env=WITH_VARIABLE):
        """The code prints a line when it is ready, and usually reads one next."""
        php = self.start([*(command or harness.php()), self.script(code)], env=env,
                         stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        php.stdout.readline()
        return php

    def step(self, php):
        php.stdin.write(b"\n")
        return php.stdout.readline()

    def attach(self, *options, **popen):
        probe = self.start([self.tool, *options], stdout=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0, **popen)
        self.assertIn(b"tracing", probe.stderr.readline())
        return probe

    def finish(self, probe, interrupt=False):
        if interrupt:
            probe.send_signal(signal.SIGINT)
        output, messages = probe.communicate(timeout=harness.TIMEOUT)
        self.assertEqual(probe.returncode, 0, messages)
        return output, messages.decode()
