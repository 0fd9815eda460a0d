"""heap-diff between two moments of one worker, whose growth PHP itself measures."""

import json

import harness
import heaps

WORKER = """
class Event { public $text; } class Draft {} class Steady {}
class Bus { public static $seen = []; }
function report() { fwrite(STDOUT, memory_get_usage() . "\n"); fgets(STDIN); }
for ($i = 0; $i < 1000; $i++) { $steady[] = new Steady(); $drafts[] = new Draft(); }
$page = str_repeat('p', $i * 1000);
fgets(STDIN);
report();
$page = $drafts = null;
for ($i = 0; $i < 20000; $i++) { Bus::$seen["id $i"] = new Event(); Bus::$seen["id $i"]->text = md5($i); }
report();
"""


class Diff(heaps.TestCase):
    def setUp(self):
        super().setUp()
        heap = self.start_heap(["-r", WORKER]).capture()
        self.before = heap.rmem.rename(self.dir / "before.rmem")
        later = heaps.Heap(heap.process, self.dir).capture()
        self.after = later.rmem
        self.growth = later.usage - heap.usage

    def diff(self, *arguments, **options):
        return harness.run([harness.tool("heap-diff"), *arguments], **options)

    def test_growth_by_class_and_by_path(self):
        diff = json.loads(self.diff("--json", self.before, "-", input=self.after.read_bytes()).stdout)
        self.assertEqual(diff["bytes_delta"], self.growth)
        self.assertEqual([(row["class"], row["count_delta"], row["bytes_delta"]) for row in diff["classes"]],
                         [("Event", 20000, 20000 * 56), ("Draft", -1000, -1000 * 40)])
        paths = {row["path"]: row["bytes_delta"] for row in diff["paths"]}
        self.assertEqual(paths["Bus::$seen[*]->text"], 20000 * 64)
        self.assertLess(paths["$page"], -1000000)
        self.assertTrue(diff["paths"][0]["path"].startswith("Bus::$seen"), diff["paths"][:3])
        self.assertNotIn("$steady", paths)
        self.assertEqual({key: [finding["kind"] for finding in found] for key, found in diff["findings"].items()},
                         {"new": ["dominant_class"], "resolved": ["large_string"], "remaining": []})
        self.assertRegex(self.diff(self.before, self.after).stdout.decode(),
                         r"(?s)grew by.*By path\n[^\n]*\n[^\n]*Bus::\$seen\n"
                         r".*\+20,000 +20,000  Event.*New findings.*Resolved")

    def test_a_graph_does_not_differ_from_itself(self):
        diff = json.loads(self.diff("--json", "--fail-over=0", self.after, self.after).stdout)
        self.assertEqual([diff["classes"], diff["paths"], diff["findings"]["new"], diff["findings"]["resolved"]],
                         [[]] * 4)

    def test_a_leak_whose_finding_changes_kind_is_not_resolved(self):
        heap = self.start_heap(["-r", """
            class Event { public $a; }
            function report() { fwrite(STDOUT, memory_get_usage() . "\n"); fgets(STDIN); }
            for ($i = 0; $i < 9000; $i++) { $log[] = md5($i); }
            fgets(STDIN);
            report();
            for ($i = 0; $i < 90000; $i++) { $log[] = new Event(); }
            report();"""]).capture()
        before = heap.rmem.rename(self.dir / "small.rmem")
        self.assertEqual([finding["kind"] for finding in heaps.report(before)["findings"]], ["choke_point"])
        diff = json.loads(self.diff("--json", before, heaps.Heap(heap.process, self.dir).capture().rmem).stdout)
        self.assertEqual({key: [finding["kind"] for finding in found] for key, found in diff["findings"].items()},
                         {"new": [], "resolved": [], "remaining": ["dominant_class"]})

    def test_fail_over(self):
        self.assertEqual(self.diff(f"--fail-over={self.growth}", self.before, self.after).returncode, 0)
        self.assertEqual(self.diff("--fail-over=0", self.after, self.before).returncode, 0)
        for size in self.growth - 1, "1M":
            result = self.diff(f"--fail-over={size}", self.before, self.after)
            self.assert_refused(result, 1, f"grew by {self.growth} bytes")
            self.assertIn(b"By path", result.stdout)

    def test_bad_usage_and_bad_input(self):
        for arguments in [self.before], ["-", "-"], ["--fail-over=lots", self.before, self.after]:
            self.assert_refused(self.diff(*arguments), 2)
        self.assert_refused(self.diff(self.before, self.after.with_suffix(".rdump")), 1, "heap-graph")
        self.assert_refused(self.diff("-o", self.before, self.before, self.after), 1, "before.rmem")
