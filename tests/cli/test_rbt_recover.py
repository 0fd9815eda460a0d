"""rbt-recover. What it keeps is compared with what the independent reader finds in the whole files."""

import gzip
import random
import zlib

import rbt_format
import traces
from rbt_format import CHECKPOINT, COMPACT, EXAMPLE_A, EXAMPLE_B, REPEAT, definitions, event, header, samples
from traces import text


class Recover(traces.TestCase):
    def recover(self, data, *args):
        return samples(self.output_of("rbt-recover", data, *args))

    def trace(self, name, period_us, count=300):
        pick = random.Random(name).randrange
        return self.encode("".join(text(f"{name}{pick(9)}", "main", uri=f"/{pick(40)}", period_us=period_us,
                                        trace_ts=1000 + n / 100, pid=500 + pick(3)) for n in range(count)))

    def assert_prefix_and_rest(self, kept, whole, at_least, rest):
        count = len(kept) - len(rest)
        self.assertGreaterEqual(count, max(at_least, 0))
        self.assertEqual(kept, whole[:count] + rest)

    def samples_before(self, data, offset):
        return len(samples(data[:max([0] + [e.end for e in rbt_format.events(data) if e.end <= offset])]))

    def test_a_sound_file_is_unchanged(self):
        hostile = header() + definitions(b"\xff\0\n</script>", EXAMPLE_B) + event(COMPACT, 1) + event(COMPACT, 0)
        for data in [b"", EXAMPLE_A + EXAMPLE_B, hostile + event(CHECKPOINT, 2, 2, 2) + EXAMPLE_B]:
            for given in [data, gzip.compress(data[:20]) + gzip.compress(data[20:])] if data else [data]:
                result = self.run_tool("rbt-recover", given)
                self.assert_refused(result, 0, f"kept {len(samples(data))} samples; found no damage")
                self.assertEqual(result.stdout, data)

    def test_a_cut_inside_any_event_spares_what_was_joined_to_it(self):
        first, second = self.trace("a", 1000, 3), EXAMPLE_A + EXAMPLE_B
        ends = {e.end for e in rbt_format.events(first)}
        for cut in set(range(1, len(first))) - ends:
            self.assert_prefix_and_rest(self.recover(first[:cut] + second), samples(first),
                                        self.samples_before(first, cut) - 1, samples(second))

    def test_overwritten_blocks_make_up_no_sample(self):
        first, second = self.trace("a", 1000), self.trace("b", 250, 20)
        chance = random.Random(1)
        for offset in chance.sample(range(16, len(first) - 600), 12):
            for block in [bytes(512), b"\xff" * 512, chance.randbytes(512), b"PHP Warning:  x in /a.php\n" * 20]:
                damaged = first[:offset] + block + first[offset + len(block):] + second
                self.assert_prefix_and_rest(self.recover(damaged), samples(first),
                                            self.samples_before(first, offset) - 2, samples(second))

    def test_a_lost_start_and_messages_between_segments_are_skipped(self):
        for start in [EXAMPLE_A[5:], b"php-stackwalk: waiting\n"]:
            data = start + EXAMPLE_A + b"rbt-encode: done\n" + EXAMPLE_B
            self.assertEqual(self.recover(data), samples(EXAMPLE_A + EXAMPLE_B))
            self.assert_refused(self.run_tool("rbt-decode", data), 1, "rbt-recover")

    def test_a_count_that_the_checkpoint_denies_is_doubtful(self):
        start = header() + definitions(b"f") + event(COMPACT, 0) + event(CHECKPOINT, 1, 1, 1)
        data = start + event(REPEAT, 99) + event(COMPACT, 0) * 2 + event(CHECKPOINT, 1, 1, 6)
        self.assertEqual(self.recover(data), samples(start))
        self.assertIn(b"100 more failed a check", self.run_tool("rbt-recover", data).stderr)
        self.assertEqual(len(self.recover(data, "--keep-doubtful")), 101)

    def test_gzip_that_is_cut_off_is_kept_up_to_there(self):
        first, second = self.trace("a", 1000), self.trace("b", 250, 20)
        packed = gzip.compress(first)
        cut = packed[:len(packed) * 2 // 3]
        held = self.samples_before(first, len(zlib.decompressobj(wbits=31).decompress(cut)))
        for tail, rest in [(b"", b""), (bytes(512) + packed[-99:], b""), (gzip.compress(second), second)]:
            kept = self.recover(cut + tail)
            # The cut may fall between the last sample and its annotations.
            del kept[held - 1:len(kept) - len(samples(rest))]
            self.assert_prefix_and_rest(kept, samples(first), held - 2, samples(rest))

    def test_a_flipped_bit_in_gzip_makes_up_no_sample(self):
        parts = [self.trace(name, period_us, 60) for name, period_us in [("a", 1000), ("b", 250), ("c", 99)]]
        before, middle, after = map(gzip.compress, parts)
        for offset in range(0, len(middle), 13):
            flipped = bytearray(middle)
            flipped[offset] ^= 0x10
            self.assert_prefix_and_rest(self.recover(before + flipped + after), samples(parts[0] + parts[1]), 60,
                                        samples(parts[2]))
        bad_checksum = middle[:-8] + b"12345678"
        self.assertEqual(self.recover(bad_checksum, "--keep-doubtful"), samples(parts[1]))

    def test_readers_name_it(self):
        for tool in traces.TOOLS + ["rbt-filter"]:
            for data in [header() + event(COMPACT, 91), gzip.compress(EXAMPLE_A)[:-8] + b"12345678"]:
                self.assert_refused(self.run_tool(tool, data), 1, "rbt-recover")

    def test_other_formats_are_named(self):
        for data, phrase in [(b"RDUMP\0\0\0", "heap-graph"), (b"RMEM\0\1", "heap-report"), (b"BZh9", "bzip2 -dc"),
                             (EXAMPLE_A.decode("latin-1").encode("utf-16"), "PowerShell")]:
            self.assert_refused(self.run_tool("rbt-recover", data), 1, phrase)

    def test_a_file_without_a_segment_fails_and_does_not_cost_the_others(self):
        self.assert_refused(self.run_tool("rbt-recover", text("a")), 1, "no header", "rbt-encode")
        result = self.run_tool("rbt-recover", EXAMPLE_A, self.file("junk", "junk"), "-")
        self.assertEqual((result.returncode, result.stdout), (1, EXAMPLE_A))
