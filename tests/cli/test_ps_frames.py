"""php-ps --stack, --locals and --fibers."""

import os
from collections import Counter

import coroutines
import harness
from listing import PS, ListingTest, line_of, places
from php_versions import on_versions

LOCALS = harness.workload("locals.php")
SUSPENDED = harness.workload("suspended.php")


def lines_of(frames):
    return tuple(frame["line"] for frame in frames if frame.get("line"))


def counts(row, kind):
    return {lines_of(group["frames"]): group["count"] for group in row["fibers"] if group["kind"] == kind}


@harness.per_version
class Locals(ListingTest):
    @harness.for_each_php
    def test_every_frame_has_the_variables_that_php_sees(self, version):
        pid, said = self.announced([*harness.php(version), LOCALS])
        frames = self.row(pid, "--locals")["frames"]
        self.assertEqual(lines_of(frames)[1:], lines_of(said["trace"]))
        sleep, park, labels, step, array_map, ship, main = (
            {name: value["type"] if value["value"] is None else value["value"]
             for name, value in frame["locals"].items()} for frame in frames)
        self.assertEqual([labels, step, ship], [said["seen"][0], {**said["seen"][1], "this": "object"},
                                                said["seen"][2]])
        self.assertEqual((sleep, array_map), ({"0": 600}, {"0": "object", "1": "array"}))
        self.assertEqual(main["password"], "hunter2")
        self.assertEqual(park, {"long": "x" * 200, "many": "array"})
        self.assertEqual(len(frames[1]["locals"]["many"]["items"]), 10)

    def test_values_are_shown_only_on_request_and_escaped(self):
        pid, _ = self.announced([*harness.php(), LOCALS])
        for options in [], ["--stack", "--fibers"], ["--json", "--stack", "--fibers"]:
            self.assertNotIn("hunter2", self.text("-p", pid, *options))
        text = self.text("-p", pid, "--locals", "--max-string=7")
        self.assertIn('$password = (string) "hunter2"\n', text)
        self.assertIn('$long = (string) "xxxxxxx..."\n', text)
        self.assertIn(r'$item = (array) count=1 ["sku" => "a\u001b[2J\xff"]', text)

    def test_a_deep_recursion_has_variables_only_at_its_inner_end(self):
        pid, _ = self.announced([*harness.php(), "-r", """
            function down($n, $text) { if ($n) down($n - 1, $text); echo "0\n"; sleep(600); }
            down(20000, str_repeat('x', 200));"""])
        frames = self.row(pid, "--locals")["frames"]
        self.assertEqual((len(frames), frames[5000]["locals"]["n"]["value"]), (20003, 4999))
        self.assertIsNone(frames[-2]["locals"])


@harness.per_version
class Running(ListingTest):
    # In one frame, $a and $b are always equal, and they say which function is called.
    BUSY = """
        function even($a, $b) { md5('x'); }
        function odd($a, $b) { sha1('x'); }
        function turn($a, $b) { $a % 2 ? odd($a, $b) : even($a, $b); }
        echo "0\n";
        for ($i = 0;; $i++) turn($i, $i);"""

    def assert_whole(self, prefix=(), php_prefix=()):
        pid, _ = self.announced([*php_prefix, *harness.php(), "-r", self.BUSY], asleep=False)
        seen = 0
        while seen < 8:
            row, = self.rows("-p", pid, "--locals", prefix=prefix)
            self.assertIn(row["state"], ("running", "queued"))
            names = [frame["function"] for frame in row["frames"]]
            if names[0] in ("md5", "sha1"):
                seen += 1
                number = row["frames"][-1]["locals"]["i"]["value"]
                self.assertEqual(names, [*[["md5", "even"], ["sha1", "odd"]][number % 2], "turn", "<main>"])
                self.assertEqual({frame["locals"][name]["value"] for frame in row["frames"][1:3] for name in "ab"},
                                 {number})

    def test_a_running_worker_is_read_at_one_instant(self):
        self.assert_whole()

    def test_that_needs_no_ptrace(self):
        self.assert_whole(prefix=[harness.helper("deny"), "ptrace"])

    def test_a_worker_on_a_cpu_that_we_may_not_use_is_paused_instead(self):
        cpus = sorted(os.sched_getaffinity(0))
        if len(cpus) < 2:
            self.skipTest("it takes two CPUs")
        taskset = [harness.need("taskset"), "-c"]
        self.assert_whole([*taskset, cpus[0], harness.helper("deny"), "sched_setaffinity"], [*taskset, cpus[1]])

    def test_a_loop_that_calls_nothing_has_its_line(self):
        script = self.dir / "loop.php"
        script.write_text("<?php\nfunction spin() {\necho \"0\\n\";\n$i = 0;\nwhile (true) { $i = $i ^ 5;\n}}\nspin();")
        pid, _ = self.announced([*harness.php(opcache=True), script], asleep=False)
        harness.wait_for(lambda: self.row(pid)["line"] != 3, "the loop")
        self.assertEqual(places(self.row(pid)["frames"]), [("spin", 5), ("<main>", 7)])


