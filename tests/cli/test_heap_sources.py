"""Where a heap's classes and closures were declared, against PHP's own reflection."""

import harness
import heaps

CODE = r"""
    class Thing {}
    function listener($payload) {
        return function () use ($payload) {};
    }
    function wrap($inner) {
        return function () use ($inner) {};
    }
    for ($i = 0; $i < 3000; $i++) { $listeners[] = listener(str_pad("$i", 900)); }
    for ($i = 0; $i < 500; $i++) { $subject = wrap($subject); }
    $others = [new Thing(), new ArrayObject(), Closure::fromCallable('strlen')];
    file_put_contents(__DIR__ . '/lines', implode(' ', [(new ReflectionClass('Thing'))->getStartLine(),
        (new ReflectionFunction($listeners[0]))->getStartLine(), (new ReflectionFunction($subject))->getStartLine()]));
"""


@harness.per_version
class Sources(heaps.TestCase):
    @harness.for_each_php
    def test_classes_and_closures_have_their_places(self, version):
        heap = self.script(CODE, harness.php(version, opcache=version in ("7.4", "8.2")))
        file = str(self.dir / "script0.php")
        thing, listener, wrapper = map(int, (self.dir / "lines").read_text().split())
        report = heap.report()
        places = {row["class"]: (row.get("file"), row.get("line")) for row in report["classes"]}
        self.assertEqual((places["Thing"], places["ArrayObject"]), ((file, thing), (None, None)))
        self.assertEqual([(row["file"], row["line"], row["count"]) for row in report["closures"]],
                         [(file, listener, 3000), (file, wrapper, 500)])
        self.assertIn(f"{file}:{listener}", [item["facts"].get("declared_at") for item in report["findings"]])
        self.assertRegex(self.succeed([harness.tool("heap-report"), heap.rmem]).stdout.decode(),
                         rf"Closures\n.*\n.* 3,000 +{file}:{listener}\n")
        # Each of these retains all the earlier ones.
        freed = heap.drop_subject()["freed"]
        self.assertAlmostEqual(report["closures"][1]["retained_bytes"], freed, delta=freed / 100)
