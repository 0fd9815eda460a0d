"""PHP reuses addresses. A sample must name the code that is there now."""

import re
import signal
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fpm
import harness
import sampling

# Scripts that differ only in names of equal length, and so are compiled to the same addresses.
# Stale names can agree with each other, so the line of the last call tells which script is running.
CALL_LINES = {"a": 7, "b": 8, "c": 9}
REQUEST = """<?php
%(prelude)s
class Page_%(letter)s {
    function render_%(letter)s() { $until = hrtime(true) + 7000000; while (hrtime(true) < $until); }
}
function handle_%(letter)s() { (new Page_%(letter)s())->render_%(letter)s(); }
%(gap)shandle_%(letter)s();
%(ending)s"""


@harness.per_version
class StaleNames(sampling.TestCase):
    @harness.for_each_php
    def test_code_that_is_freed_and_replaced_is_read_again(self, version):
        for kind in ("closure", "eval", "nested", "include", "callable", "call"):
            seen = Counter()
            for sample in self.samples("-H", 2000, "--", *harness.php(version), harness.workload("reuse.php"),
                                       kind, 0.4, self.dir):
                names = sampling.names(sample)
                if "spin" not in names:
                    continue
                made = sample.frames[names.index("spin") + 1]
                number = (str(made.line) if kind in ("closure", "eval")
                          else re.findall(r"\((\d+)\)", made.file)[-1] if kind == "nested"
                          else made.file[-5] if kind == "include" else made.function[-1])
                self.assertEqual(f"via_{number}", names[-2], (kind, sample.frames))
                if kind == "closure":
                    self.assertTrue(made.function.endswith(f":{number}}}"), made)
                seen[number] += 1
            self.assertEqual(sorted(seen), ["1", "2", "3"], kind)

    def start_with_misleading_heap(self):
        """A PHP in which a pointer to the heap, as a freed block has, reads as the type of an interned string."""
        for _ in range(1000):
            php = self.start([*harness.php(), "-r", "echo PHP_EOL; fgets(STDIN); require $argv[4];",
                              "nested", 600, self.dir, harness.workload("reuse.php")],
                             stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            php.stdout.readline()
            maps = Path(f"/proc/{php.pid}/maps").read_text()
            heaps = re.findall(r"^(\w+)[02468ace]00000-\w+ rw-p 0+ 00:00 0", maps, re.M)
            if heaps and int(heaps[0], 16) >> 8 & 0x4f == 0x46:
                php.stdin.close()
                return php
            harness.stop(php)
        self.skipTest("no heap had such an address: this system's addresses are not random enough")

    def test_a_name_that_was_just_freed_is_not_kept(self):
        seen = Counter()
        for sample in self.samples("-H", 10000, "-l", 15000, "-p", self.start_with_misleading_heap().pid):
            names = sampling.names(sample)
            if "spin" in names:
                number = re.findall(r"\((\d+)\)", sample.frames[names.index("spin") + 1].file)[-1]
                seen[f"via_{number}" in names] += 1
        # A kept name spoils two samples in three from then on. Under load, a read can be torn.
        self.assertLess(seen[False], seen[True] / 100)

    def check_requests(self, version, opcache=False, prelude="", ending=""):
        for letter, line in CALL_LINES.items():
            (self.dir / f"{letter}.php").write_text(REQUEST % {"letter": letter, "prelude": prelude,
                                                               "gap": "\n" * (line - 7), "ending": ending})
        pool = fpm.Pool(self, version, opcache)
        with open(self.dir / "trace", "wb") as trace:
            sampler = self.start([harness.tool("php-stackwalk"), "-q", "-H", 200, "-p", pool.workers()[0]],
                                 stdout=trace)
        # Requests queue up, so that the sampler seldom sees the worker idle between two of them.
        with ThreadPoolExecutor(3) as clients:
            bodies = list(clients.map(pool.get, [self.dir / f"{letter}.php" for letter in "abc" * 50]))
        self.assertEqual(set(bodies), {""})
        sampler.send_signal(signal.SIGTERM)
        sampler.wait(harness.TIMEOUT)

        seen = Counter()
        for sample in sampling.in_code(sampling.parse((self.dir / "trace").read_bytes())):
            text = " ".join(f"{frame.function} {frame.file}" for frame in sample.frames)
            letters = set(re.findall(r"(?<=_)[abc]\b|(?<=/)[abc](?=\.php)", text.replace(str(self.dir), "")))
            self.assertEqual(len(letters), 1, sample.frames)
            letter = letters.pop()
            if "render" in text:
                self.assertEqual(sample.frames[-1].line, CALL_LINES[letter], sample.frames)
                seen[letter] += 1
        self.assertGreater(min(seen[letter] for letter in "abc"), sum(seen.values()) / 6, seen)

    def test_fpm_requests_do_not_share_names(self):
        self.check_requests("8.2", prelude="$time = $_SERVER['REQUEST_TIME'];")

    def test_fpm_requests_do_not_share_names_on_php74(self):
        self.check_requests("7.4", prelude="$time = $_SERVER['REQUEST_TIME'];")

    def test_fpm_requests_that_never_ask_their_start_time_do_not_share_names(self):
        self.check_requests("8.4")

    def test_fpm_requests_do_not_share_names_across_opcache_resets(self):
        self.check_requests("8.2", opcache=True, ending="opcache_reset();")
