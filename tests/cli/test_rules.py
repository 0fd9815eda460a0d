"""A user's file of rules: what its paths reach, and how a mistake in it is refused."""

from collections import defaultdict

import harness
import sampling

RULES = r"""# Each value is :raw, so that it is seen as PHP has it.
cache App\Order::* __METHOD__:short:upper
none App\Order::ignored
cache \app\ORDER::Properties $this->total:raw+" "+$this->hidden:raw+" "+$this->lines[1]['sku']:raw
cache App\arguments $1:raw+" "+$2:raw+" "+$third:raw   # a comment
cache App\undeclared $2:raw|"only "+$1:raw
cache App\locals,
      App\extracted
      # a comment inside a row
      $name:raw|$made:raw

cache App\items $1[FY]:raw+" "+$1["7"]:raw+" "+$1[-1]:raw+" "+$1["a b"]:raw+" #"|"none"
cache App\classes $1->customer::class+" "+$1::class:short+" "+$2::class+" "+$1->dynamic:raw
cache App\total $1->total:raw
cache App\guarded $1{Other}->total:raw|$1->shared:raw|$1{\App\Base}->total:raw
cache App\conditional "otherwise"
cache App\conditional "never" if=$flag
cache App\globals $GLOBALS[order]->lines[0][sku]:raw
cache App\generated $word:raw"""

EXPECTED = {
    r"App\Order::properties": "cache 12 of the parent second",
    r"App\Order::anyMethod": "cache ANYMETHOD",
    r"App\Order::ignored": "sleep usleep",
    r"App\arguments": "cache first second default",
    r"App\undeclared": "cache only first",
    r"App\locals": "cache lower",
    r"App\extracted": "cache by extract",
    r"App\items": "cache wanted seven negative 1.500000 #",
    r"App\classes": r"cache App\Base Order class@anonymous added later",
    r"App\total": "cache 12",
    r"App\guarded": "cache 12",
    r"App\conditional": "cache otherwise",
    r"App\globals": "cache first",
    r"App\generated": "cache in a generator",
}

MISTAKES = [
    ("query f $1", 1, "'query' is no kind of row"),
    ("\n# note\nsql", 3, "a function's name is missing"),
    ("sql f,\n", 1, "a function's name is missing"),
    ("sql f $1\n$2", 2, "a line that goes on with a row is indented"),
    ("sql a\n  $1\nsql {closure} $1", 3, "a closure cannot be named"),
    ("sql f\n\n  $1->", 3, "expected a name at the end"),
    ("sql f $1[key", 1, "expected ]"),
    ('sql f "open', 1, 'expected "'),
    ("sql f $0", 1, "$1 to $255"),
    ("sql f query", 1, "expected a path such as $1"),
    ("sql f $1 | $2", 1, "Write a value without blanks"),
    ("sql f $1:lower", 1, "after the colon at 'lower'"),
    ("sql f $1.struct.at(nowhere)", 1, "'nowhere' is neither"),
    ("sql f pattern=$1", 1, "has no field pattern"),
    ("job f colour=$1", 1, "'colour' is no field"),
    ("job f $1->größe", 1, "must be ASCII"),
    ("offset place 8=1", 1, "such as 8.1-8.4=136"),
    ("sql f $1" + "->next" * 200, 1, "over 128 steps"),
    ("sql f $1\n" * 9, 9, "over 8 rows"),
    ("  sql f $1\n  http g $1", 2, "'http' begins a row"),
    ("# note\rsql f $1\r", 1, "with LF or CRLF"),
    ("sql f $1".encode("utf-16"), 1, "Save it as UTF-8"),
]


class Rules(sampling.TestCase):
    def check_paths(self, version, engine, text=RULES):
        rules = self.dir / "my.rules"
        rules.write_text(text, newline="")
        seen = defaultdict(set)
        for nap_us in 3000, 20000, 200000:
            for sample in self.samples("--engine", engine, "--rules", rules, "-H", 2000, "--", *harness.php(version),
                                       harness.workload("rule_paths.php"), nap_us):
                # The kind alone is what a read says that PHP ran through.
                if sample.frames[0].function == "usleep" and " " in sample.comments["call"]:
                    seen[sample.frames[2].function].add(sample.comments["call"])
            if len(seen) == len(EXPECTED):
                break
        self.assertEqual(seen, {function: {call} for function, call in EXPECTED.items()})

    def test_paths_reach_every_kind_of_value(self):
        for version in "7.3", "8.1", "8.5":
            for engine in "preempt", *sampling.BPF:
                with self.subTest(version=version, engine=engine):
                    self.check_paths(version, engine)

    def test_a_file_from_a_windows_editor_means_the_same(self):
        self.check_paths("8.2", "preempt", "\ufeff" + RULES.replace("\n", "\r\n").replace("cache ", "cache\t") + "\r\n")

    def test_a_mistake_is_refused_with_its_line_before_anything_runs(self):
        rules, mark = self.dir / "my.rules", self.dir / "has run"
        for text, line, phrase in MISTAKES:
            with self.subTest(text[:40]):
                rules.write_bytes(text if isinstance(text, bytes) else text.encode())
                self.assert_refused(self.stackwalk("--rules", rules, "--", "touch", mark), 1,
                                    f"{rules}: line {line}: ", phrase)
        self.assertFalse(mark.exists())
