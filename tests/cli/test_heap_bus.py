"""The focus bus from end to end: heap-explore in tmux, two Chromiums, and the MCP SDK's client."""

import harness
import heap_page
import serving
import terminal


class FocusBus(serving.TestCase):
    def test_a_terminal_two_browsers_and_a_model_move_each_other(self):
        server = self.serve()
        pages = [heap_page.start(self, server.url) for _ in range(2)]
        mcp = serving.Mcp(self, f"--bus={server.url}", self.heap.rmem)
        term = terminal.Terminal(self, 100, 30)
        term.run([harness.tool("heap-explore"), f"--bus={server.url}", self.heap.rmem])
        term.wait_for("on the bus")
        for page in pages:
            page.visit(server.url)
            page.wait_for("document.querySelector('#link.up')")

        def assert_all_are_on(path, node, source):
            for page in pages:
                page.wait_for(f"document.querySelector('#details').dataset.nodeId === '{node}'")
                self.assertEqual(page.text("#path"), path)
            focus = mcp.data("get_focus")
            self.assertEqual((focus["path"], focus["browsers"], focus["terminals"]), (path, 2, 1))
            self.assertRegex(focus["source"], f"^{source}")

        # Moving the cursor tells only whoever asks. The key moves the browsers.
        note = server.node("$subject[251]->note", "number 251")
        term.type("Fnumber 251\r")
        harness.wait_for(lambda: mcp.data("get_selection")["node_id"] == note, "the cursor's node")
        self.assertIsNone(mcp.data("get_focus")["node_id"])
        term.keys("f")
        assert_all_are_on("$subject[251]->note", note, "heap-explore")

        # The largest green shape is the 2 MB string.
        report = server.node("$report")
        pages[0].press("Home")
        pages[0].show("treemap")
        spot = harness.wait_for(lambda: (found := pages[0].find_hue(heap_page.HUES["string"]))["area"] > 100000
                                and found, "the string's shape")
        pages[0].call("mouse.click", spot["x"], spot["y"])
        term.wait_for(f"Node #{report}", "quarterly")
        assert_all_are_on("$report", report, "page")

        pet = server.node("$household->pet", "->pet")
        mcp.data("navigate", node_id=pet)
        term.wait_for(f"Node #{pet}", "$household->pet")
        assert_all_are_on("$household->pet", pet, "heap-mcp")

        members = [member["node_id"] for member in mcp.data("scc_for_node", node_id=pet)["members"]]
        mcp.data("highlight_set", node_ids=members)
        term.wait_for("Highlights (2)")
        for page in pages:
            harness.wait_for(lambda: [row[1] for row in page.rows("highlights")] == ["Owner", "Pet"], "the highlights")
        for view, title in ("class_ranking", "Classes ("), ("roots", "Roots ("), ("back", "Classes ("):
            mcp.data(f"navigate_{view}")
            term.wait_for(title)

        # The browsers leave first: to them a server that has gone is an error on the console.
        for page in pages:
            page.visit("about:blank")
        harness.wait_for(lambda: server.focus()["listeners"] == 1, "the browsers to leave")
        self.assertEqual(server.stop(), 0)
        term.wait_for("bus lost")
        term.keys("q")
        self.assertEqual(term.wait_for_exit(), 0)
