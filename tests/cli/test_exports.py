"""The exporters, judged by the programs that load what they write, and weights."""

import json
import os
import pty
import random
import re
import signal
import subprocess
from collections import Counter

import browser
import consumers
import harness
import sampling
import traces
from traces import allocation, text

EXPORTERS = ["rbt-to-pprof", "rbt-to-speedscope", "rbt-to-callgrind", "rbt-to-folded"]

# A name as it is recorded, and as it is shown.
HOSTILE = {
    b'say"hi\'': 'say"hi\'',
    b"a;b": "a;b",
    b"</script><script>alert(1)</script>": "</script><script>alert(1)</script>",
    b"bell\x07\x1b[2J": r"bell\x07\x1b[2J",
    b"bad\xff\xc3": r"bad\xff\xc3",
    b"(7)": "(7)",
    "App\\Größe::{closure:3}".encode(): "App\\Größe::{closure:3} /a.php",
}
HOSTILE_TRACE = b"".join(b"0 %s /a.php:7\n1 <main> /a.php:1\n# uri = /\xff\x1b\n\n" % name for name in HOSTILE)
HOSTILE_SELF = Counter(HOSTILE.values())

JOINED = text("fast", "main", period_us=1000) * 30 + text("slow", "main", period_us=20000) * 6
ALLOCATED = "".join(allocation(size, name, "main", pid=pid) for name, size, pid in [
    ("load", 300, 1), ("parse", 50, 2), ("load", 200, 1), ("load", 200, 1)])
BYTES = Counter(load=700, parse=50)


def tangle():
    """Stacks with direct and mutual recursion, in which any function can be the outermost."""
    rng = random.Random(5)
    return [[rng.choice("abcdef") for _ in range(rng.randint(1, 7))] for _ in range(150)]


def tangle_text():
    return "".join(text(*(f"{name} /a.php:{depth % 3 + 1}" for depth, name in enumerate(stack)))
                   for stack in tangle())


def folded_lines(output):
    return {stack: int(number) for stack, _, number in (line.rpartition(" ") for line in output.decode().splitlines())}


class TestCase(traces.TestCase):
    def export(self, name, data, *args, suffix=""):
        return self.file(f"export{len(os.listdir(self.dir))}{suffix}", self.output_of(name, data, *args))

    def analyzed(self, data, *args, key="count"):
        report = self.analyze(data, "--no-line", *args)
        return consumers.Costs(*(+Counter({row["function"]: row[key] for row in report[table]})
                                 for table in ("self", "total")))


class Weights(TestCase):
    def test_joined_periods_decide_order_and_shares(self):
        for data in (JOINED, self.encode(JOINED)):
            self.assertEqual([(row["function"], row["count"], row["weight"]) for row in self.analyze(data)["self"]],
                             [("slow", 6, 120000), ("fast", 30, 30000)])
        self.assertRegex(self.output_of("rbt-analyze", JOINED).decode(), r"\| 6 +\| +80\.0% \| slow")

    def test_allocations_weigh_their_bytes(self):
        for data in (ALLOCATED, self.encode(ALLOCATED)):
            self.assertEqual(self.analyzed(data, "--weight=memory", key="weight").self, BYTES)
        report = self.analyze(ALLOCATED, "--group-by=pid")
        self.assertEqual([(row["value"], row["weight"]) for row in report["groups"]], [("1", 700), ("2", 50)])
        self.assertEqual((report["weight"], report["weight_unit"]), (750, "bytes"))
        self.assertRegex(self.output_of("rbt-analyze", ALLOCATED).decode(),
                         r"\| 700 +\| +93\.3% \| load")

    def test_memory_is_not_guessed_from_samples_of_time(self):
        for name in ["rbt-analyze", *EXPORTERS]:
            self.assert_refused(self.run_tool(name, text("f", mem="100 100"), "--weight=memory"), 1,
                                "php-probe --allocs")


