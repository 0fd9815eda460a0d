"""A file that is written anew while it is open gives the old answers, or an error."""

import os
import select
import signal
import subprocess

import harness
import heaps
import serving
import traces


class Graphs(serving.TestCase):
    def test_servers_keep_the_graph_that_they_opened(self):
        other = self.script("for ($i = 0; $i < 50000; $i++) $subject[] = new ArrayObject;").rmem.read_bytes()
        server, mcp = self.serve(), serving.Mcp(self, self.heap.rmem)

        def answers():
            return server.data("class_ranking"), server.data("search", pattern="order"), mcp.data("class_ranking")

        before = answers()
        self.assertIn("Order", str(before[0]))
        for contents in (other, b""):
            self.heap.rmem.write_bytes(contents)
            self.assertEqual(answers(), before)


class Traces(traces.TestCase):
    def test_a_reader_does_not_go_on_in_another_trace(self):
        first, second = ("".join(traces.text(f"{name}{n}") for n in range(50000)) for name in "ab")
        for contents in (second, ""):
            path = self.file("t.txt", first)
            decoder = self.start_tool("rbt-decode", path)
            decoder.stdout.peek(1)  # it now waits for room in the pipe
            path.write_text(contents)
            output, message = decoder.stdout.read(), decoder.stderr.read()
            self.assertEqual(decoder.wait(), 1)
            self.assertIn(b"rewritten while it was being read", message)
            self.assertTrue(first.encode().startswith(output))


class Dumps(heaps.TestCase):
    def test_heap_graph_says_that_its_dump_changed(self):
        dump = self.scenario("shared", 200000).rdump
        contents = dump.read_bytes()

        def empty():
            os.truncate(dump, 0)

        def write_again():
            dump.write_bytes(contents)

        for change in (empty, write_again):
            write_again()
            process = harness.wait_for(lambda: self.stopped_while_mapping(dump), "heap-graph to be caught")
            change()
            process.send_signal(signal.SIGCONT)
            output, message = process.communicate(timeout=harness.TIMEOUT)
            self.assertEqual((process.returncode, output), (1, b""), message)
            self.assertIn(b"changed while it was being read", message)

    def stopped_while_mapping(self, dump):
        """A heap-graph that has mapped the dump, and has a second thread: so it has not yet checked it."""
        process = self.start([harness.tool("heap-graph"), dump], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        while not select.select([process.stdout], [], [], 0)[0]:
            process.send_signal(signal.SIGSTOP)
            os.waitpid(process.pid, os.WUNTRACED)
            with open(f"/proc/{process.pid}/maps") as maps:
                if str(dump) in maps.read() and len(os.listdir(f"/proc/{process.pid}/task")) > 1:
                    return process
            process.send_signal(signal.SIGCONT)
        return None
