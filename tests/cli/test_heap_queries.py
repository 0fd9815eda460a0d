"""The queries of heap-serve and heap-mcp, against what the PHP script is known to have built."""

import json

import harness
import serving


def line_of(declaration):
    return serving.SHOP[:serving.SHOP.index(declaration)].count("\n") + 1


def column(rows, *keys):
    return [row[keys[0]] if len(keys) == 1 else tuple(row[key] for key in keys) for row in rows]


class HeapQueries(serving.TestCase):
    def setUp(self):
        super().setUp()
        self.server = self.serve()
        self.data, self.reply, self.node = self.server.data, self.server.reply, self.server.node

    def test_the_sizes_are_phps_own(self):
        hello = self.data("hello")
        self.assertEqual((hello["protocol_version"], hello["meta"]["pid"], hello["meta"]["memory_get_usage"]),
                         (1, self.heap.pid, self.heap.usage))
        explained = self.heap.usage - hello["accounting"]["unexplained_bytes"]
        types = self.data("type_ranking")
        self.assertEqual((sum(column(types, "shallow_bytes")), sum(column(types, "count"))),
                         (explained, hello["node_count"]))
        roots = self.reply("roots")
        self.assertEqual(roots["data"][0]["label"], "global variables")
        self.assertEqual(sum(column(roots["data"], "retained_bytes")) + roots["shared_bytes"], explained)

        subject = self.node("$subject")
        detail = self.data("node_detail", node_id=subject)
        stats = self.data("subtree_stats", node_id=subject)
        parts = self.data("dominated", node_id=subject, limit=1000)
        freed = self.heap.drop_subject()["freed"]
        self.assertEqual([detail["retained_bytes"], stats["total_retained"], stats["counted_bytes"],
                          detail["shallow_bytes"] + sum(column(parts, "retained_bytes"))], [freed] * 4)
        self.assertEqual(column(stats["class_breakdown"], "class", "count"), [("Order", 200)])
        self.assertEqual({row["type"]: row["count"] for row in stats["type_breakdown"]},
                         {"object": 200, "array": 201, "string": 200})
        for limits, count in ({"max_depth": 1}, 201), ({"max_depth": 0}, 1), ({"max_nodes": 10}, 10):
            part = self.data("subtree_stats", node_id=subject, **limits)
            self.assertEqual((part["node_count"], part["truncated"]), (count, True))

    def test_the_whole_heap(self):
        self.assertEqual({row["class"]: (row["count"], row["line"]) for row in self.data("class_ranking")},
                         {name: (count, line_of(f"class {name} "))
                          for name, count in (("Order", 300), ("Link", 500), ("Owner", 6), ("Pet", 6))})
        self.assertEqual(column(self.data("why", **{"class": "\\order"}), "path", "count", "kind"),
                         [("$subject[*]", 300, "shortest"), ("$other[*]", 100, "also")])
        self.assertEqual(column(self.data("call_stack"), "function"), ["fgets", "<main>"])
        report = self.node("$report")
        for query, arguments in ("retainers", {}), ("top_retained", {}), ("nodes_by_type", {"type": "string"}):
            self.assertEqual(column(self.data(query, limit=1, **arguments), "path", "node_id"), [("$report", report)])
        findings = self.data("findings")
        self.assertIn(report, [finding.pop("node_id") for finding in findings if "$report" in finding["summary"]])
        self.assertEqual([{key: value for key, value in finding.items() if key != "node_id"} for finding in findings],
                         self.heap.report()["findings"])

    def test_a_node_and_its_neighbours(self):
        subject, other = self.node("$subject"), self.node("$other")
        children = self.data("children", node_id=subject, sort="link_name", limit=300)
        self.assertEqual(column(children, "link_name", "label", "is_retained"),
                         [(f"[{i}]", "Order", i % 3 != 0) for i in range(300)])
        self.assertEqual([self.reply("children", node_id=other, all_edges=flag)["total_count"]
                          for flag in ("true", "false")], [100, 0])

        shared = children[6]["node_id"]
        reply = self.reply("sandwich", node_id=shared)
        self.assertEqual(sorted(column(reply["data"]["parents"], "path", "node_id")),
                         [("$other[2]", other), ("$subject[6]", subject)])
        self.assertEqual(reply["data"]["parents"], self.data("parents", node_id=shared))
        self.assertEqual(column(reply["data"]["children"], "link_name", "label"),
                         [("->lines", "array(2)"), ("->note", "'order number 6'")])
        self.assertEqual(reply["truncated"], {"parents": False, "children": False})
        self.assertEqual(self.reply("sandwich", node_id=subject)["truncated"], {"parents": False, "children": True})
        detail = reply["data"]["detail"]
        self.assertEqual((detail["class"], detail["parent_count"], detail["scc_id"], detail["declared"]["line"]),
                         ("Order", 2, None, line_of("class Order")))

        (note,) = self.data("search", pattern="NUMBER 299")
        reply = self.reply("path_to_root", node_id=note["node_id"])
        self.assertEqual((reply["path"], column(reply["data"], "link_name"), reply["data"][-1]["node_id"]),
                         ("$subject[299]->note", ["->note", "[299]", "$subject", "", ""], 0))

    def test_an_address_is_that_in_the_process(self):
        detail = self.data("node_detail", node_id=self.node("$report"))
        self.assertEqual((detail["length"], detail["preview"]), (2000000, "quarterly " * 4))
        address = int(detail["address"], 16)
        with open(f"/proc/{self.heap.pid}/mem", "rb") as memory:
            memory.seek(address + 16)
            self.assertEqual(memory.read(17), (2000000).to_bytes(8, "little") + b"quarterly")
        for text in detail["address"], address:
            self.assertEqual(self.data("find_by_address", address=text), detail)

    def test_definitions(self):
        self.assertEqual(self.data("find_class_def", name="pet")["declared"]["line"], line_of("class Pet"))
        function = self.data("find_function_def", name="remember")
        self.assertEqual(function["declared"]["line"], line_of("function remember"))
        self.assertGreater(function["retained_bytes"], 4000)

    def test_a_name_of_two_declarations_finds_neither(self):
        server = self.serve(rmem=self.script("""$first = new class {};
            $second = new class {};
            if ($argc) { function once() { static $kept; $kept = str_repeat('x', 9000); } }
            once();""", harness.php("7.3")).rmem)
        refusal = server.fetch("/api/query/find_class_def?name=class@anonymous")
        self.assertIn("or several", json.loads(refusal.body)["error"])
        function = server.data("find_function_def", name="once")
        self.assertEqual(function["declared"]["line"], 3)
        self.assertGreater(function["retained_bytes"], 9000)

    def test_cycles(self):
        self.assertEqual(column(self.data("cycle_groups"), "signature", "cycle_count", "node_count", "is_garbage"),
                         [("Owner + Pet", 5, 10, True), ("Owner + Pet", 1, 2, False)])
        cycles = self.data("scc_ranking")
        self.assertEqual(column(cycles, "node_count", "total_size"), [(2, 2 * 56)] * 6)
        owner, pet = self.node("$household"), self.node("$household->pet", "->pet")
        cycle = self.data("scc_for_node", node_id=pet)
        self.assertEqual({member["node_id"]: column(member["edges_to_scc_members"], "link_name", "target_node_id")
                          for member in cycle.pop("members")}, {owner: [("->pet", pet)], pet: [("->owner", owner)]})
        self.assertEqual((cycle["scc_id"], cycle["path"]), (owner, "$household"))
        self.assertIn(cycle, cycles)
        self.assertIsNone(self.data("scc_for_node", node_id=self.node("$chain")))

    def test_pages_join_up_to_the_whole_list(self):
        first = self.reply("nodes_by_class", **{"class": "Link"})
        self.assertEqual([len(first["data"]), first["limit"], first["total_count"], first["truncated"]],
                         [100, 100, 500, True])
        last = self.data("nodes_by_class", offset=499, **{"class": "Link"})[0]
        self.assertEqual(self.reply("path_to_root", node_id=last["node_id"])["total_count"], 502)

        wide, names, offset = self.node("$wide"), [], 0
        while offset is not None:
            response = self.server.fetch(f"/api/query/children?node_id={wide}&sort=link_name&limit=9999&{offset=}")
            self.assertLessEqual(len(response.body), 1000001)
            page = json.loads(response.body)
            self.assertEqual((page["limit"], page["truncated"]), (1000, "next_offset" in page))
            names += [row["node_id"] for row in page["data"]]
            offset = page.get("next_offset")
        self.assertEqual((len(names), len(set(names))), (2400, 2400))  # each key is a string
        for arguments in {"offset": 2 ** 63 - 1}, {"limit": 0}:
            page = self.reply("children", node_id=wide, **arguments)
            self.assertEqual((page["data"], page["total_count"]), ([], 2400))

    def test_any_bytes_give_valid_json(self):
        (row,) = self.data("search", pattern=b"\0\x1b[2J\xff")[:1]
        self.assertTrue(row["path"].startswith("$odd"), row)
        (value,) = self.data("search", pattern="line\nbreak")
        self.assertEqual(self.data("node_detail", node_id=value["node_id"])["preview"],
                         "line\nbreak\u2028\u00e9\ufffd5")

    def test_a_post_takes_the_peers_requests(self):
        self.assertLessEqual(set(serving.PEER_QUERIES), set(column(self.server.ask("/api/query")["data"], "name")))
        request = {"action": "query.children", "node_id": 0, "limit": 3.0, "all_edges": False, "sort": None}
        self.assertEqual(self.server.ask("/api/query", request),
                         self.reply("children", node_id=0, limit=3, all_edges=0))
        self.assertEqual(self.server.ask("/api/query", {"action": "server.hello"}), self.reply("hello"))
        self.assertEqual(self.server.ask("/api/query", {"action": "server.ping"}), {"ok": True, "data": "pong"})

    def test_a_bad_request_says_what_would_be_right(self):
        count = self.data("hello")["node_count"]
        bad, absent, unknown = (400, "bad_argument"), (404, "not_found"), (404, "unknown_action")
        for request, refusal, phrase in [
            ("children", bad, "node_id is missing"),
            (f"children?node_id={count}", bad, f"0 to {count - 1}"),
            (f"children?node_id={2 ** 32}", bad, f"0 to {count - 1}"),
            ("children?node_id=1x", bad, "whole number"),
            ("children?node_id", bad, "whole number"),
            ("children?node_id=1&limt=5", bad, "'limt' here; there are: node_id, all_edges, sort, limit, offset"),
            ("children?node_id=1&sort=size", bad, "one of retained, shallow, link_name"),
            ("children?node_id=1&all_edges=2", bad, "true or false"),
            ("search?pattern=", bad, "1 to 4096 bytes"),
            ("subtree_stats?node_id=0&max_nodes=0", bad, "1 or more"),
            ("nodes_by_type?type=Order", bad, "use nodes_by_class"),
            ("find_by_address?address=0xg", bad, "like 0x"),
            ("find_by_address?address=0x10", absent, "no node starts at 0x10"),
            ("why?class=Ordr", absent, "did you mean Order?"),
            ("find_class_def?name=remember", absent, "class remember"),
            ("find_function_def?name=strlen", absent, "Built-in"),
            ("nothing", unknown, "no query 'nothing'"),
            ({"action": "query.nothing"}, unknown, "no query 'nothing'"),
            ({"action": "query.roots", "limit": -1}, bad, "0 or more"),
            ({"action": "query.roots", "limit": 1.5}, bad, "whole number"),
            ({"action": "query.search", "pattern": 7}, bad, "a string"),
            ({"limit": 1}, bad, "needs an action"),
            (b"[1]", bad, "needs an action"),
            (b"", bad, "not JSON"),
            (b"[" * 60000, bad, "not JSON"),
        ]:
            with self.subTest(str(request)[:60]):
                response = (self.server.fetch(f"/api/query/{request}") if isinstance(request, str)
                            else self.server.fetch("/api/query", request))
                reply = json.loads(response.body)
                self.assertEqual((reply["ok"], response.status, reply["error_code"]), (False, *refusal))
                self.assertIn(phrase, reply["error"])
