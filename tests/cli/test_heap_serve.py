"""heap-serve's guards, its ways of starting and ending, and its bus, as an outside client sees them."""

import json
import signal
import socket
import subprocess
from pathlib import Path

import harness
import serving

ROUTES = ["/", "/api/query", "/api/query/hello", "/api/focus", "/api/events", "/api/tree?key=0", "/nothing"]


def listening_addresses(port):
    """As the kernel lists them."""
    rows = [line.split() for name in ("tcp", "tcp6") if Path(f"/proc/net/{name}").exists()
            for line in Path(f"/proc/net/{name}").read_text().splitlines()[1:]]
    return [row[1].split(":")[0] for row in rows if row[3] == "0A" and row[1].endswith(f":{port:04X}")]


class ServeGuards(serving.TestCase):
    def assert_status(self, response, status, phrase):
        self.assertEqual(response.status, status, response.body)
        self.assertIn(phrase, json.loads(response.body)["error"])

    def stall(self, server, start):
        connection = socket.create_connection(server.address, harness.TIMEOUT)
        self.addCleanup(connection.close)
        connection.sendall(start)
        return connection

    def test_it_listens_on_loopback_with_a_new_token(self):
        first, second = self.serve(), self.serve()
        self.assertRegex(first.url, r"^http://127\.0\.0\.1:\d+/\?token=[0-9a-f]{32}$")
        self.assertEqual(listening_addresses(first.address[1]), ["0100007F"])
        self.assert_status(first.fetch(f"/?token={second.token}", has_token=False), 401, "token")

    def test_every_route_needs_the_token(self):
        server = self.serve()
        near = [server.token[:-1], server.token + "0", server.token[:-1] + "x", f"{server.token}%00", ""]
        for route in ROUTES:
            self.assert_status(server.fetch(route, has_token=False), 401, "token is missing or wrong")
        for token in near:
            self.assert_status(server.fetch(f"/?token={token}", has_token=False), 401, "token")
            self.assert_status(server.fetch("/", headers={"Authorization": f"Bearer {token}"}), 401, "token")
        for route, body in ("navigate", {"node_id": 1}), ("query", {"action": "server.shutdown"}):
            self.assert_status(server.fetch(f"/api/{route}", body, has_token=False), 401, "token")
        self.assertIsNone(server.focus()["node_id"])

        page = server.fetch(f"/?token={server.token}", has_token=False)
        self.assertEqual([page.status, *map(page.getheader, ("Content-Type", "Cache-Control", "Referrer-Policy",
                                                             "Content-Security-Policy", "X-Content-Type-Options"))],
                         [200, "text/html; charset=utf-8", "no-store", "same-origin", "frame-ancestors 'none'",
                          "nosniff"])

    def test_a_foreign_host_or_origin_is_refused_even_with_the_token(self):
        server = self.serve("--allow-host=heap.test")
        port = server.address[1]
        for host in ("other.test", f"other.test:{port}", "localhost.other.test", "127.0.0.1.other.test",
                     "sub.heap.test", "192.0.2.1", "0.0.0.0", "[::2]", "localhost@other.test", ""):
            self.assert_status(server.fetch("/", headers={"Host": host}), 403, "--allow-host")
        for host in f"localhost:{port}", "LOCALHOST:1", "127.0.0.1", "[::1]:8080", "Heap.test:443":
            for scheme in "http", "https":
                response = server.fetch("/api/focus", headers={"Host": host, "Origin": f"{scheme}://{host}"})
                self.assertEqual(response.status, 200, host)
        for origin in ("http://other.test", "null", "", "http://127.0.0.1", f"http://127.0.0.1:{port + 1}",
                       f"http://{server.host}.other.test", f"ftp://{server.host}"):
            self.assert_status(server.fetch("/api/navigate", {"node_id": 1}, {"Origin": origin}), 403, "Origin")
        for route in ROUTES:
            response = server.fetch(route, headers={"Origin": "http://other.test"})
            self.assertEqual((response.status, response.getheader("Access-Control-Allow-Origin")), (403, None))
        for head in server.head("GET /", "Host: other.test"), f"GET /?token={server.token} HTTP/1.0\r\n".encode():
            self.assertRegex(self.stall(server, head + b"\r\n").recv(100), rb"^HTTP/1.\d 40[03] ")
        self.assertIsNone(server.focus()["node_id"])

    def test_an_oversized_request_is_refused(self):
        server = self.serve()
        announced = self.stall(server, server.head("POST /api/query", f"Content-Length: {10 ** 12}") + b"\r\n")
        self.assertRegex(announced.recv(100), b"^HTTP/1.1 413 ")
        self.assert_status(server.fetch("/api/query", iter([b" " * 50000] * 20)), 413, "65536 bytes")
        fitting = b'{"action": "server.ping"}'.rjust(65536)
        for body in fitting, iter([fitting[:9], fitting[9:]]):
            self.assertEqual(server.ask("/api/query", body)["data"], "pong")
        long_head = self.stall(server, server.head("GET /", "Cookie: " + "x" * 70000))
        self.assertRegex(long_head.recv(100), b"^HTTP/1.1 431 ")

    def test_stalled_requests_hold_up_no_one(self):
        server = self.serve()
        listener = self.listen(server)
        browser = server.connect()
        self.addCleanup(browser.close)

        def ask_again():
            browser.request("GET", f"/api/focus?token={server.token}")
            return json.load(browser.getresponse())["ok"]

        self.assertTrue(ask_again())
        unfinished = self.stall(server, server.head("POST /api/navigate", "Content-Length: 14") + b'\r\n{"node')
        self.stall(server, (server.head("GET /") + b"\r\n") * 50)  # and reads none of it
        self.assertTrue(ask_again())
        # More than the server keeps, and more than its library would take.
        stalled = [self.stall(server, b"GET / HTTP/1.1\r\nHo"[:i % 20]) for i in range(600)]
        self.assertEqual(server.focus()["listeners"], 1)
        self.assertEqual(stalled[0].recv(1), b"")
        # No timeout made that room: this request is older, and can still be finished.
        unfinished.sendall(b'_id": 7}')
        self.assertRegex(unfinished.recv(100), b"^HTTP/1.1 200 ")
        self.assertEqual(listener.next()[1]["node_id"], 7)
        self.assertTrue(ask_again())

    def test_a_wrong_method_or_route_is_named(self):
        server = self.serve()
        for method, route, allowed in ("GET", "/api/navigate", "POST"), ("POST", "/", "GET"), \
                                      ("PUT", "/api/query", "GET, POST"), ("DELETE", "/api/focus", "GET"):
            response = server.fetch(route, method=method)
            self.assertEqual((response.status, response.getheader("Allow")), (405, allowed))
        for route in "/nothing", "/api/nothing", "/api/", f"/..{self.heap.rmem}":
            self.assert_status(server.fetch(route), 404, "there is no")
        self.assert_status(server.fetch("/api/tree"), 400, "node_id")


