"""Clients of heap-serve and heap-mcp that are not ours, and a heap whose answers are known."""

import http.client
import json
import os
import select
import socket
import subprocess
from urllib.parse import parse_qs, urlencode, urlsplit

import browser
import harness
import heaps

# The collector is off. Each declaration has a line to itself.
SHOP = r"""
class Order { public $id; public $note; public $lines; }
class Owner { public $pet; }
class Pet { public $owner; }
class Link { public $next; }
function remember($value) { static $kept; $kept = $value; }
function order($i) { $o = new Order; $o->id = $i; $o->note = "order number $i"; $o->lines = [$i, $i]; return $o; }
function pair() { $owner = new Owner; $owner->pet = new Pet; $owner->pet->owner = $owner; return $owner; }
function chain($count) { for ($head = null; $count--; $head = $link) { $link = new Link; $link->next = $head; }
    return $head; }
for ($i = 0; $i < 300; $i++) $subject[] = order($i);
for ($i = 0; $i < 300; $i += 3) $other[] = $subject[$i];
$household = pair();
for ($i = 0; $i < 5; $i++) pair();
$chain = chain(500);
$report = str_repeat('quarterly ', 200000);
remember(str_repeat('kept', 1000));
$odd = ["</script>\0\x1b[2J\xff" . $i => "line\nbreak\u{2028}é\xfe" . $i];
for ($i = 0; $i < 1200; $i++) $wide[str_repeat("\1", 200) . $i] = [$i];
"""

PEER_QUERIES = """roots children parents node_detail sandwich path_to_root class_ranking type_ranking top_retained
    nodes_by_class nodes_by_type find_by_address find_function_def find_class_def subtree_stats search scc_for_node
    scc_ranking hello""".split()


def read_line(stream, what):
    line = stream.readline() if select.select([stream], [], [], harness.TIMEOUT)[0] else b""
    if not line:
        raise AssertionError(f"no answer from {what}")
    return line


class Server:
    """A heap-serve that has printed its URL, as Python's http.client sees it."""

    def __init__(self, process):
        self.process = process
        self.url = read_line(process.stdout, "heap-serve").decode().strip()
        parts = urlsplit(self.url)
        self.address = parts.hostname, parts.port
        self.host = parts.netloc
        self.token = parse_qs(parts.query)["token"][0]

    def connect(self):
        return http.client.HTTPConnection(*self.address, timeout=harness.TIMEOUT)

    def fetch(self, path, body=None, headers=None, method=None, has_token=True):
        """The response, with its bytes in .body. A body that is a dict is sent as JSON."""
        connection = self.connect()
        token = {"Authorization": f"Bearer {self.token}"} if has_token else {}
        try:
            connection.request(method or ("GET" if body is None else "POST"), path,
                               json.dumps(body) if isinstance(body, dict) else body, {**token, **(headers or {})})
            response = connection.getresponse()
            response.body = response.read()
            return response
        finally:
            connection.close()

    def ask(self, path, body=None):
        response = self.fetch(path, body)
        assert response.status == 200, response.body
        return json.loads(response.body)

    def reply(self, query, /, **arguments):
        return self.ask(f"/api/query/{query}?{urlencode(arguments)}")

    def data(self, query, /, **arguments):
        return self.reply(query, **arguments)["data"]

    def node(self, path, pattern=None):
        """The id of the node that has that path, whose last step is the pattern."""
        rows = self.data("search", pattern=pattern or path, limit=1000)
        return next(row["node_id"] for row in rows if row["path"] == path)

    def focus(self):
        return self.ask("/api/focus")["data"]

    def head(self, line, *headers):
        """A request's head as bytes, all but the empty line that ends it."""
        lines = [f"{line} HTTP/1.1", f"Host: {self.host}", f"Authorization: Bearer {self.token}", *headers]
        return "".join(f"{text}\r\n" for text in lines).encode()

    def stop(self):
        """Its status. A sanitizer reports leaks only at a proper end."""
        self.process.terminate()
        return self.process.wait(harness.TIMEOUT)


class Listener:
    """An open stream of server-sent events."""

    def __init__(self, server, query="", receive_buffer=None):
        self.connection = server.connect()
        if receive_buffer:
            self.connection.sock = socket.socket()
            self.connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
            self.connection.sock.settimeout(harness.TIMEOUT)
            self.connection.sock.connect(server.address)
        self.connection.request("GET", f"/api/events?token={server.token}{query}")
        self.response = self.connection.getresponse()
        assert self.response.getheader("Content-Type") == "text/event-stream", self.response.read()

    def next(self):
        """(name, data), or None at the end of the stream."""
        fields = {}
        while line := self.response.readline().decode():
            name, _, value = line.rstrip("\n").partition(": ")
            fields[name] = value
            if line == "\n" and "event" in fields:
                return fields["event"], json.loads(fields["data"])
        return None

    def close(self):
        self.response.close()
        self.connection.close()


class Mcp:
    """A heap-mcp, as the official SDK's client sees it."""

    def __init__(self, test, *arguments, env=None):
        browser.npm_package("@modelcontextprotocol/sdk")
        self.driver = test.start(
            [harness.need("node"), harness.SUPPORT / "mcp.js", harness.TIMEOUT * 1000, harness.tool("heap-mcp"),
             *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            env={**os.environ, "PIPESPY_BUS": "", "NODE_PATH": str(browser.NODE_MODULES), **(env or {})})

    def send(self, method, params=None):
        """Calls a method of the SDK's Client. Gives {"value"}, or {"error", "code"} if it throws."""
        request = {"method": method} if params is None else {"method": method, "params": params}
        self.driver.stdin.write(json.dumps(request).encode() + b"\n")
        self.driver.stdin.flush()
        return json.loads(read_line(self.driver.stdout, "the MCP client"))

    def tools(self):
        return {tool["name"]: tool for tool in self.send("listTools")["value"]["tools"]}

    def text(self, tool, arguments, is_error=False):
        result = self.send("callTool", {"name": f"rmem_{tool}", "arguments": arguments})
        assert result.get("value", {}).get("isError") == is_error, result
        (content,) = result["value"]["content"]
        return content["text"]

    def reply(self, tool, /, **arguments):
        return json.loads(self.text(tool, arguments))

    def data(self, tool, /, **arguments):
        return self.reply(tool, **arguments)["data"]

    def failure(self, tool, /, **arguments):
        return self.text(tool, arguments, is_error=True)


class TestCase(heaps.TestCase):
    def setUp(self):
        super().setUp()
        self.heap = self.script(SHOP)

    def serve(self, *options, rmem=None, **settings):
        """A server that must end well when the test does."""
        command = [harness.tool("heap-serve"), *options, rmem or self.heap.rmem]
        server = Server(self.start(command, stdout=subprocess.PIPE, **settings))
        self.addCleanup(lambda: self.assertEqual(server.stop(), 0))
        return server

    def listen(self, server, *arguments, **settings):
        listener = Listener(server, *arguments, **settings)
        self.addCleanup(listener.close)
        return listener
