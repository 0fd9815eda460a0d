"""rbt-encode at the end of a live pipe: prompt writes, and signals."""

import signal
import subprocess
import time

import harness
import rbt_format
import traces
from traces import feed, text

SAMPLE = text("sleep", "main")


class Live(traces.TestCase):
    def setUp(self):
        super().setUp()
        self.trace = self.dir / "t.rbt"

    def start_encoder(self, **options):
        encoder = self.start_tool("rbt-encode", "-o", self.trace, **options)
        feed(encoder, SAMPLE)
        self.wait_for_samples(1)
        return encoder

    def written(self):
        return len(rbt_format.samples(self.trace.read_bytes()))

    def wait_for_samples(self, count):
        harness.wait_for(lambda: self.written() == count, f"{count} samples in the file")

    def assert_finished(self, count):
        self.assertEqual(self.written(), count)
        self.assertTrue(rbt_format.segments(self.trace.read_bytes())[-1].ended)

    def test_an_unchanging_stack_reaches_the_file_for_two_bytes_a_write(self):
        encoder = self.start_encoder()
        size = self.trace.stat().st_size
        for batch in range(1, 6):
            feed(encoder, SAMPLE * 40)
            self.wait_for_samples(1 + 40 * batch)
        # A pause after the first sample costs two more.
        self.assertIn(self.trace.stat().st_size - size, (5 * 2, 6 * 2))

    def test_input_that_never_pauses_is_written_too(self):
        producer = self.start(["yes", SAMPLE[:-1]], stdout=subprocess.PIPE)
        self.start([harness.tool("rbt-encode"), "-o", self.trace], stdin=producer.stdout)
        harness.wait_for(lambda: self.trace.exists() and self.analyze(self.trace.read_bytes())["samples"] > 1,
                         "samples in the file")
        self.assertLess(self.trace.stat().st_size, 30_000)

    def test_the_last_batch_is_kept_after_a_signal(self):
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            encoder = self.start_encoder()
            encoder.send_signal(number)
            time.sleep(0.05)
            self.assertEqual(encoder.communicate(SAMPLE.encode() * 9), (b"", b""))
            self.assertEqual(encoder.returncode, 0)
            self.assert_finished(10)

    def test_a_producer_that_never_closes_is_given_up_on(self):
        encoder = self.start_encoder()
        feed(encoder, SAMPLE + "0 unfinished /a.php:1\n")
        encoder.terminate()
        self.assertEqual(encoder.wait(harness.TIMEOUT), -signal.SIGTERM)
        self.assertIn(b"interrupted", encoder.stderr.read())
        self.assert_finished(2)

    def test_repeated_signals_end_endless_input_with_a_finished_file(self):
        producer = self.start(["yes", SAMPLE[:-1]], stdout=subprocess.PIPE)
        encoder = self.start([harness.tool("rbt-encode"), "-o", self.trace], stdin=producer.stdout,
                             stderr=subprocess.DEVNULL)
        harness.wait_for(lambda: self.trace.exists() and self.trace.stat().st_size, "a sample")
        harness.wait_for(lambda: encoder.send_signal(signal.SIGINT) or encoder.poll(), "the end")
        self.assertEqual(encoder.returncode, -signal.SIGINT)
        self.assertEqual(list(rbt_format.events(self.trace.read_bytes()))[-1].type, rbt_format.SEGMENT_END)

    def test_nohup_is_respected(self):
        encoder = self.start_encoder(preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
        for _ in range(2):
            encoder.send_signal(signal.SIGHUP)
            time.sleep(0.2)
        encoder.communicate(SAMPLE.encode())
        self.assertEqual(encoder.returncode, 0)
        self.assert_finished(2)

    def test_a_full_disk_ends_it_while_the_input_is_idle(self):
        encoder = self.start_tool("rbt-encode", "-o", "/dev/full")
        feed(encoder, SAMPLE)
        self.assertEqual(encoder.wait(harness.TIMEOUT), 1)
        self.assertEqual(encoder.stderr.read().count(b"No space left"), 1)