class Pprof(TestCase):
    def costs(self, data, view, *args):
        return consumers.pprof_costs(self.export("rbt-to-pprof", data, *args), *view)

    def test_totals_match_under_recursion(self):
        data = self.encode(tangle_text())
        self.assertEqual(self.costs(data, ["-sample_index=samples"]), self.analyzed(data))

    def test_weights(self):
        self.assertEqual(self.costs(JOINED, ["-unit=us"]).self, Counter(fast=30000, slow=120000))
        self.assertEqual(self.costs(ALLOCATED, ["-unit=B", "-alloc_space"]).self, BYTES)
        self.assertEqual(self.costs(ALLOCATED.replace("# bytes", "# live_bytes"), ["-unit=B", "-inuse_space"]).self,
                         BYTES)

    def test_hostile_names(self):
        self.assertEqual(self.costs(HOSTILE_TRACE, ["-sample_index=samples"]).self, HOSTILE_SELF)

    def test_labels_pick_samples(self):
        data = text("a", uri="/x", pid=5) * 3 + text("a", uri="/y", pid=5) + text("b", uri="/x", pid=6) * 2
        path = self.export("rbt-to-pprof", self.encode(data), "--label", "zone=a=b")
        for focus, expected in (("uri=/x", Counter(a=3, b=2)), ("pid=5", Counter(a=4)),
                                ("zone=a=b", Counter(a=4, b=2))):
            self.assertEqual(consumers.pprof_costs(path, "-sample_index=samples", f"-tagfocus={focus}").self, expected)

    def test_which_labels_are_kept(self):
        data = text("a", uri="/x", ts="1.5", pid=5).replace("# pid", "# mem 1 2\n# pid")
        for args, expected in (([], {"uri": "/x", "pid": "5"}), (["--keep-labels="], {}),
                               (["--keep-labels=ts,pid"], {"ts": "1.5", "pid": "5"}),
                               (["--label=uri=/z"], {"uri": "/z", "pid": "5"})):
            raw = consumers.pprof(self.export("rbt-to-pprof", data, *args), "-raw")
            self.assertEqual(dict(re.findall(r"(\w+):\[(\S*) ?\]", raw)), expected, args)

    def test_time_duration_and_clock(self):
        data = "".join(text("a", period_us=10000, clock="cpu", trace_ts=f"17900000{second}.000000")
                       for second in ("00", "01", "04"))
        path = self.export("rbt-to-pprof", self.encode(data))
        self.assertRegex(consumers.pprof(path, "-top"), r"Type: cpu\n.*\nDuration: 4\.01s, Total samples = 30ms")
        self.assertRegex(consumers.pprof(path, "-raw"), r"Time: 2026-09-2[12] \d\d:\d\d:20 ")

    def test_an_empty_trace(self):
        self.assertIn("samples/count wall/nanoseconds", consumers.pprof(self.export("rbt-to-pprof", b""), "-raw"))

    def test_a_terminal_and_bad_labels_are_refused(self):
        for descriptor in (terminal := pty.openpty()):
            self.addCleanup(os.close, descriptor)
        self.assert_refused(self.run_tool("rbt-to-pprof", JOINED, stdout=terminal[1]), 2, "terminal", "-o")
        for label in ("a", "=b", "a=", "pprof::base=1"):
            self.assert_refused(self.run_tool("rbt-to-pprof", JOINED, "--label", label), 2, "--label")


def callgrind_costs(path, event="Samples"):
    """By function alone, and the sum of all."""
    costs = consumers.callgrind_costs(path, event)
    tables = (Counter({name.partition(":")[2]: cost for name, cost in table.items()
                       if name not in ("PROGRAM TOTALS", "???:<root>")}) for table in costs)
    return consumers.Costs(*tables), costs.total["PROGRAM TOTALS"]


class Callgrind(TestCase):
    def costs(self, data, *args, event="Samples"):
        return callgrind_costs(self.export("rbt-to-callgrind", data, *args), event)

    def test_totals_match_under_recursion(self):
        data = tangle_text()
        expected = consumers.Costs(Counter(stack[0] for stack in tangle()),
                                   Counter(name for stack in tangle() for name in set(stack)))
        self.assertEqual(self.costs(data), (expected, 150))
        self.assertEqual(self.analyzed(data), expected)

    def test_weights(self):
        self.assertEqual(self.costs(JOINED, event="Microseconds")[0], self.analyzed(JOINED, key="weight"))
        self.assertEqual(self.costs(ALLOCATED, event="Bytes")[0].self, BYTES)

    def test_hostile_names(self):
        self.assertEqual(self.costs(HOSTILE_TRACE)[0].self, HOSTILE_SELF)

    def test_costs_land_on_their_lines(self):
        source = self.file("a.php", "one\ntwo\nthree\n")
        (self.dir / "out").mkdir()
        data = text(f"f {source}:3") * 4 + text("usleep <internal>:-1", f"f {source}:2") * 7
        output = consumers.callgrind_annotate(self.file("out/callgrind", self.output_of("rbt-to-callgrind", data)))
        self.assertRegex(output, r"two\n *7 +=> <internal>:usleep \(7x\)\n *4 +three")

    def test_an_empty_trace(self):
        self.assertIn("PROGRAM TOTALS", consumers.callgrind_annotate(self.export("rbt-to-callgrind", b"")))


