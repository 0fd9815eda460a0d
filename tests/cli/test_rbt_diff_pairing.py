"""rbt-diff: code without a name, across files, edits, deploys and versions of PHP."""

import json

import flames
import harness
import traces
from traces import text


def routes(root, closures, spelling="{{closure:{line}}}"):
    """`closures` has the line, the callee or None, and the samples of each in routes.php."""
    file = f"{root}/routes.php"
    return "".join(text(*[callee] * bool(callee), f"{spelling.format(file=file, line=line)} {file}:{line}",
                        f"Router::run {root}/src/Router.php:9", f"<main> {root}/public/index.php:3") * count
                   for line, callee, count in closures)


A, B, C = (f"{name} <internal>:-1" for name in "abc")


class Pairing(traces.TestCase):
    def diff(self, before, after, *args):
        return self.output_of("rbt-diff", after, *args, self.file("before", before), "-")

    def changes(self, before, after, *args):
        """The total shares, in percent, of whatever changed."""
        return {row["function"]: (round(100 * row["before_share"]), round(100 * row["after_share"]))
                for row in json.loads(self.diff(before, after, "--json", *args))["rows"]
                if row["before_share"] != row["after_share"]}

    def test_closures_on_one_line_of_two_files_are_two_functions(self):
        def trace(slow):
            return "".join(text(f"{{closure:3}} /app/{name}.php:4", "<main> /app/index.php:2") * count
                           for name, count in (("a", slow), ("b", 100 - slow)))
        self.assertEqual(self.changes(trace(20), trace(80)),
                         {"{closure:3} /app/a.php": (20, 80), "{closure:3} /app/b.php": (80, 20)})

    def test_another_folder_and_another_php_change_nothing(self):
        closures = [(5, A, 30), (10, None, 70)]
        spellings = ["App\\{{closure:{line}}}", "{{closure:{file}:{line}}}", "App\\{{closure}}",
                     "{{closure}}({file}:{line}-99)"]
        for old, new in [("/srv/releases/41", "/srv/releases/42"), ("/app", "/home/me/app")]:
            for spelling in spellings:
                for args in [], ["--lines"]:
                    self.assertEqual(self.changes(routes(old, closures, spelling), routes(new, closures, spellings[1]),
                                                  *args), {}, (old, spelling, args))
            self.assertIn(f"{old} is compared with {new}",
                          self.diff(routes(old, closures), routes(new, closures)).decode())

    def test_closures_that_moved_are_followed_even_onto_each_others_lines(self):
        for callees in [A, B, C], [None] * 3:
            before = routes("/r/41", zip([5, 10, 15], callees, [10, 30, 60]))
            after = routes("/r/42", zip([10, 15, 20], callees, [40, 30, 30]))
            changes = {name: shares for name, shares in self.changes(before, after).items() if len(name) > 1}
            self.assertEqual(changes, {"{closure:10} /r/42/routes.php (was line 5)": (10, 40),
                                       "{closure:20} /r/42/routes.php (was line 15)": (60, 30)})
        self.assertIn(b"3 closures are each paired", self.diff(before, after))
        paths = flames.weights(self.diff(before, after, "--flamegraph"))
        self.assertEqual(sum("{closure" in path for path in paths), 3)

    def test_code_that_a_moved_eval_runs_is_the_same_code(self):
        def trace(root, line):
            code = f"{root}/a.php({line}) : eval()'d code:1"
            return text(f"{{closure:1}} {code}", f"<main> {code}", f"<main> {root}/a.php:{line}") * 9
        self.assertEqual(self.changes(trace("/r/41", 12), trace("/r/42", 14)), {})

    def test_a_closure_that_was_put_in_is_new_and_its_neighbour_has_moved(self):
        changes = self.changes(routes("/r", [(5, A, 50), (10, B, 50)]),
                               routes("/r", [(5, A, 50), (10, C, 25), (14, B, 25)]))
        self.assertEqual(changes, {"{closure:10} /r/routes.php": (0, 25), "c": (0, 25),
                                   "{closure:14} /r/routes.php (was line 10)": (50, 25), "b": (50, 25)})

    def test_closures_that_only_one_trace_sampled_stay_apart(self):
        changes = self.changes(routes("/r", [(5, A, 100)]), routes("/r", [(50, B, 100)]))
        self.assertEqual((changes["{closure:5} /r/routes.php"], changes["{closure:50} /r/routes.php"]),
                         ((100, 0), (0, 100)))
        self.assertEqual(self.changes(routes("/r", [(5, None, 1), (10, None, 99)]),
                                      routes("/r", [(10, None, 99), (15, None, 1)])),
                         {"{closure:5} /r/routes.php": (1, 0), "{closure:15} /r/routes.php": (0, 1)})

    def test_files_of_one_name_in_one_deploy_stay_apart(self):
        def trace(module, entry):
            return text(f"<main> /app/{module}/config.php:2", "load /app/load.php:2", f"<main> {entry}/index.php:2")
        self.assertEqual(set(self.changes(trace("cart", "/app"), trace("mail", "/app/admin"))),
                         {"<main> /app/cart/config.php", "<main> /app/mail/config.php",
                          "<main> /app/index.php", "<main> /app/admin/index.php"})

    def test_a_real_closure_that_moved_and_slowed_in_a_copy_of_its_script(self):
        def record(version, name, margin, slow_us):
            script = self.file(name, f"""<?php {margin}
                $slow = function () {{ usleep({slow_us}); }};
                $steady = function () {{ time_nanosleep(0, 150000000); }};
                $slow(); $steady();""")
            return self.output_of("php-stackwalk", b"", "-H", 500, "--", *harness.php(version), script)
        changes = self.changes(record("8.2", "old.php", "", 50000), record("8.5", "new.php", "\n", 400000))
        before, after = changes[f"{{closure:{self.dir}/new.php:3}} (was line 2)"]
        self.assertTrue(0 < before < after, changes)
        self.assertEqual([name for name in changes if "old.php" in name], [])
