"""When memory runs out, our program ends and the PHP beside it does not."""

import os
import subprocess
import unittest
from pathlib import Path

import harness
import heaps
import sampling
import terminal
import traces
from traces import text

MIB = 1 << 20
SCORE = "echo file_get_contents('/proc/self/oom_score_adj');"


class MemoryGroup:
    """A real cgroup, of either version, that ends with the test."""

    def __init__(self, test, limit):
        groups = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
        parent = f"/sys/fs/cgroup/memory{groups['memory']}" if "memory" in groups else "/sys/fs/cgroup"
        self.path = Path(parent) / test.dir.name
        self.limit_file = self.path / ("memory.limit_in_bytes" if "memory" in groups else "memory.max")
        try:
            self.path.mkdir()
            test.addCleanup(harness.wait_for, self.remove, "the cgroup to empty")
            self.set_limit(limit)
        except OSError as error:
            raise unittest.SkipTest(f"cannot make a memory cgroup: {error}")
        self.inside = ["sh", "-c", 'echo $$ >"$0" && exec "$@"', self.path / "cgroup.procs"]

    def set_limit(self, limit):
        self.limit_file.write_text(str(limit))

    def remove(self):
        return not (self.path / "cgroup.procs").read_text() and not self.path.rmdir()


class UnderALimit(traces.TestCase, heaps.TestCase):
    needs_full_speed = True  # a sanitizer's own memory would not fit

    def setUp(self):
        super().setUp()
        self.group = MemoryGroup(self, 96 * MIB)
        # With the highest score too, as in a Kubernetes pod without requests: the larger is killed.
        code = "$held = str_repeat('x', 64 << 20); while (fgets(STDIN)) echo strlen($held), PHP_EOL;"
        self.php = self.start([*self.group.inside, "choom", "-n", 1000, "--", *harness.php(), "-r", code],
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.assert_php_lives()

    def assert_php_lives(self):
        os.write(self.php.stdin.fileno(), b"\n")
        self.assertEqual(self.php.stdout.readline(), b"%d\n" % (64 * MIB))

    def assert_gives_way(self, name, *arguments):
        with self.subTest(name):
            result = harness.run([*self.group.inside, harness.tool(name), *arguments])
            self.assert_refused(result, 1, "memory")
            self.assert_php_lives()

    def large_trace(self):
        return self.file("t.txt", "".join(text(f"f{n:0400}", uri=f"/{n:0200}") for n in range(100_000)))

    def test_the_trace_tools_give_way(self):
        trace = self.large_trace()
        for name, *options in (["rbt-to-pprof"], ["rbt-analyze", "--group-by=uri"], ["rbt-diff", trace],
                               ["rbt-to-speedscope"], ["rbt-to-flamegraph"], ["rbt-to-callgrind"], ["rbt-recover"]):
            self.assert_gives_way(name, *options, trace)

    def test_an_explorer_gives_way_and_restores_the_terminal(self):
        term = terminal.Terminal(self)
        term.run([*self.group.inside, harness.tool("rbt-explore"), self.large_trace()])
        self.assertEqual(term.wait_for_exit(), 1)
        term.wait_for("out of memory")
        term.assert_restored()
        self.assert_php_lives()

    def test_the_heap_tools_give_way(self):
        heap = self.script("for ($i = 0; $i < 900000; $i++) $subject[] = new stdClass;")
        self.assert_gives_way("heap-diff", heap.rmem, heap.rmem)
        self.assert_gives_way("heap-graph", heap.rdump)
        # Now each of its arrays fits, but not all of them.
        self.group.set_limit(130 * MIB)
        self.assert_gives_way("heap-graph", heap.rdump)
        self.group.set_limit(96 * MIB)
        for name in ("heap-report", "heap-viz", "heap-mcp", "heap-serve"):
            self.assert_gives_way(name, heap.rmem)

    def test_a_full_page_cache_is_no_reason_to_give_up(self):
        # A file that was read twice is cache that the kernel counts as in use.
        self.group.set_limit(112 * MIB)
        fill = 'head -c 48M /dev/zero >"$0" && sync "$0" && cat "$0" "$0" "$0" >/dev/null'
        self.succeed([*self.group.inside, "sh", "-c", fill, self.dir / "cached"])
        trace = self.file("t.txt", "".join(text(f"f{n:0400}") for n in range(10_000)))
        self.succeed([*self.group.inside, harness.tool("rbt-to-callgrind"), trace])


class Scores(sampling.TestCase):
    def test_every_program_is_the_first_to_be_killed(self):
        for program in sorted((harness.build() / "bin").iterdir()):
            # Its help waits for room in a full pipe.
            reader, writer = os.pipe2(os.O_NONBLOCK)
            self.addCleanup(os.close, reader)
            os.write(writer, bytes(MIB))
            os.set_blocking(writer, True)
            process = self.start([program, "--help"], stdout=writer)
            os.close(writer)
            score = Path(f"/proc/{process.pid}/oom_score_adj")
            harness.wait_for(lambda: score.read_text() == "1000\n", f"{program.name} to raise its score")

    def test_a_users_command_has_the_score_that_we_were_given(self):
        given = ["choom", "-n", 123, "--"]
        for command in (["php-stackwalk", "-q", "-O", "-", "-o", os.devnull, "--", *harness.php(), "-r", SCORE],
                        ["rbt-split", "--size=1M", "--exec=cat /proc/self/oom_score_adj"]):
            result = harness.run([*given, harness.tool(command[0]), *command[1:]], text("f"))
            self.assertEqual(result.stdout, b"123\n", result.stderr)