class ServeLife(serving.TestCase):
    def test_it_ends_well_and_frees_its_port(self):
        port = 0
        for ending in signal.SIGTERM, signal.SIGHUP, {"action": "server.shutdown"}:
            server = self.serve(f"--port={port}", preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL))
            self.assertIn(port, (0, server.address[1]))
            port = server.address[1]
            listener = self.listen(server)
            if isinstance(ending, dict):
                self.assertTrue(server.ask("/api/query", ending)["ok"])
            else:
                server.process.send_signal(ending)
            self.assertIsNone(listener.next())
            self.assertEqual(server.process.wait(harness.TIMEOUT), 0)

    def test_it_reads_a_pipe_and_takes_another_address(self):
        graph = self.start([harness.tool("heap-graph"), self.heap.rdump], stdout=subprocess.PIPE)
        server = self.serve("--host=127.0.0.2", rmem="-", stdin=graph.stdout)
        self.assertEqual(listening_addresses(server.address[1]), ["0200007F"])
        self.assertEqual(server.data("hello")["fingerprint"], self.serve().data("hello")["fingerprint"])

    def test_bad_usage_and_bad_input(self):
        port = self.serve().address[1]
        rmem = self.heap.rmem
        for arguments, status, phrase in [
            ([f"--port={port}", rmem], 1, "already in use"),
            (["--port=65536", rmem], 2, "0 to 65535"),
            (["--host=heap.test", rmem], 2, "IP address"),
            (["--host=127.0.0.1:80", rmem], 2, "no port"),
            (["--allow-host=a/b", rmem], 2, "name or address"),
            ([rmem, rmem], 2, "one graph"),
            ([self.heap.rdump], 1, "heap-graph"),
            ([self.dir / "absent"], 1, "cannot open"),
        ]:
            result = harness.run([harness.tool("heap-serve"), *arguments])
            self.assert_refused(result, status, phrase)
            self.assertEqual(result.stdout, b"")
        with open("/dev/full", "wb") as full:
            self.assert_refused(harness.run([harness.tool("heap-serve"), rmem], stdout=full), 1, "cannot write")


