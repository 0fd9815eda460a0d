"""rbt-split. Each piece is read alone by the independent reader."""

import os
import resource
import signal
import subprocess

import harness
import rbt_format
import traces
from rbt_format import EXAMPLE_A, EXAMPLE_B
from traces import feed, text

NOON = 1772366400


def numbered(count):
    return "".join(text(f"f{n}", "main", trace_ts=NOON + n, pid=1 + n % 40) for n in range(count))


def leaves(samples):
    return [sample.frames[0].function for sample in samples]


class Split(traces.TestCase):
    def setUp(self):
        super().setUp()
        self.folder = self.dir / "pieces"

    def split(self, data, *args, **options):
        return self.run_tool("rbt-split", data, "-o", self.folder, *args, cwd=self.dir, **options)

    def start_split(self, *args):
        return self.start_tool("rbt-split", "-o", self.folder, *args, cwd=self.dir)

    def paths(self):
        return sorted(self.folder.glob("piece-*.rbt"))

    def pieces(self):
        return [rbt_format.samples(path.read_bytes()) for path in self.paths()]

    def test_windows_follow_the_samples_times(self):
        times = {"a": 7, "b": 10, "c": 9.9, "d": 19.9, "e": 3600, "f": 8}
        self.split("".join(text(name, trace_ts=NOON + time) for name, time in times.items()), "--every=10s")
        self.assertEqual(list(map(leaves, self.pieces())), [["a", "c"], ["b", "d"], ["e"], ["f"]])
        self.assertEqual(self.paths()[0].name, "piece-00000001-20260301T120007Z.rbt")

    def test_pieces_by_size_add_up_to_the_trace_with_its_periods(self):
        data = (EXAMPLE_A + EXAMPLE_B) * 20
        self.split(data, "--size=300")

        def facts(sample):
            return sample.frames, sample.pid, sample.annotations, sample.period_us, sample.metadata.get("host")

        self.assertEqual(list(map(facts, sum(self.pieces(), []))), list(map(facts, rbt_format.samples(data))))
        self.assertTrue(all(300 <= path.stat().st_size < 450 for path in self.paths()[:-1]))

    def test_pieces_by_pid_with_enough_descriptors_and_too_few(self):
        self.split(numbered(120), "--by-pid")
        self.assertEqual([[s.pid for s in piece] for piece in self.pieces()], [[pid] * 3 for pid in range(1, 41)])
        self.folder = self.dir / "few"
        self.split(numbered(120), "--by-pid", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (24, 24)))
        self.assertCountEqual(leaves(sum(self.pieces(), [])), [f"f{n}" for n in range(120)])

    def test_only_the_newest_bytes_are_kept_across_runs(self):
        self.folder.mkdir()
        notes = self.file("pieces/notes.rbt", bytes(9999))
        for count in (2000, 1000):
            result = self.split(numbered(count), "--keep=8K")
            self.assertEqual((result.returncode, result.stderr), (0, b""))
            self.assertTrue(5 << 10 < sum(path.stat().st_size for path in self.paths()) <= 8 << 10)
            kept = leaves(sum(self.pieces(), []))
            self.assertEqual(kept, [f"f{n}" for n in range(count - len(kept), count)])
        self.assertTrue(notes.exists())

    def test_its_own_pieces_are_not_taken_as_input(self):
        self.split(numbered(40), "--by-pid")
        paths = self.paths()
        self.assert_refused(self.split(b"", "--keep=1K", *paths), 1, str(paths[0].name), "another folder")
        with open(paths[1], "rb") as piece:
            self.assert_refused(subprocess.run([harness.tool("rbt-split"), "--keep=1K", "-o", self.folder], stdin=piece,
                                               capture_output=True, timeout=harness.TIMEOUT), 1, paths[1].name)
        self.assertEqual(self.paths(), paths)
        self.output_of("rbt-split", b"", "--size=1M", "-o", self.dir / "other", *paths)

    def test_a_closed_pipe_ends_an_endless_run_and_loses_no_piece(self):
        process = self.start_split("--size=1", "--exec=cat")
        process.stdout.close()
        feed(process, numbered(3))
        self.assertEqual(process.wait(harness.TIMEOUT), 1)
        self.assertRegex(process.stderr.read().decode(), r"no reader.*\n.*3 pieces were not delivered")
        self.assertEqual(leaves(sum(self.pieces(), [])), ["f0", "f1", "f2"])

    def test_the_command_gets_each_piece_and_no_name_from_the_trace(self):
        data = "".join(text("$(:>x);`:>x` /'\";:>x:1", uri="$(:>x)", trace_ts=NOON + n + .5, pid=7) for n in range(4))
        result = self.run_tool("rbt-split", data, "--every=2s", "--by-pid",
                               "--exec=cat >>all; echo $RBT_FROM $RBT_UNTIL $RBT_PID $RBT_SAMPLES",
                               cwd=self.dir, env={**os.environ, "TMPDIR": str(self.dir)})
        self.assertEqual(result.stdout.decode(), f"{NOON} {NOON + 2} 7 2\n{NOON + 2} {NOON + 4} 7 2\n")
        self.assertEqual(leaves(rbt_format.samples((self.dir / "all").read_bytes())), ["$(:>x);`:>x`"] * 4)
        self.assertEqual((result.returncode, os.listdir(self.dir)), (0, ["all"]))

    def test_a_piece_stays_when_its_command_fails_or_hangs(self):
        result = self.split(numbered(3), "--by-pid", "--exec-timeout=1s",
                            "--exec=case $RBT_PID in 1) exit 3;; 3) sleep 600 | cat;; esac")
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr.decode(), r"pid1.rbt: .* status 3.*\n.*pid3.rbt: .* out of time.*\n.*2 pieces")
        self.assertEqual(list(map(leaves, self.pieces())), [["f0"], ["f2"]])

    def test_a_stuck_command_does_not_stall_the_input_and_every_loss_is_named(self):
        with open(self.dir / "messages", "wb") as messages:
            process = self.start([harness.tool("rbt-split"), "-o", self.folder, "--every=100s", "--keep=20K",
                                  "--exec=until [ -e go ]; do [ -d pieces ] || exit; sleep .01; done; cat >>all"],
                                 stdin=subprocess.PIPE, stderr=messages, cwd=self.dir)
        feed(process, numbered(5000))
        self.file("go", "")
        process.communicate(timeout=harness.TIMEOUT)
        delivered = len(rbt_format.samples((self.dir / "all").read_bytes()))
        lost = (self.dir / "messages").read_text().count("deleted undelivered")
        self.assertEqual((process.returncode, delivered + 100 * lost), (1, 5000))

    def test_a_file_waits_for_the_command_rather_than_lose_pieces(self):
        result = self.split(b"", "--keep=2K", "--exec=cat >>all", self.file("t", numbered(200)))
        self.assertEqual((result.returncode, result.stderr), (0, b""))
        self.assertEqual(leaves(rbt_format.samples((self.dir / "all").read_bytes())), [f"f{n}" for n in range(200)])

    def test_a_piece_of_real_php_is_finished_when_no_more_samples_come(self):
        php = self.start([*harness.php(), "-r", "function nap() { sleep(600); } nap();"])
        process = self.start_split("--every=100ms")
        self.succeed([harness.tool("php-stackwalk"), "-p", php.pid, "-l20", "-dt", "-f", "sleep"],
                     stdout=process.stdin)
        harness.wait_for(lambda: leaves(sum(self.pieces(), [])) == ["sleep"] * 20, "finished pieces")
        self.assertGreater(len(self.paths()), 1)
        self.assert_refused(self.split(b"", "--size=1M"), 1, "another rbt-split")
        self.assertIsNone(process.poll())

    def test_the_last_piece_is_delivered_after_a_signal(self):
        process = self.start_split("--every=1h", "--exec=cat")
        feed(process, numbered(1))
        process.send_signal(signal.SIGTERM)
        output, errors = process.communicate(text("last", trace_ts=NOON + 1).encode())
        self.assertEqual((process.returncode, leaves(rbt_format.samples(output)), errors), (0, ["f0", "last"], b""))

    def test_a_file_that_cannot_grow_is_an_error_and_stays_readable(self):
        result = self.split(numbered(5000), "--size=1M",
                            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000)))
        self.assert_refused(result, 1, "cannot write")
        self.assertEqual(leaves(self.pieces()[0])[:50], [f"f{n}" for n in range(50)])

    def test_empty_input_missing_facts_and_bad_usage(self):
        result = self.split(b"", "--every=1s", "--exec=echo ran")
        self.assertEqual((result.returncode, result.stdout, result.stderr), (0, b"", b""))
        self.assert_refused(self.split(text("a"), "--every=1s"), 1, "-d t")
        self.assert_refused(self.split(text("a"), "--by-pid"), 1, "-d p")
        self.assertEqual(os.listdir(self.folder), [])
        for args in [[], ["--every=0"], ["--size=big"], ["--size=1M", "--keep=1M"], ["--by-pid", "--exec="]]:
            self.assert_refused(self.split(b"", *args), 2, "--help")
        self.assert_refused(self.run_tool("rbt-split", b"", "--by-pid"), 2, "-o FOLDER")
