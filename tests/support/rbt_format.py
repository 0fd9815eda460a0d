"""The .rbt format in Python: the tests' oracle, and their means of making files that we never write.

The reader knows nothing of pipespy's extensions, and like reli's it stops at any fault, a cut-off
event included.
"""

import struct
from collections import namedtuple

(FRAME_DEF, STACK_DEF, SAMPLE, CHECKPOINT, SEGMENT_END, METADATA, PID_SAMPLE, COMPACT, REPEAT, STRING_DEF,
 ANNOTATION) = range(1, 12)

Frame = namedtuple("Frame", "function file line opcode offset", defaults=(None, None))
Sample = namedtuple("Sample", "frames pid elapsed_us annotations period_us metadata")
Event = namedtuple("Event", "type body end")

# The format's published example: an untimed segment with a repeat, and a timed one with no end mark.
EXAMPLE_A = bytes.fromhex("""
    52454c49010000001027000000000000 0a0100 0a070175736c656570 0a0b023c696e7465726e616c3e 010700000000010200
    0a0403417070 0a04044a6f62 0a040572756e 0a07062f612e706870 0108010003040506ac02 020400020001 0203010101
    0800 0a020775 0a03082f78 0b03010708 0903 0801 0403020205 0500""")
EXAMPLE_B = bytes.fromhex("""
    52454c4901010000e803000000000000 060804686f7374027731 0a050072656164 0a0a016c6962632e736f2e36
    01050001000112 0a0102 0a07033c6d61696e3e 0a07042f612e706870 0a0a055a454e445f4543484f
    01080102020203040905 020400020001 070400922100 0705009321eb07""")
EXAMPLE_SHA256 = "5db2c73d3d4a55c44a6411a26bade2990545f6c920a9156ebdac117949622b2c"


def varint(number):
    low, rest = number & 0x7f, number >> 7
    return bytes([low | 0x80]) + varint(rest) if rest else bytes([low])


def header(period_us=10000, timed=False, version=1):
    return b"RELI" + struct.pack("<BBxxIxxxx", version, timed, period_us)


def event(kind, *fields):
    """Numbers become varints, and bytes go in as they are."""
    body = b"".join(varint(field) if isinstance(field, int) else field for field in fields)
    return bytes([kind]) + (b"" if kind in (COMPACT, REPEAT) else varint(len(body))) + body


def metadata(key, value):
    return event(METADATA, len(key), key, len(value), value)


def definitions(*names):
    """String 0 is empty and string 1 is /a.php. Frame n and stack n are the nth name alone, at line 7."""
    events = [event(STRING_DEF, 0), event(STRING_DEF, 1, b"/a.php")]
    for n, name in enumerate(names):
        events += [event(STRING_DEF, n + 2, name), event(FRAME_DEF, n, 0, 0, 0, n + 2, 1, 7),
                   event(STACK_DEF, n, 1, n)]
    return b"".join(events)


class Cursor:
    def __init__(self, data):
        self.data, self.at = data, 0

    def more(self):
        return self.at < len(self.data)

    def take(self, count):
        if self.at + count > len(self.data):
            raise ValueError("cut off")
        self.at += count
        return self.data[self.at - count:self.at]

    def number(self):
        value = shift = 0
        while True:
            byte = self.take(1)[0]
            value |= (byte & 0x7f) << shift
            shift += 7
            if byte < 0x80:
                if value >> 63:
                    raise ValueError("too large for reli")
                return value


def events(data):
    cursor = Cursor(data)
    while cursor.more():
        kind = cursor.take(1)[0]
        if kind == ord("R"):
            body = cursor.take(15)
        elif kind in (COMPACT, REPEAT):
            body = varint(cursor.number())
        else:
            body = cursor.take(cursor.number())
        yield Event(kind, body, cursor.at)


class Segment:
    def __init__(self, body):
        magic, version, flags, self.period_us = struct.unpack("<3sBBxxIxxxx", body)
        if (magic, version) != (b"ELI", 1):
            raise ValueError("bad header")
        self.timed = flags & 1
        self.strings, self.frames, self.stacks, self.metadata = {}, {}, {}, {}
        self.samples, self.elapsed_us, self.is_open, self.ended = [], 0, False, False

    def string(self, fields):
        return self.strings[fields.number()]

    def frame(self, fields):
        flags = fields.number()
        if flags & 1:
            return Frame(self.string(fields), self.string(fields), 0, offset=fields.number())
        space, owner, method, file = (self.string(fields) for _ in range(4))
        name = (space and space + "\\") + (owner and owner + "::") + method
        return Frame(name, file, fields.number(), self.string(fields) if flags & 2 else None)

    def sample(self, kind, fields):
        frames = [self.frames[n] for n in self.stacks[fields.number()]]
        pid = fields.number() if kind == PID_SAMPLE else None
        has_time = self.timed and fields.more()
        self.elapsed_us += fields.number() if has_time else 0
        return Sample(frames, pid, self.elapsed_us if has_time else None, {}, self.period_us, self.metadata)

    def apply(self, kind, fields):
        if self.ended:
            raise ValueError("an event after the segment's end")
        if kind == STRING_DEF:
            number = fields.number()
            self.strings[number] = fields.data[fields.at:].decode(errors="surrogateescape")
        elif kind == FRAME_DEF:
            number = fields.number()
            self.frames[number] = self.frame(fields)
        elif kind == STACK_DEF:
            number = fields.number()
            self.stacks[number] = [fields.number() for _ in range(fields.number())]
        elif kind in (SAMPLE, PID_SAMPLE, COMPACT):
            self.samples.append(self.sample(kind, fields))
            self.is_open = True
        elif kind == REPEAT:
            self.samples += [self.samples[-1]] * fields.number()
            self.is_open = False
        elif kind == ANNOTATION:
            if not self.is_open:
                raise ValueError("an annotation without a sample")
            pairs = [(self.string(fields), self.string(fields)) for _ in range(fields.number())]
            self.samples[-1] = self.samples[-1]._replace(annotations=dict(pairs))
        elif kind == METADATA:
            key = fields.take(fields.number()).decode()
            self.metadata[key] = fields.take(fields.number()).decode()
        elif kind == CHECKPOINT:
            if [fields.number() for _ in range(3)] != [len(self.frames), len(self.stacks), len(self.samples)]:
                raise ValueError("the checkpoint is wrong")
        elif kind == SEGMENT_END:
            self.ended = True


def segments(data):
    found = []
    for kind, body, _ in events(data):
        if kind == ord("R"):
            found.append(Segment(body))
        else:
            found[-1].apply(kind, Cursor(body))
    return found


def samples(data):
    return [sample for segment in segments(data) for sample in segment.samples]
