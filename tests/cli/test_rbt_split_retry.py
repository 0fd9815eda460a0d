"""rbt-split --retry."""

import harness
import traces
from traces import text


def windows(*seconds):
    return "".join(text("f", trace_ts=second) for second in seconds)


class Retry(traces.TestCase):
    def options(self, command, *more):
        return ["--every=1s", "-o", self.dir / "pieces", f"--exec=echo $RBT_FROM >> {self.dir}/log; {command}", *more]

    def tries(self):
        log = self.dir / "log"
        return [int(line) for line in log.read_text().split()] if log.exists() else []

    def kept(self):
        return sorted(int(path.name.split("-")[1]) for path in (self.dir / "pieces").glob("*.rbt"))

    def test_only_status_75_is_tried_again_and_it_holds_up_no_other_piece(self):
        command = f"case $RBT_FROM in 10) exit 75;; 20) exit 1;; 30) test -e {self.dir}/up || exit 75;; esac"
        splitter = self.start_tool("rbt-split", *self.options(command, "--retry=20ms"))
        traces.feed(splitter, windows(10, 20, 30, 40))
        harness.wait_for(lambda: 40 in self.tries() and self.tries().count(30) > 1, "retries")
        self.file("up", "")
        harness.wait_for(lambda: self.kept() == [1, 2], "the third piece to go")
        messages = splitter.communicate(timeout=harness.TIMEOUT)[1]
        self.assertEqual((splitter.returncode, self.kept(), self.tries().count(20)), (1, [1, 2], 1))
        self.assertIn(b"2 pieces were not delivered", messages)

    def test_the_end_of_the_input_waits_for_no_pause(self):
        command = f"test -e {self.dir}/up || exit 75"
        splitter = self.start_tool("rbt-split", *self.options(command, "--retry=1h"))
        traces.feed(splitter, windows(10, 20))
        for _ in range(2):
            self.assertIn(b"try later", splitter.stderr.readline())
        self.file("up", "")
        splitter.communicate(timeout=harness.TIMEOUT)
        self.assertEqual((splitter.returncode, self.tries(), self.kept()), (0, [10, 20, 10, 20], []))

    def test_keep_counts_a_rewritten_piece_and_deletes_the_oldest(self):
        command = 'truncate --size=4K "$RBT_PIECE"; exit 75'
        splitter = self.start_tool("rbt-split", *self.options(command, "--retry=1h", "--keep=10K"))
        traces.feed(splitter, windows(10, 20, 30))
        harness.wait_for(lambda: self.kept() == [2, 3], "the oldest piece to go")
        self.assertIn(b"deleted undelivered", splitter.communicate(timeout=harness.TIMEOUT)[1])

    def test_without_the_option_75_is_a_failure_like_any_other(self):
        result = self.run_tool("rbt-split", windows(10), *self.options("exit 75"))
        self.assertEqual((result.returncode, self.tries()), (1, [10]))
        self.assert_refused(self.run_tool("rbt-split", "", "--every=1s", "-o", self.dir, "--retry=1s"), 2, "--exec")
