"""heap-mcp under the official SDK's clients, and under lines that no such client would send."""

import json
import os
import signal
import socket
import threading

import browser
import harness
import serving

PEER_FOCUS_TOOLS = """navigate navigate_roots navigate_back navigate_class_ranking navigate_type_ranking
    navigate_top_retained get_focus get_selection broadcast_focus highlight_set""".split()
META = "io.modelcontextprotocol/"
VERSIONS = ["2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"]


def request(id, method, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def stateless(id, method, meta=(), **params):
    """A request of 2026-07-28. A None in `meta` leaves that key out."""
    meta = {"protocolVersion": "2026-07-28", "clientCapabilities": {}, **dict(meta)}
    return request(id, method, _meta={META + key: value for key, value in meta.items() if value is not None}, **params)


class Mcp(serving.TestCase):
    def run_mcp(self, *arguments, lines=()):
        text = b"\n".join(line if isinstance(line, bytes) else json.dumps(line).encode() for line in lines)
        return harness.run([harness.tool("heap-mcp"), *arguments], text, env={**os.environ, "PIPESPY_BUS": ""})

    def exchange(self, lines, *options):
        result = self.run_mcp(*options, self.heap.rmem, lines=lines)
        self.assertEqual(result.returncode, 0, result.stderr)
        return [json.loads(line) for line in result.stdout.splitlines()]

    def test_every_query_is_a_tool_that_answers_as_over_http(self):
        server, mcp = self.serve(), serving.Mcp(self, self.heap.rmem)
        self.assertEqual(mcp.send("getServerVersion")["value"]["name"], "heap-mcp")
        self.assertEqual(mcp.send("ping"), {"value": {}})
        tools = mcp.tools()
        self.assertLessEqual({f"rmem_{name}" for name in serving.PEER_QUERIES + ["findings"]}, set(tools))
        mentioned = {word.strip(",.") for word in mcp.send("getInstructions")["value"].split() if "rmem_" in word}
        self.assertTrue(mentioned and mentioned <= set(tools), mentioned)

        owner = server.data("node_detail", node_id=server.node("$household"))
        values = {"node_id": owner["node_id"], "address": owner["address"], "class": "Order", "type": "array",
                  "name": "order", "pattern": "number"}
        for name, tool in tools.items():
            schema = tool["inputSchema"]
            arguments = {key: values[key] for key in schema["required"]}
            arguments.update({"limit": 7} if "limit" in schema["properties"] else {})
            self.assertTrue(tool["annotations"]["readOnlyHint"], name)
            self.assertEqual(mcp.reply(name[5:], **arguments), server.reply(name[5:], **arguments))

        self.assertIn("did you mean Order?", mcp.failure("why", **{"class": "Ordr"}))
        self.assertIn("node_id is missing", mcp.failure("sandwich"))
        for name, phrase in ("rmem_nothing", "no tool"), ("roots", "no tool"), ("rmem_navigate", "--bus URL"):
            refusal = mcp.send("callTool", {"name": name})
            self.assertEqual(refusal["code"], -32602)
            self.assertIn(phrase, refusal["error"])

    def test_replies_are_bounded_and_nothing_is_lost(self):
        mcp = serving.Mcp(self, "--max-reply=8K", self.heap.rmem)
        first = mcp.reply("nodes_by_class", **{"class": "Order"})
        self.assertEqual((len(first["data"]), first["next_offset"]), (20, 20))
        paths, offset = [], 0
        while offset is not None:
            text = mcp.text("nodes_by_class", {"class": "Order", "limit": 10 ** 6, "offset": offset})
            self.assertLessEqual(len(text.encode()), 8192)
            paths += [row["path"] for row in json.loads(text)["data"]]
            offset = json.loads(text).get("next_offset")
        self.assertCountEqual(paths, [f"$subject[{i}]" for i in range(300)])
        text = mcp.text("sandwich", {"node_id": mcp.data("search", pattern="$wide")[0]["node_id"], "limit": 1000})
        self.assertTrue(6000 < len(text.encode()) <= 8192, len(text))
        self.assertEqual(json.loads(text)["truncated"], {"parents": False, "children": True})

    def test_the_focus_tools_reach_the_bus_and_outlive_it(self):
        server = self.serve()
        page = self.listen(server)
        mcp = serving.Mcp(self, self.heap.rmem, env={"PIPESPY_BUS": server.url})
        self.assertLessEqual({f"rmem_{name}" for name in PEER_FOCUS_TOOLS}, set(mcp.tools()))
        self.assertIsNone(mcp.data("get_focus")["node_id"])
        for tool, path in ("navigate", "$report"), ("broadcast_focus", "$chain"):
            moved = mcp.data(tool, node_id=server.node(path))
            self.assertEqual((moved["path"], moved["browsers"], moved["terminals"]), (path, 1, 0))
            self.assertEqual(page.next()[1]["node_id"], server.node(path))
        for ids in [], list(range(1000)):
            self.assertEqual(mcp.data("highlight_set", node_ids=ids)["highlight_count"], len(ids))
            self.assertEqual(page.next()[1]["node_ids"], ids)
        server.ask("/api/navigate", {"node_id": server.node("$other"), "source": "script"})
        focus = mcp.data("get_focus")
        self.assertEqual((focus["path"], focus["source"], focus["node_ids"]), ("$other", "script", list(range(100))))

        self.assertIn("no heap-explore", mcp.failure("navigate_roots"))
        terminal = self.listen(server, "&terminal=1")
        terminal.next(), terminal.next()
        for view in "roots", "back", "class_ranking", "type_ranking", "top_retained":
            self.assertEqual(mcp.data(f"navigate_{view}")["terminals"], 1)
            self.assertEqual(terminal.next()[1]["view"], view)

        server.process.send_signal(signal.SIGSTOP)
        try:
            self.assertIn("does not answer in time", mcp.failure("get_focus"))
        finally:
            server.process.send_signal(signal.SIGCONT)
        self.assertEqual(mcp.data("get_focus")["path"], "$other")
        server.stop()
        self.assertIn("still running", mcp.failure("navigate", node_id=1))
        self.assertEqual(mcp.data("hello")["meta"]["pid"], self.heap.pid)

    def test_a_bus_that_cannot_be_joined_leaves_the_queries(self):
        server = self.serve(rmem=self.scenario("objects", 10).rmem)
        calls = [request(1, "tools/call", name="rmem_get_focus"), request(2, "tools/call", name="rmem_roots")]
        for url, phrase in (server.url, "another heap"), (server.url + "0", "token is missing or wrong"):
            result = self.run_mcp(f"--bus={url}", self.heap.rmem, lines=calls)
            self.assert_refused(result, 0, phrase, "queries work")
            focus, roots = (json.loads(line)["result"] for line in result.stdout.splitlines())
            self.assertEqual((focus["isError"], roots["isError"]), (True, False))
            self.assertIn(phrase, focus["content"][0]["text"])
            self.assertNotIn(server.token.encode(), result.stdout + result.stderr)

    def test_a_port_with_something_else_on_it_is_named(self):
        def answer(listener, reply):
            with listener.accept()[0] as connection:
                connection.recv(4096)
                connection.sendall(reply)

        for reply, phrase in [(b"", "still running"), (b"220 ready\r\n\r\n", "does not speak HTTP"),
                              (b"HTTP/1.0 404 No\r\n\r\n<html>", "status 404"),
                              (b"HTTP/1.0 200 OK\r\n\r\n[1]", "not answer as heap-serve")]:
            with socket.create_server(("127.0.0.1", 0)) as listener:
                threading.Thread(target=answer, args=(listener, reply), daemon=True).start()
                url = f"http://localhost:{listener.getsockname()[1]}/?token=1"
                self.assert_refused(self.run_mcp(f"--bus={url}", self.heap.rmem), 0, phrase)

    def test_versions_are_negotiated(self):
        asked = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "1999-01-01", "2026-07-28"]
        replies = self.exchange([request(1, "initialize", protocolVersion=version) for version in asked])
        self.assertEqual([reply["result"]["protocolVersion"] for reply in replies], asked[:4] + ["2025-11-25"] * 2)

    def test_the_client_of_sdk_2_gets_the_same_answers_in_either_version(self):
        browser.npm_package("@modelcontextprotocol/client")
        older = serving.Mcp(self, self.heap.rmem)
        for mode, version in ("legacy", "2025-11-25"), ("auto", "2026-07-28"), ({"pin": "2026-07-28"}, "2026-07-28"):
            mcp = serving.Mcp(self, self.heap.rmem, env={"MCP_NEGOTIATION": json.dumps(mode)})
            self.assertEqual(mcp.send("getNegotiatedProtocolVersion"), {"value": version})
            for method in "getServerVersion", "getInstructions", "getServerCapabilities":
                self.assertEqual(mcp.send(method), older.send(method))
            self.assertEqual(mcp.tools(), older.tools())
            self.assertEqual(mcp.reply("class_ranking"), older.reply("class_ranking"))
            self.assertIn("did you mean Order?", mcp.failure("why", **{"class": "Ordr"}))
            self.assertEqual(mcp.send("callTool", {"name": "rmem_nothing"})["code"], -32602)
        self.assertEqual(mcp.send("listen", {"toolsListChanged": True})["value"]["honoredFilter"], {})
        self.assertEqual(mcp.data("hello")["meta"]["pid"], self.heap.pid)

    def test_each_request_is_answered_in_the_version_that_it_names(self):
        hello, found, tools, called, listening, older, named_older = self.exchange([
            request(0, "initialize", protocolVersion="2025-06-18"), stateless(1, "server/discover"),
            stateless(2, "tools/list", {"logLevel": "debug"}), stateless(3, "tools/call", name="rmem_hello"),
            stateless("é", "subscriptions/listen", notifications={"toolsListChanged": True}),
            {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "é"}},
            request(4, "tools/list", _meta={"progressToken": 1}),
            stateless(5, "tools/list", {"protocolVersion": "2025-11-25"})])
        common = {"resultType": "complete", "_meta": {META + "serverInfo": hello["result"]["serverInfo"]}}
        uncached = {**common, "ttlMs": 0, "cacheScope": "private"}
        self.assertEqual(found["result"], {**uncached, "supportedVersions": VERSIONS, "capabilities": {"tools": {}},
                                           "instructions": hello["result"]["instructions"]})
        self.assertEqual(tools["result"], {**uncached, **older["result"]})
        self.assertEqual((list(older["result"]), older["result"]), (["tools"], named_older["result"]))
        self.assertEqual({**called["result"], "content": 0}, {**common, "isError": False, "content": 0})
        self.assertEqual(listening, {"jsonrpc": "2.0", "method": "notifications/subscriptions/acknowledged",
                                     "params": {"notifications": {}, "_meta": {META + "subscriptionId": "é"}}})

    def test_a_request_that_breaks_the_rules_of_2026_07_28_is_refused(self):
        cases = [
            (stateless(1, "server/discover", {"protocolVersion": "2099-01-01", "clientCapabilities": None}), -32022),
            (stateless(1, "tools/list", {"protocolVersion": None}), -32602),
            (stateless(1, "tools/list", {"protocolVersion": 2026}), -32602),
            (stateless(1, "tools/list", {"clientCapabilities": None}), -32602),
            (stateless(1, "tools/list", {"logLevel": "loud"}), -32602),
            (stateless(1, "tools/list", cursor=""), -32602),
            (stateless(1, "subscriptions/listen"), -32602), (request(1, "server/discover"), -32602),
            (stateless(1, "ping"), -32601), (stateless(1, "resources/list"), -32601)]
        *replies, (in_batch,), unreadable = self.exchange([*(line for line, _ in cases),
                                                           [stateless(1, "tools/list")], b"{"])
        self.assertEqual([(reply["id"], reply["error"]["code"]) for reply in replies], [(1, code) for _, code in cases])
        self.assertEqual(replies[0]["error"]["data"], {"supported": VERSIONS, "requested": "2099-01-01"})
        self.assertEqual(in_batch["error"]["code"], -32600)
        self.assertEqual(("id" in unreadable, unreadable["error"]["code"]), (False, -32700))

    def test_a_bad_message_is_answered_and_the_next_is_served(self):
        notice = {"jsonrpc": "2.0", "method": "notifications/cancelled"}
        *errors, batch, wrong_arguments, last = self.exchange([
            b"{", b"\xff", b"", b" \r", b"[]", b"7", b'"' + b"x" * 3000000 + b'"', notice, [notice],
            {"jsonrpc": "2.0", "id": 9, "result": {}}, {"id": 1, "method": "ping"}, request(None, "ping"),
            request("é\n", "resources/list"), request(2, "tools/call"), [request(0, "ping")] * 101,
            [request(3, "ping"), notice, request(4, "ping")],
            request(5, "tools/call", name="rmem_roots", arguments=[1]), request(-6, "ping")])
        self.assertEqual([(reply["id"], reply["error"]["code"]) for reply in errors],
                         [(None, -32700)] * 2 + [(None, -32600)] * 3 +
                         [(1, -32600), (None, -32600), ("é\n", -32601), (2, -32602), (None, -32600)])
        self.assertEqual([(reply["id"], reply["result"]) for reply in batch], [(3, {}), (4, {})])
        self.assertTrue(wrong_arguments["result"]["isError"])
        self.assertEqual(last, {"jsonrpc": "2.0", "id": -6, "result": {}})

    def test_bad_usage_and_bad_input(self):
        rmem = self.heap.rmem
        for arguments, status, phrase in [
            ([], 2, "name one .rmem"), (["-"], 2, "standard input carries"), (["--max-reply=1K", rmem], 2, "8K to 1M"),
            (["--bus=http://127.0.0.1/", rmem], 2, "no token"), (["--bus=8080", rmem], 2, "not like http://"),
            ([self.heap.rdump], 1, "heap-graph"), ([self.dir / "absent"], 1, "cannot open"),
        ]:
            self.assert_refused(self.run_mcp(*arguments), status, phrase)
