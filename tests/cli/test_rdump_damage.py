"""heap-graph on real dumps that were cut, corrupted or scrambled."""

import dataclasses
import gzip
import random
import struct

import dumping
import harness
import heaps
import rdump

SEEDS = 40
EXTREMES = [0, 1, 2**31, 2**32 - 1, 2**63, 2**64 - 8, 2**64 - 1]


def golden():
    return gzip.decompress((harness.DATA / "version3.rdump.gz").read_bytes())


def unsigned(data):
    """The dump without its checksum, so that damage reaches the walk."""
    return dataclasses.replace(rdump.parse(data), trailer=None)


class Scrambler:
    """Changes words that are in use: in the heap, in the allocator's records, and in the engine's globals."""

    def __init__(self, dump):
        self.dump = dump
        self.words = {chunk + 8 * i: word for chunk in dumping.chunks(dump)
                      for i, (word,) in enumerate(struct.iter_unpack("<Q", dump.read(chunk, dumping.CHUNK))) if word}
        self.heap = list(self.words)
        self.records = [address for address in self.heap if address % dumping.CHUNK < dumping.PAGE]
        self.globals = range(dump.eg, dump.eg + dumping.layout(dump)["eg_size"], 8)

    def scramble(self, seed):
        dice = random.Random(seed)
        regions = [(start, bytearray(data)) for start, data in self.dump.regions]
        for address in (dice.choices(self.heap, k=dice.choice([3, 30, 300, 3000]))
                        + dice.choices(self.records, k=dice.choice([0, 0, 2]))
                        + dice.choices(self.globals, k=dice.choice([0, 0, 5]))):
            # Another word of the heap is often a valid pointer to the wrong thing.
            word = dice.choice([self.dump.pointer(address) ^ dice.randrange(1, 256) << 8 * dice.randrange(8),
                                self.words[dice.choice(self.heap)], dice.choice(EXTREMES)])
            index, offset = self.dump.locate(address, 8)
            struct.pack_into("<Q", regions[index][1], offset, word)
        return rdump.encode(dataclasses.replace(self.dump, regions=regions))


class Damage(heaps.TestCase):
    def setUp(self):
        super().setUp()
        self.rmem = self.dir / "g.rmem"

    def graph(self, data):
        self.rmem.unlink(missing_ok=True)
        return harness.run([harness.tool("heap-graph"), "-o", self.rmem], data)

    def dump_of(self, scenario, count):
        return unsigned(self.scenario(scenario, count, harness.php("8.4")).rdump.read_bytes())

    def assert_no_graph(self, data, *phrases):
        self.assert_refused(self.graph(data), 1, "standard input", *phrases)
        self.assertFalse(self.rmem.exists())

    def test_a_cut_or_changed_dump_gives_no_graph(self):
        data = golden()
        for whole in (data, rdump.encode(unsigned(data))):
            for length in (20, 999, len(whole) // 2, len(whole) - 1):
                self.assert_no_graph(whole[:length], "truncated")
        self.assert_no_graph(data[:data.rindex(rdump.TRAILER_MAGIC, 0, -1)], "truncated")
        self.assert_no_graph(data.replace(b"order number 7", b"order number 8", 1), "checksum")

    def test_its_own_output_is_not_a_dump(self):
        self.assertEqual(self.graph(golden()).returncode, 0)
        self.assert_no_graph(self.rmem.read_bytes(), "heap-report")

    def test_a_header_that_does_not_fit_the_memory_gives_no_graph(self):
        dump = unsigned(golden())
        for change, phrase in [({"php": "v99"}, "no layout"), ({"php": "v72"}, "only from 7.3 on"),
                               ({"php": "v74"}, "does not fit"),
                               ({"eg": dump.eg + 8}, "does not fit"), ({"regions": []}, "does not fit")]:
            self.assert_no_graph(rdump.encode(dataclasses.replace(dump, **change)), phrase)

    def test_a_dump_without_the_heap_gives_no_graph(self):
        dump = unsigned(golden())
        del dump.regions[dump.locate(dumping.chunks(dump)[0], 1)[0]]
        self.assert_no_graph(rdump.encode(dump), "allocator")

    def test_a_dump_that_lacks_a_chunk_gives_no_graph(self):
        dump = self.dump_of("objects", 20000)
        index, offset = dump.locate(dumping.chunks(dump)[1], dumping.CHUNK)
        start, data = dump.regions[index]
        end = offset + dumping.CHUNK
        dump.regions[index:index + 1] = [(start, data[:offset]), (start + end, data[end:])]
        self.assert_no_graph(rdump.encode(dump), "incomplete")

    def test_a_pointer_does_not_pass_for_the_header_of_a_string(self):
        dump = unsigned(golden())
        resources = dump.pointer(dump.eg + dumping.layout(dump)["eg_regular_list"] + 16)
        standard_input = dump.pointer(dump.pointer(resources + 16) + 24)
        # A stream opens with a pointer, and this one has a string's type where a header has it.
        dump.patch(standard_input, struct.pack("<Q", 0x5616_0f36_1000))
        self.assertEqual(self.graph(rdump.encode(dump)).returncode, 0)
        self.assertLess(heaps.report(self.rmem)["accounting"]["unexplained_bytes"], 100)

    def test_scrambled_structures_end_in_a_sound_graph_or_one_message(self):
        scrambler = Scrambler(self.dump_of("holders", 1))
        graphs = 0
        for seed in range(SEEDS):
            with self.subTest(seed=seed):
                result = self.graph(scrambler.scramble(seed))
                if result.returncode != 0:
                    self.assert_refused(result, 1)
                    continue
                books = heaps.report(self.rmem)["accounting"]
                self.assertEqual(books["owned_bytes"] + books["unexplained_bytes"], books["live_bytes"])
                graphs += 1
        self.assertGreater(graphs, SEEDS / 2)
