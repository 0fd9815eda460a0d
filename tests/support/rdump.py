"""A reader and a writer of .rdump that share no code with the programs under test."""

import bisect
import ctypes
import io
import struct
from collections import namedtuple
from dataclasses import dataclass, field

MAGIC = b"RDUMP\0\0\0"
TRAILER_MAGIC = b"PIPESPY\0"
TRAILER_KEY = "pipespy_trailer"
TORN, THREAD_SAFE, EXCLUDE_HEAP, INCLUDE_BINARY, NO_PAUSE = 1, 2, 4, 8, 16

# `permissions` is as in /proc/PID/maps, such as "rw-p".
Mapping = namedtuple("Mapping", "start end offset permissions device inode name")
Trailer = namedtuple("Trailer", "time flags php_version build_id architecture")


@dataclass
class Dump:
    version: int = 3
    php: str = "v82"
    pid: int = 0
    eg: int = 0
    cg: int = 0
    rss: int = -1
    globals: dict = field(default_factory=dict)  # without TRAILER_KEY, which goes with the trailer
    mappings: list = field(default_factory=list)
    regions: list = field(default_factory=list)  # (address, bytes), in the file's order
    trailer: Trailer = None

    def locate(self, address, size):
        """The index of the one region that holds all those bytes, and their offset. Needs ascending regions."""
        index = bisect.bisect_right(self.regions, address, key=lambda region: region[0]) - 1
        if index < 0 or address + size > self.regions[index][0] + len(self.regions[index][1]):
            raise KeyError(f"no region holds {size} bytes at {address:#x}")
        return index, address - self.regions[index][0]

    def read(self, address, size):
        index, offset = self.locate(address, size)
        return self.regions[index][1][offset:offset + size]

    def pointer(self, address):
        return int.from_bytes(self.read(address, 8), "little")

    def patch(self, address, data):
        index, offset = self.locate(address, len(data))
        start, old = self.regions[index]
        self.regions[index] = start, old[:offset] + data + old[offset + len(data):]

    def count(self, needle):
        return sum(data.count(needle) for _, data in self.regions)

    def size(self):
        return sum(len(data) for _, data in self.regions)


def checksum(data):
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    xxh3.argtypes, xxh3.restype = [ctypes.c_char_p, ctypes.c_size_t], ctypes.c_uint64
    return xxh3(data, len(data))


class Reader(io.BytesIO):
    def take(self, size):
        data = self.read(size)
        assert len(data) == size, "the dump is truncated"
        return data

    def number(self, code):
        return struct.unpack("<" + code, self.take(struct.calcsize("<" + code)))[0]

    def text(self):
        return self.take(self.number("I")).decode(errors="surrogateescape")

    def mapping(self):
        start, end, offset = (int(self.text(), 16) for _ in range(3))
        permissions = "".join(pair[flag] for pair, flag in zip(["-r", "-w", "-x", "sp"], self.take(4)))
        return Mapping(start, end, offset, permissions, self.text(), self.number("Q"), self.text())

    def trailer(self, data):
        assert self.take(8) == TRAILER_MAGIC
        fields = Reader(self.take(self.number("I")))
        assert checksum(data[:self.tell()]) == self.number("Q"), "the checksum does not match"
        assert self.read() == TRAILER_MAGIC
        return Trailer(fields.number("Q"), fields.number("I"), fields.text(), fields.text(), fields.text())


def parse(data):
    """Strictly, checksum included."""
    reader = Reader(data)
    assert reader.take(8) == MAGIC
    dump = Dump(reader.number("I"), reader.text(), reader.number("q"), reader.number("Q"), reader.number("Q"))
    assert dump.version in (1, 2, 3)
    if dump.version >= 2:
        dump.rss = reader.number("q")
    if dump.version >= 3:
        dump.globals = dict((reader.text(), reader.number("Q")) for _ in range(reader.number("I")))
    mapping_count, region_count = reader.number("I"), reader.number("I")
    dump.mappings = [reader.mapping() for _ in range(mapping_count)]
    dump.regions = [(reader.number("Q"), reader.take(reader.number("Q"))) for _ in range(region_count)]
    if dump.globals.pop(TRAILER_KEY, None):
        dump.trailer = reader.trailer(data)
    return dump


def counted(text):
    data = text.encode(errors="surrogateescape") if isinstance(text, str) else text
    return struct.pack("<I", len(data)) + data


def encode_mapping(mapping):
    return (b"".join(counted(f"{number:x}") for number in mapping[:3])
            + bytes(have == letter for have, letter in zip(mapping.permissions, "rwxp"))
            + counted(mapping.device) + struct.pack("<Q", mapping.inode) + counted(mapping.name))


def encode(dump):
    """With a trailer only if the dump has one and is of version 3. Without, it is as other writers make it."""
    trailer = dump.trailer if dump.version >= 3 else None
    parts = [MAGIC, struct.pack("<I", dump.version), counted(dump.php), struct.pack("<qQQ", dump.pid, dump.eg, dump.cg)]
    if dump.version >= 2:
        parts.append(struct.pack("<q", dump.rss))
    if dump.version >= 3:
        keys = {**dump.globals, TRAILER_KEY: 1} if trailer else dump.globals
        parts.append(struct.pack("<I", len(keys)))
        parts += [counted(key) + struct.pack("<Q", address) for key, address in keys.items()]
    parts.append(struct.pack("<II", len(dump.mappings), len(dump.regions)))
    parts += map(encode_mapping, dump.mappings)
    for address, data in dump.regions:
        parts += [struct.pack("<QQ", address, len(data)), data]
    if not trailer:
        return b"".join(parts)
    parts += [TRAILER_MAGIC, counted(struct.pack("<QI", *trailer[:2]) + b"".join(map(counted, trailer[2:])))]
    summed = b"".join(parts)
    return summed + struct.pack("<Q", checksum(summed)) + TRAILER_MAGIC
