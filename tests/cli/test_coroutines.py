"""Stacks inside the coroutines of Swoole, whose frames an extension of ours imitates."""

import json

import coroutines
import harness
import heaps
import pools
import sampling
import watching

# The recursion fills several pages of the coroutine's VM stack.
JOB = """
    function descend($depth, $work) { $depth ? descend($depth - 1, $work) : $work(); }
    function handle() { $order = 7; descend(DEPTH, 'work'); }
    function work() { echo json_encode(array_column(debug_backtrace(), 'function')), "\\n"; WORK }
    set_time_limit(600);
    BASE('handle');"""


class Coroutines(pools.TestCase):
    def start_job(self, command, base, work="for (;;);", depth=1):
        code = JOB.replace("BASE", base).replace("WORK", work).replace("DEPTH", str(depth))
        php = self.start_worker(code, token=self.token + base, command=command)
        php.backtrace = json.loads(php.stdout.readline())
        return php

    def test_every_engine_and_clock_gives_the_stack_that_php_does(self):
        command = coroutines.php(self)
        for base in coroutines.BASES:
            php = self.start_job(command, base)
            self.assertEqual(php.backtrace, ["work", "descend", "descend", "handle"])
            for target in ["-p", php.pid], ["-P", f"-f {self.token}{base}"]:
                for options in ["--engine=preempt"], ["--engine=remote"], ["--engine=pause"], ["--clock=cpu"]:
                    with self.subTest(base=base, options=target + options):
                        result = self.stackwalk(*target, *options, "-H", 1000, "-l", 10, "-i", 10000)
                        self.assertEqual([sampling.names(sample) for sample in sampling.parse(result.stdout)],
                                         [php.backtrace] * 10)
                        self.assertEqual(sampling.closing_line(result.stderr)[1]["lost"], 0)
            harness.stop(php)

    def test_a_deep_coroutine_on_other_versions(self):
        for version in "8.0", "8.5":
            command = coroutines.php(self, version)
            for base in coroutines.BASES:
                php = self.start_job(command, base, "sleep(600);", depth=300)
                harness.wait_for(lambda: sampling.state(php.pid) == "S", "PHP to sleep")
                sample, = self.samples("-P", f"-f {php.script}", "-l", 1, "-i", 10000)
                self.assertEqual(sampling.names(sample), ["sleep"] + php.backtrace)

    def test_the_other_tools_see_inside_one(self):
        command = coroutines.php(self)
        for base, stored_name in zip(coroutines.BASES, ["on_named_base", "<main>"]):
            php = self.start_job(command, base, "sleep(600);")
            harness.wait_for(lambda: sampling.state(php.pid) == "S", "PHP to sleep")
            watch = watching.Watch(self, "-p", php.pid, "--watch-function=handle", "--action=log")
            self.assertEqual(watching.names(watch.next()), ["watch-function"])
            peeked = self.succeed([harness.tool("php-peek"), "--json", "-p", php.pid, "local::handle()$order"])
            self.assertEqual(json.loads(peeked.stdout)["local::handle()$order"]["value"], 7)
            sample, = self.samples("--phpspy", "-p", php.pid, "-l", 1)
            self.assertEqual(sampling.names(sample), ["sleep", *php.backtrace, stored_name])

    def test_a_stack_that_ends_in_such_a_frame_elsewhere_is_still_rejected(self):
        command = coroutines.php(self)
        for base in "on_stray_named", "on_stray_nameless":
            php = self.start_job(command, base, "sleep(600);")
            harness.wait_for(lambda: sampling.state(php.pid) == "S", "PHP to sleep")
            result = self.stackwalk("-P", f"-f {self.token}{base}", "-i", 100)
            self.assertEqual((result.returncode, result.stdout), (1, b""))
            self.assertIn(b"No stack could be read", result.stderr)


class Memory(heaps.TestCase):
    def test_the_variables_of_suspended_and_running_coroutines_have_their_names(self):
        command = coroutines.php(self)
        for base in coroutines.BASES:
            script = self.dir / f"{base}.php"
            script.write_text(f"""<?php class Waiting {{}} class Deep {{}} class Running {{}}
                function first() {{ for ($i = 0; $i < 500; $i++) $kept[] = new Waiting(); {base}('second'); }}
                function second() {{ descend(300); }}
                function descend($depth) {{ $depth ? descend($depth - 1) : bottom(new Deep()); }}
                function bottom($item) {{ {base}('third'); }}
                function third() {{ $own = new Running(); {heaps.ENDING} }}
                {base}('first');""")
            heap = self.start_heap([script], command).capture()
            self.assertEqual([heap.why(name) for name in ("Waiting", "Deep", "Running")],
                             [{"{coroutines}::first()::$kept[*]": 500}, {"{coroutines}::bottom()::$item": 1},
                              {"third()::$own": 1}])
            self.assert_books_balance(heap)
