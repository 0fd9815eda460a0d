"""Stacks that are far larger than any real one cost bounded memory."""

import harness
import sampling

NAME_BYTES = 200_000


class Limits(sampling.TestCase):
    def start_large(self, code):
        return self.start_asleep(f"$name = str_repeat('x', {NAME_BYTES}); {code}",
                                 harness.php() + ["-dmemory_limit=-1"])

    def test_a_recursion_with_a_huge_name_is_cut_and_marked(self):
        php = self.start_large(r'eval("function $name(\$n) { \$n ? $name(\$n - 1) : sleep(600); }"); $name(1000);')
        names = sampling.names(self.samples("-p", php.pid, "-l", 1)[0])
        self.assertEqual(len(names), 1 + (64 << 20) // NAME_BYTES)
        self.assertEqual((names[0], {len(name) for name in names[1:-1]}, names[-1]),
                         ("sleep", {NAME_BYTES}, "<elided>"))

    def test_too_many_huge_names_are_refused_with_a_way_out(self):
        # The class's name is in memory once, and in every method's frame.
        php = self.start_large("""
            $methods = 'static function m1000() { sleep(600); }';
            for ($i = 0; $i < 1000; $i++)
                $methods .= "static function m$i() { self::m" . ($i + 1) . '(); }';
            eval("class $name { $methods }");
            $name::m0();""")
        self.assert_refused(self.stackwalk("-p", php.pid, "-l", 1), 1, f"pid {php.pid}: ", "64 MiB", "-n")
        names = sampling.names(self.samples("-p", php.pid, "-l", 1, "-n", 3)[0])
        self.assertEqual([name[NAME_BYTES:] or name for name in names], ["sleep", "::m1000", "::m999"])