@harness.per_version
class Suspended(ListingTest):
    @harness.for_each_php
    def test_fibers_and_generators_are_grouped_by_where_they_wait(self, version):
        pid, traces = self.announced([*harness.php(version), SUSPENDED])
        row = self.row(pid, "--fibers")
        self.assertEqual(counts(row, "fiber"), Counter(map(lines_of, traces)))
        first, second, delegating = (line_of(SUSPENDED, mark) for mark in ("first", "second", "delegating"))
        self.assertEqual(counts(row, "generator"), {(first,): 10, (second,): 10, (first, delegating): 30})
        sizes = [group["count"] for group in row["fibers"]]
        self.assertEqual(sizes, sorted(sizes, reverse=True))
        self.assertRegex(self.text("-p", pid, "--fibers"),
                         rf"30 generators suspended at:\n +#0 lines \S+:{first}\n +#1 pages \S+:{delegating}\n")

    @on_versions("8.2", "8.5")
    def test_fibers_that_keep_moving_have_whole_stacks_and_php_is_not_stopped(self, version):
        pid, traces = self.announced([*harness.php(version), SUSPENDED, "busy"], asleep=False)
        for _ in range(5):
            row, = self.rows("-p", pid, "--fibers", prefix=[harness.helper("deny"), "ptrace"])
            found = counts(row, "fiber")
            self.assertLessEqual(set(found), set(map(lines_of, traces)))
            self.assertTrue(0 < sum(found.values()) + row["fibers_unread"] <= len(traces), row)

    def test_coroutines_are_listed_but_for_the_running_and_the_finished(self):
        pid, _ = self.announced([*coroutines.php(self), "-r", """
            function inner() {
                on_named_base(fn() => on_named_base(fn() => on_named_base('time')));
                echo "0\n"; sleep(600);
            }
            function middle() { on_nameless_base('inner'); }
            function outer() { on_named_base('middle'); }
            on_nameless_base('outer');"""])
        self.assertEqual([(group["kind"], group["count"], places(group["frames"]))
                          for group in self.row(pid, "--fibers")["fibers"]],
                         [("coroutine", 1, [("on_named_base", None), ("outer", 8)]),
                          ("coroutine", 1, [("on_nameless_base", None), ("middle", 7)])])

    def test_without_phps_allocator_the_row_stays_and_the_cause_is_told(self):
        pid, _ = self.announced(["env", "USE_ZEND_ALLOC=0", *harness.php(), SUSPENDED])
        result = self.succeed([harness.tool(PS), "-p", pid, "--fibers"], env={**os.environ, "COLUMNS": "0"})
        self.assertIn(b"USE_ZEND_ALLOC=0", result.stderr)
        self.assertIn(b"waiting", result.stdout)
        self.assertNotIn(b"No fiber", result.stdout)