class StackwalkCallgrind(sampling.TestCase):
    def test_the_limit_counts_samples_that_pass_the_filter(self):
        php, path = self.start_asleep("function nap() { sleep(600); } nap();"), self.dir / "out" / "callgrind"
        path.parent.mkdir()
        result = self.stackwalk("-j", "callgrind", "-p", php.pid, "-H", 500, "-l", 9, "-f", "nap", "-o", path)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertEqual(callgrind_costs(path), (({"sleep": 9}, {"sleep": 9, "nap": 9, f"<main> {php.script}": 9}), 9))

    def test_ctrl_c_keeps_the_samples(self):
        php, path = self.start_spinning(), self.dir / "out" / "callgrind"
        path.parent.mkdir()
        walker = self.start([harness.tool("php-stackwalk"), "-j", "callgrind", "-p", php.pid, "-H", 500, "-o", path],
                            stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))

        def has_ticked():
            with open(f"/proc/{walker.pid}/status") as status:
                return int(re.search(r"^voluntary_ctxt_switches:\s*(\d+)", status.read(), re.M)[1]) > 50
        harness.wait_for(has_ticked, "some ticks")
        walker.send_signal(signal.SIGINT)
        closing = walker.communicate(timeout=harness.TIMEOUT)[1].decode()
        costs, total = callgrind_costs(path)
        self.assertGreater(costs.self["spin"], 0)
        self.assertIn(f" {total} taken", closing)


class Speedscope(TestCase):
    def tracks(self, data, *args):
        document = json.loads(self.output_of("rbt-to-speedscope", data, *args))
        names = [frame["name"] for frame in document["shared"]["frames"]]
        return {profile["name"]: [(";".join(names[index] for index in stack), weight)
                                  for stack, weight in zip(profile["samples"], profile["weights"])]
                for profile in document["profiles"]}

    @staticmethod
    def timed(*samples):
        return "".join(text(name, "m", period_us=1000, trace_ts=f"1790000000.{micros:06}", pid=pid)
                       for name, micros, pid in samples)

    def test_each_process_is_in_order_with_its_gaps(self):
        data = self.timed(("a", 0, 1), ("a", 1100, 1), ("b", 1950, 1), ("c", 2500, 2), ("a", 9000, 1))
        self.assertEqual(self.tracks(self.encode(data)),
                         {"pid 1": [("m;a", 2000), ("m;b", 1000), ("", 6000), ("m;a", 1000)],
                          "pid 2": [("", 2500), ("m;c", 1000)]})
        self.assertEqual(self.tracks(data, "--no-gaps")["pid 1"], [("m;a", 2000), ("m;b", 1000), ("m;a", 1000)])
        self.assertEqual(self.tracks(data, "--aggregate"), {"PHP": [("m;a", 3000), ("m;b", 1000), ("m;c", 1000)]})

    def test_a_trace_that_goes_back_in_time_keeps_its_later_gaps(self):
        data = self.timed(("a", 50000, 1), ("b", 0, 1), ("b", 5000, 1))
        self.assertEqual(self.tracks(data)["pid 1"], [("m;a", 1000), ("m;b", 1000), ("", 4000), ("m;b", 1000)])

    def test_speedscope_shows_the_totals(self):
        def export(title, data, *args):
            return self.export("rbt-to-speedscope", data, f"--title={title}", *args, suffix=".json")

        def table(title):
            consumers.speedscope_open(page, files[title], title)
            return consumers.speedscope_table(page)

        tangled = tangle_text().replace("\n\n", "\n# period_us = 1000\n\n")
        files = {"tangle": export("tangle", tangled), "joined": export("joined", JOINED, "--aggregate"),
                 "memory": export("memory", ALLOCATED, "--aggregate"),
                 "gaps": export("gaps", self.timed(("a", 0, 1), ("a", 9000, 1)), "--lines"),
                 "hostile": export("hostile", HOSTILE_TRACE), "empty": export("empty", b"")}
        self.assertEqual(consumers.speedscope_schema_errors(*files.values()), "")
        page = browser.start(self)
        costs = self.analyzed(tangled)
        self.assertEqual(table("tangle"), {name: (f"{costs.total[name]}.00ms", f"{costs.self[name]}.00ms")
                                           for name in costs.total})
        self.assertEqual(table("joined")["slow"], ("120.00ms", "120.00ms"))
        self.assertEqual(table("memory")["load"], ("700 B", "700 B"))
        self.assertEqual(table("gaps")["a:7"], ("2.00ms", "2.00ms"))
        self.assertEqual(set(table("hostile")), {"<main> /a.php", *HOSTILE_SELF})
        consumers.speedscope_open(page, files["empty"], "empty")
        self.assertEqual(page.problems, [])


