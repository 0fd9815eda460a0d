"""heap-dump --track on PHP that the test starts, and a reader of an .rmem's births that is not ours."""

import signal
import struct
import subprocess

import harness
import heaps
import sampling
import serving


def line_of(path, mark):
    return next(number for number, line in enumerate(path.read_text().splitlines(), 1) if line.endswith(f"// {mark}"))


def strings(rmem):
    """Each string's preview, with the lines that it is said to be allocated at. As rmem(5) has it."""
    data = rmem.read_bytes()
    entries = struct.iter_unpack("<16sQQQ", data[64:64 + 40 * struct.unpack_from("<I", data, 12)[0]])
    sections = {name.rstrip(b"\0").decode(): data[start:start + size] for name, start, size, _ in entries}
    names, starts = (memoryview(sections[name]).cast("I") for name in ("node_name", "text_start"))
    sites = list(struct.iter_unpack("<6I", sections["sites"]))
    lines = {}
    for node, site, _ in struct.iter_unpack("<IIQ", sections["births"]):
        lines.setdefault(node, []).append(sites[site][2])
    return [(sections["text_bytes"][starts[names[node]]:starts[names[node] + 1]], lines.get(node, []))
            for node, _, _ in struct.iter_unpack("<IIQ", sections["strings"])]


class TestCase(harness.TestCase):
    def start_php(self, *arguments, php=None):
        process = self.start((php or harness.php()) + ["-dmemory_limit=-1", *arguments],
                             stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.assertEqual(serving.read_line(process.stdout, "PHP"), b"ready\n")
        return process

    def work(self, worker, jobs):
        """The bytes that leaky-worker.php says it leaked."""
        worker.stdin.write(b"%d\n" % jobs)
        worker.stdin.flush()
        leaked = int(serving.read_line(worker.stdout, "PHP"))
        harness.wait_for(lambda: sampling.state(worker.pid) == "S", "PHP to wait")
        return leaked

    def track(self, pid, *options, says=b"tracking allocations"):
        """Returns once the probes are in."""
        dump = self.start([harness.tool("heap-dump"), "-p", pid, "--track=10m", "-o", self.dir / "tracked.rdump",
                           *options], stderr=subprocess.PIPE, bufsize=0)
        self.assertIn(says, serving.read_line(dump.stderr, "heap-dump"))
        return dump

    def finish(self, dump, interrupts=True):
        """The graph."""
        if interrupts:
            dump.send_signal(signal.SIGINT)
        self.assertEqual(dump.wait(harness.TIMEOUT), 0, dump.stderr.read())
        return self.graph()

    def graph(self):
        rmem = self.dir / "tracked.rmem"
        heaps.checked([harness.tool("heap-graph"), self.dir / "tracked.rdump", "-o", rmem])
        return rmem

    def launch(self, *arguments, when="exit", php=None):
        """The graph, and how the run went."""
        result = harness.run([harness.tool("heap-dump"), "--track", f"--when={when}", "-o", self.dir / "tracked.rdump",
                              "--", *(php or harness.php()), *arguments])
        self.assertTrue((self.dir / "tracked.rdump").exists(), result.stderr)
        return self.graph(), result
