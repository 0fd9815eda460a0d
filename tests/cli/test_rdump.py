"""The .rdump reader, on files from the tests' own writer."""

import dataclasses
import gzip
import json
import os
import pty
import random
import struct

import harness
import rdump

MAPPINGS = [rdump.Mapping(0x1000, 0x3000, 0x2000, "r-xp", "fe:00", 77, "/usr/bin/a php"),
            rdump.Mapping(0x7000, 0x9000, 0, "rw-s", "00:01", 5, "/dev/zero (deleted)")]
FOREIGN = rdump.Dump(php="v74", pid=41, eg=0x7100, cg=0x7200, rss=8192, mappings=MAPPINGS,
                     globals={"basic_globals": 0x7300, "of_the_future": 9, "module_registry": 0x7400},
                     regions=[(0x7000, b"abcd"), (0x8000, b"efgh")])
OURS = dataclasses.replace(FOREIGN, trailer=rdump.Trailer(1700000000, rdump.TORN, "7.4.33", "0abc", "x86_64"))


class Reader(harness.TestCase):
    def attempt(self, data, *spans):
        return harness.run([harness.helper("rdump-read"), "-", *(word for span in spans for word in span)], data)

    def read(self, data, *spans):
        result = self.attempt(data, *spans)
        self.assertEqual(result.returncode, 0, result.stderr)
        return json.loads(result.stdout)

    def test_every_version_by_another_writer(self):
        for version in (1, 2, 3):
            seen = self.read(rdump.encode(dataclasses.replace(FOREIGN, version=version)) + b"ignored", (0x8001, 2))
            self.assertEqual(seen, {
                "major": 7, "minor": 4, "pid": 41, "eg": 0x7100, "cg": 0x7200, "rss": 8192 * (version >= 2),
                "basic_globals": 0x7300 * (version == 3), "module_registry": 0x7400 * (version == 3),
                "php_version": "", "time": 0, "torn": 0, "thread_safe": 0, "build_id": "", "architecture": "",
                "mappings": [[*mapping[:4], mapping.name] for mapping in MAPPINGS],
                "regions": [[0x7000, 4], [0x8000, 4]], "reads": [b"fg".hex()]})

    def test_the_trailer_gives_its_facts(self):
        seen = self.read(rdump.encode(OURS))
        self.assertEqual([seen[key] for key in ("time", "torn", "php_version", "build_id", "architecture")],
                         list(OURS.trailer))

    def test_an_unknown_resident_size_is_zero(self):
        self.assertEqual(self.read(rdump.encode(dataclasses.replace(FOREIGN, rss=-1)))["rss"], 0)

    def test_regions_may_overlap_touch_and_come_in_any_order(self):
        dice = random.Random(1)
        memory = dice.randbytes(400)
        for _ in range(20):
            pieces = [(start, memory[start:start + dice.randrange(40)]) for start in dice.choices(range(350), k=20)]
            held = {start + i for start, data in pieces for i in range(len(data))}
            seen = self.read(rdump.encode(dataclasses.replace(FOREIGN, regions=pieces)),
                             *((start, 50) for start in range(350)))
            self.assertEqual([start + i for start, size in seen["regions"] for i in range(size)], sorted(held))
            for start, got in enumerate(seen["reads"]):
                end = next((at for at in range(start, start + 50) if at not in held), start + 50)
                self.assertEqual(got, memory[start:end].hex())

    def test_a_file_a_pipe_and_gzip_read_alike(self):
        big = random.Random(2).randbytes(1 << 16) * 160
        data = rdump.encode(dataclasses.replace(OURS, regions=[(0x10000, big)]))
        span = (0x10000 + len(big) - 8, 16)
        expected = self.read(data, span)
        self.assertEqual(expected["reads"], [big[-8:].hex()])
        path = self.dir / "a.rdump"
        for stored in (data, gzip.compress(data[:999], 0) + gzip.compress(data[999:], 0)):
            path.write_bytes(stored)
            self.assertEqual(self.read(stored, span), expected)
            self.assertEqual(json.loads(self.succeed([harness.helper("rdump-read"), path, *span]).stdout), expected)
            with path.open("rb") as file:
                self.assertEqual(json.loads(self.succeed([harness.helper("rdump-read"), "-", *span],
                                                         stdin=file).stdout), expected)

    def test_a_cut_anywhere_is_refused(self):
        for dump in (OURS, dataclasses.replace(FOREIGN, version=1, mappings=[])):
            data = rdump.encode(dump)
            for length in range(1, len(data), harness.stride()):
                self.assert_refused(self.attempt(data[:length]), 1, "standard input", "truncated")
        self.assert_refused(self.attempt(gzip.compress(rdump.encode(OURS))[:-3]), 1, "truncated", "gzip")

    def test_a_changed_byte_anywhere_is_refused(self):
        data = rdump.encode(OURS)
        for at in range(0, len(data), harness.stride()):
            self.assert_refused(self.attempt(data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1:]), 1)

    def test_absurd_counts_and_sizes_are_refused(self):
        empty = rdump.encode(dataclasses.replace(FOREIGN, mappings=[], regions=[]))[:-8]
        for rest, phrase in [(struct.pack("<II", 2**32 - 1, 0), "memory map"),
                             (struct.pack("<II", 0, 2**32 - 1), "region"),
                             (struct.pack("<IIQQ", 0, 1, 4096, 2**64 - 1), "region"),
                             (struct.pack("<IIQQ", 0, 1, 2**64 - 2, 4) + b"abcd", "last address")]:
            self.assert_refused(self.attempt(empty + rest), 1, "damaged", phrase)

    def test_two_dumps_joined_are_refused(self):
        self.assert_refused(self.attempt(rdump.encode(OURS) * 2), 1, "file of its own")

    def test_the_wrong_kind_of_file_names_the_missing_stage(self):
        for data, *phrases in [
                (b"", "empty", "heap-dump -p"),
                ((harness.DATA / "version1.rbt").read_bytes(), "trace", "heap-dump -p"),
                ((harness.DATA / "version1.txt").read_bytes(), "trace", "heap-dump -p"),
                (b"RMEM\0\1\0\0", "heap-report"),
                (b"\x7fELF\2\1\1\0", "heap-dump --core"),
                (b"RELIMEM\0\1\0\0\0", "pre-release"),
                (b"a shopping list", "not a heap dump"),
                (rdump.encode(dataclasses.replace(FOREIGN, version=4)), "version 4")]:
            self.assert_refused(self.attempt(data), 1, *phrases)

    def test_what_is_not_a_file_is_refused(self):
        reader = harness.helper("rdump-read")
        self.assert_refused(harness.run([reader, self.dir]), 1, "directory")
        self.assert_refused(harness.run([reader, self.dir / "absent"]), 1, "absent", "No such file")
        ends = pty.openpty()
        for end in ends:
            self.addCleanup(os.close, end)
        self.assert_refused(harness.run([reader, "-"], stdin=ends[1]), 1, "terminal")
