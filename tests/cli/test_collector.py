"""The <gc> frame, against PHP's own clock and against stacks whose shape the script fixes."""

import json
from collections import Counter

import harness
import sampling
import threads

CLASSES = """
    class Nap { function __destruct() { sleep(600); } }
    class Cycle { public $self; function __construct() { $this->self = $this; } function __destruct() { new Nap; } }
    class Trigger { public $what; function __destruct() { ($this->what)(); } }
    function when_freed($what) { $one = new Trigger; $one->what = $what; $two = $one; unset($two, $one); }
    function request() { new Cycle; gc_collect_cycles(); }
    function litter() { for (;;) { $node = new stdClass; $node->self = $node; } }
    function provoke() { new Cycle; litter(); }
"""
CALLED = "<gc> Cycle::__destruct Nap::__destruct sleep"


def stack(sample):
    return " ".join(reversed(sampling.names(sample)))


def with_thread_safe(test):
    test.versions = harness.PHP_VERSIONS + [threads.ZTS]
    return test


@harness.per_version
class CollectorShare(sampling.TestCase):
    needs_quiet = True

    @with_thread_safe
    def test_the_collector_has_the_share_that_php_measures(self, version):
        report = self.dir / "report.json"
        samples = self.samples("-H", 3000, "--", *harness.php(version), harness.workload("collector.php"), 0.5, report)
        stacks = Counter(map(stack, samples))
        ours = {"on_request": stacks.pop("<main> on_request gc_collect_cycles <gc>", 0),
                "automatic": stacks.pop("<main> automatic litter <gc>", 0) + stacks.pop("<main> automatic <gc>", 0)}
        for kind, share in json.loads(report.read_text()).items():
            self.assertAlmostEqual(ours[kind] / len(samples), share, delta=share / 2, msg=kind)
        self.assertEqual([text for text in stacks if "<gc>" in text], [])


@harness.per_version
class Collector(sampling.TestCase):
    def stack_of(self, code, version="8.2", *options):
        php = self.start_asleep(CLASSES + code, harness.php(version))
        sample, = self.samples("-p", php.pid, "-l", 1, *options)
        return stack(sample)

    @with_thread_safe
    def test_the_collector_is_outside_the_destructors_that_it_calls(self, version):
        for code, expected in [
                ("request();", f"<main> request gc_collect_cycles {CALLED}"),
                ("provoke();", f"<main> provoke litter {CALLED}"),
                ("when_freed('provoke');", f"<main> when_freed Trigger::__destruct provoke litter {CALLED}"),
                ("gc_collect_cycles(); new Nap;", "<main> Nap::__destruct sleep")]:
            self.assertEqual(self.stack_of(code, version), expected)

    @with_thread_safe
    def test_the_collector_is_inside_a_destructor_that_sets_it_off(self, version):
        # Each time, the trigger is the last of many roots that are in use.
        php = self.start_php(CLASSES + """
            for ($i = 0; $i < 5000; $i++) $kept[] = (object)['list' => [new stdClass, new stdClass]];
            for (set_time_limit(600);;) { foreach ($kept as $root); when_freed('gc_collect_cycles'); }""",
                             harness.php(version))
        stacks = Counter(map(stack, self.samples("-p", php.pid, "--clock=cpu", "-H", 3000, "-l", 300)))
        inside = stacks.pop("<main> when_freed Trigger::__destruct gc_collect_cycles <gc>")
        self.assertLess(sum(count for text, count in stacks.items() if "<gc>" in text), inside / 5, stacks)

    @with_thread_safe
    def test_a_script_without_collections_has_no_collector(self, version):
        php = self.start_php("for (set_time_limit(600); !gc_status()['runs'];) $list = [new stdClass];",
                             harness.php(version))
        samples = self.samples("-p", php.pid, "-H", 3000, "-l", 200)
        self.assertEqual(len(samples), 200)
        self.assertLessEqual(set(map(stack, samples)), {"<main>", "<main> gc_status", "<main> set_time_limit"})

    def test_the_collector_is_outside_its_own_fiber(self):
        self.assertEqual(self.stack_of("(new Fiber('request'))->start();", "8.4"),
                         "<main> Fiber::start request gc_collect_cycles <gc> gc_destructor_fiber "
                         "Cycle::__destruct Nap::__destruct sleep")

    def test_a_depth_limit_does_not_move_the_collector(self):
        code = """function down($n) { $n ? down($n - 1) : sleep(600); }
            class Deep extends Cycle { function __destruct() { down(100); } }
            new Deep; gc_collect_cycles();"""
        self.assertEqual(self.stack_of(code, "8.2", "-n", 2), "down sleep")

    def test_a_fatal_error_ends_the_collector(self):
        code = """class Fatal extends Cycle { function __destruct() { trigger_error('', E_USER_ERROR); } }
            function last() { sleep(600); }
            ini_set('display_errors', 0); register_shutdown_function('last'); new Fatal; gc_collect_cycles();"""
        self.assertEqual(self.stack_of(code), "last sleep")

    def test_phpspy_has_no_collector_frame(self):
        self.assertEqual(self.stack_of("request();", "8.2", "--phpspy"),
                         "<main> request gc_collect_cycles Cycle::__destruct Nap::__destruct sleep")

    def test_native_frames_take_the_place_of_the_collector_frame(self):
        if b"libdw" in self.stackwalk("--native", "--", "true").stderr:
            self.skipTest("built without libdw")
        names = self.stack_of("request();", "8.2", "--native").split()
        self.assertIn("Cycle::__destruct", names)
        self.assertNotIn("<gc>", names)

    def test_each_thread_has_its_own_collector(self):
        host = threads.Host(self)
        collecting = host.add("worker", CLASSES + "request();")
        other = host.add_sleeper("other")
        for thread, expected in [(collecting, f"<main> request gc_collect_cycles {CALLED}"),
                                 (other, "<main> other sleep")]:
            self.assertEqual([stack(sample) for sample in self.samples("-p", thread.tid, "-l", 1)], [expected])
