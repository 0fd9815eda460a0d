"""A sample's state, through each of the trace tools."""

import random
import re
from collections import Counter

import consumers
import exploring
import rbt_format
import traces
from traces import counts, text

STATES = ["running", "queued", "waiting"]
TOOLS = ["rbt-analyze", "rbt-filter", "rbt-to-folded", "rbt-to-flamegraph", "rbt-to-pprof", "rbt-to-callgrind",
         "rbt-to-speedscope"]

pick = random.Random(3)
# Each stack comes in every state, alone and in runs.
SAMPLES = [sample for _ in range(200)
           for sample in [(pick.choice("abc"), pick.choice(STATES))] * pick.choice([1, 1, 1, 4])]


def as_text(samples=SAMPLES, **comments):
    return "".join(text(name, "main", **({"state": state} if state else {}), **comments) for name, state in samples)


def leaves_while(state):
    return Counter(name for name, its_state in SAMPLES if its_state == state)


class Storing(traces.TestCase):
    def test_it_survives_every_tool_that_writes_rbt(self):
        for comments in {}, {"trace_ts": "1790000000.000000", "pid": 7}:
            original = as_text(SAMPLES + [("a", None)], **comments)
            data = self.encode(original)
            self.assertEqual(self.decode(data), original)
            self.assertEqual(self.decode(self.output_of("rbt-filter", data, "--hide=^main$")),
                             original.replace("1 main /a.php:7\n", ""))
            self.assertEqual(self.decode(self.output_of("rbt-recover", data[:-1] + b"junk" + data)), original * 2)
        self.output_of("rbt-split", data, "--every=1h", "-o", self.dir / "pieces")
        self.assertEqual(self.decode(b"", *self.dir.glob("pieces/piece-*")), original)

    def test_a_reader_that_knows_no_states_sees_the_same_samples(self):
        without = as_text((name, None) for name, _ in SAMPLES)
        self.assertEqual(rbt_format.samples(self.encode(as_text())), rbt_format.samples(self.encode(without)))

    def test_it_costs_three_bytes_for_a_stack_and_none_for_a_sample(self):
        sizes = [len(self.encode(as_text([("a", states[0]), ("b", states[1])] * 500, pid=7)))
                 for states in ([None, None], ["running", "waiting"])]
        self.assertEqual(sizes[1] - sizes[0], 2 * 3)

    def test_the_numbers_are_those_of_the_manual(self):
        data = rbt_format.header() + rbt_format.definitions(b"a") + b"".join(
            rbt_format.event(rbt_format.STACK_DEF, n, 1, 0, b"PS", n) + rbt_format.event(rbt_format.COMPACT, n)
            for n in range(1, 5))
        self.assertEqual([sample.get("state") for sample in self.samples(data)], STATES + [None])

    def test_another_value_is_an_ordinary_annotation(self):
        [sample] = self.samples(self.encode(text("a", state="Texas")))
        self.assertEqual((sample.get("state"), sample["annotations"]), (None, {"state": "Texas"}))


class Choosing(traces.TestCase):
    def test_groups_and_the_last_sample(self):
        report = self.analyze(self.encode(as_text()), "--group-by=state", "--last")
        self.assertEqual(dict(counts(report["groups"], "value")), Counter(state for _, state in SAMPLES))
        self.assertIn(f"  # state = {SAMPLES[-1][1]}\n", self.output_of("rbt-analyze", as_text(), "--last").decode())

    def test_the_running_samples_are_the_cpu_profile(self):
        for state, clock in zip(STATES, ["cpu", "wall", "wall"]):
            wanted = leaves_while(state)
            for report in (self.analyze(as_text(), f"--state={state}"),
                           self.analyze(self.encode(as_text()), f"--state={state}"),
                           self.analyze(self.output_of("rbt-filter", as_text(), f"--state={state}"))):
                self.assertEqual((dict(counts(report["self"])), report["clock"], report["duration_us"]),
                                 (wanted, clock, 10101 * sum(wanted.values())))
        report = self.analyze(self.output_of("rbt-filter", as_text(), "--where=state!=waiting"))
        self.assertEqual(dict(counts(report["self"])), leaves_while("running") + leaves_while("queued"))

    def test_exports_are_those_of_a_cpu_trace(self):
        cpu = as_text([sample for sample in SAMPLES if sample[1] == "running"], period_us=10101, clock="cpu")
        for tool in "rbt-to-folded", "rbt-to-pprof", "rbt-to-callgrind", "rbt-to-speedscope":
            self.assertEqual(self.output_of(tool, as_text(), "--state=running"), self.output_of(tool, cpu), tool)
        self.assertIn(b"wall clock, while waiting", self.output_of("rbt-to-flamegraph", as_text(), "--state=waiting"))
        result = self.run_tool("rbt-diff", as_text(), "--state=running", "--fail-over=0", self.file("cpu", cpu), "-")
        self.assertEqual((result.returncode, result.stderr), (0, b""))

    def test_states_do_not_split_a_stack_unless_asked(self):
        without = as_text((name, None) for name, _ in SAMPLES)
        for tool in "rbt-analyze", "rbt-to-folded", "rbt-to-flamegraph", "rbt-to-callgrind", "rbt-to-speedscope":
            self.assertEqual(self.output_of(tool, self.encode(as_text())), self.output_of(tool, without), tool)

    def test_pprof_has_it_as_a_label(self):
        path = self.file("t.pb.gz", self.output_of("rbt-to-pprof", self.encode(as_text())))
        for state in STATES:
            costs = consumers.pprof_costs(path, "-sample_index=samples", f"-tagfocus=state={state}")
            self.assertEqual(costs.self, leaves_while(state))

    def test_a_trace_without_states_is_refused(self):
        for tool in TOOLS:
            self.assert_refused(self.run_tool(tool, rbt_format.EXAMPLE_A, "--state=running"), 1,
                                "no sample has a state", "--phpspy")
        self.assert_refused(self.run_tool("rbt-diff", as_text(), "--state=running", self.file("old", text("a")), "-"),
                            1, "old: --state: no sample has a state")
        for tool, option in ("rbt-analyze", "--group-by=state"), ("rbt-filter", "--where=state=running"):
            self.assertIn(b"no sample has a state", self.run_tool(tool, text("a"), option).stderr)
        self.assert_refused(self.run_tool("rbt-analyze", b"", "--state=idle"), 2, "running, queued or waiting")

    def test_what_the_choice_cannot_judge_or_does_not_find_is_told(self):
        for tool in "rbt-to-folded", "rbt-filter":
            self.assert_refused(self.run_tool(tool, as_text() + text("a") * 2, "--state=running"), 0,
                                "left out 2 samples without a state")
            self.assert_refused(self.run_tool(tool, text("a", state="running"), "--state=queued"), 0,
                                "no sample is queued")


class Exploring(exploring.TestCase):
    def expect_state(self, state):
        self.term.wait_for(f"state={state}")
        self.expect(lambda screen: {name: row[1] for name, row in exploring.rows(screen, "By self").items()},
                    leaves_while(state))

    def test_a_state_is_chosen_by_option_or_from_a_list(self):
        term = self.explore("--no-line", "--state=running", self.file("t.rbt", self.encode(as_text())))
        self.expect_state("running")
        term.keys("w")
        term.wait_for(*(re.compile(f"% +{sum(leaves_while(state).values())} \\W+{state}") for state in STATES))
        self.answer("/", "waiting")
        term.keys("Enter")
        self.expect_state("waiting")
        self.quit()

    def test_a_trace_without_states_says_so(self):
        self.explore(self.file("t", text("a"))).keys("w")
        self.term.wait_for("no sample has one")