class Folded(TestCase):
    def test_stacks_match_a_count_in_python(self):
        self.assertEqual(folded_lines(self.output_of("rbt-to-folded", self.encode(tangle_text()))),
                         Counter(";".join(reversed(stack)) for stack in tangle()))

    def test_weights(self):
        result = self.succeed([harness.tool("rbt-to-folded")], JOINED)
        self.assertEqual(result.stdout, b"main;fast 30000\nmain;slow 120000\n")
        self.assertIn(b"microseconds", result.stderr)
        self.assertEqual(self.output_of("rbt-to-folded", text("a"), "--microseconds", "--period=7"), b"a 7\n")
        self.assertEqual(self.output_of("rbt-to-folded", ALLOCATED), b"main;load 700\nmain;parse 50\n")

    def test_patterns_see_files_whatever_is_written(self):
        data = text("a /vendor/a.php:1", "b")
        for args, expected in (([], b"b 1\n"), (["--lines"], b"b /a.php:7 1\n"), (["--no-line"], b"b 1\n")):
            self.assertEqual(self.output_of("rbt-to-folded", data, "--hide=/vendor/", *args), expected)

    def test_hostile_names_and_an_empty_trace(self):
        self.assertEqual(folded_lines(self.output_of("rbt-to-folded", HOSTILE_TRACE)),
                         {"<main> /a.php;" + name.replace(";", ":"): 1 for name in HOSTILE_SELF})
        self.assertEqual(self.output_of("rbt-to-folded", b""), b"")


class Files(TestCase):
    def test_an_old_file_stays_unless_the_new_one_is_whole(self):
        damaged = self.encode(JOINED) + b"what follows is no header"
        for name in EXPORTERS:
            path = self.file("old", "old")
            result = self.run_tool(name, damaged, "-o", path)
            self.assert_refused(result, 1, "byte")
            self.assertNotIn(b"the output has", result.stderr)
            self.assertEqual((path.read_text(), os.listdir(self.dir)), ("old", ["old"]))
            self.output_of(name, JOINED, "-o", path)
            self.assertEqual(path.read_bytes(), self.output_of(name, JOINED))

    def test_patterns_that_leave_nothing_get_a_warning(self):
        for name in EXPORTERS:
            for option, warns in [("--match=^none", True), ("--hide=.", True), ("--match=^a ", False)]:
                result = self.run_tool(name, text("a"), option)
                self.assertEqual((result.returncode, b"leave no sample" in result.stderr), (0, warns), (name, option))

    def test_the_mode_follows_the_umask_and_a_private_file_stays_private(self):
        path = self.dir / "out"
        for mode in (0o644, 0o600):
            self.output_of("rbt-to-callgrind", JOINED, "-o", path, umask=0o022)
            self.assertEqual(path.stat().st_mode & 0o777, mode)
            path.chmod(0o600)

    def test_a_full_disk_and_overwriting_the_input_are_errors(self):
        path = self.file("trace", text("a"))
        for name in EXPORTERS:
            self.assert_refused(self.run_tool(name, b"", path, "-o", "/dev/full"), 1, "No space")
            self.assert_refused(self.run_tool(name, b"", path, "-o", path), 1, str(path))
        self.assertEqual(path.read_text(), text("a"))