class ServeBus(serving.TestCase):
    def test_every_listener_gets_every_event_and_a_late_one_the_present(self):
        server = self.serve()
        early = [self.listen(server), self.listen(server, "&terminal=1")]
        note = server.node("$subject[7]->note", "number 7")
        path = [row["node_id"] for row in server.data("path_to_root", node_id=note)][-2::-1]
        focus = "focus_node", {"node_id": note, "path_node_ids": path, "label": "'order number 7'", "source": "a\n\nb"}
        marks = "highlight_set", {"node_ids": [3, 1], "source": ""}
        back = "show_view", {"view": "back", "source": ""}
        server.ask("/api/navigate", {"node_id": note, "source": "a\n\nb"})
        server.ask("/api/select", {"node_id": 5})
        for _ in range(2):
            server.ask("/api/show_view", {"view": "back"})
        for route, body in [("navigate", {"node_id": 10 ** 9}), ("navigate", {}), ("show_view", {"view": "x"}),
                            ("highlight_set", {"node_ids": [1] * 1001}), ("highlight_set", {"node_ids": [-1]}),
                            ("navigate", {"node_id": 1, "source": "x" * 65})]:
            self.assertEqual(server.fetch(f"/api/{route}", body).status, 400, body)
        state = server.ask("/api/highlight_set", {"node_ids": [3, 1]})["data"]
        self.assertEqual(state, {"node_id": note, "source": "a\n\nb", "selected_node_id": 5, "node_ids": [3, 1],
                                 "listeners": 2, "terminals": 1})
        for listener in early:
            self.assertEqual([listener.next() for _ in range(4)], [focus, back, back, marks])
        late = self.listen(server)
        self.assertEqual([late.next(), late.next()], [focus, marks])
        self.assertEqual(self.listen(server, "&stay=1").next(), marks)

        early[1].close()
        harness.wait_for(lambda: server.focus()["listeners"] == 3, "the listener to be missed")
        self.assertEqual((server.focus()["terminals"], server.focus()["selected_node_id"]), (0, None))

    def test_a_listener_that_does_not_read_skips_to_the_present(self):
        server = self.serve()
        asleep, awake = self.listen(server, receive_buffer=4096), self.listen(server)
        server.ask("/api/navigate", {"node_id": 7})
        awake.next()
        # Enough to fill the kernel's buffer as well as the server's.
        rounds = (int(Path("/proc/sys/net/ipv4/tcp_wmem").read_text().split()[2]) + 10 ** 6) // 5000
        for i in range(rounds):
            server.ask("/api/highlight_set", {"node_ids": [1000] * 1000, "source": str(i)})
            self.assertEqual(awake.next()[1]["source"], str(i))
        seen = []
        while not seen or seen[-1] != ("highlight_set", str(rounds - 1)):
            name, data = asleep.next()
            seen.append((name, data["source"]))
        self.assertLess(len(seen), rounds)
        self.assertIn(("focus_node", ""), seen[1:])

    def test_listeners_are_limited_until_one_leaves(self):
        server = self.serve()
        listeners = [self.listen(server) for _ in range(64)]
        self.assertEqual(server.fetch("/api/events").status, 503)
        listeners[0].close()
        harness.wait_for(lambda: server.focus()["listeners"] == 63, "the listener to be missed")
        server.ask("/api/navigate", {"node_id": 7})
        self.assertEqual(self.listen(server).next()[1]["node_id"], 7)
