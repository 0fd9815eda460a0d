"""What the kernel says of BPF objects: which exist, and the time and memory that a process's take."""

import contextlib
import ctypes
import os
import platform
import re
import struct
import unittest
from pathlib import Path

SYS_BPF = {"x86_64": 321, "aarch64": 280}
GET_NEXT_ID = {"program": 11, "map": 12, "type data": 23, "link": 31}
ENABLE_STATS = 32


def call(command, attributes):
    return ctypes.CDLL(None, use_errno=True).syscall(SYS_BPF[platform.machine()], command, attributes, len(attributes))


def all_objects():
    """The kind and id of every one."""
    found = set()
    for kind, command in GET_NEXT_ID.items():
        attributes = ctypes.create_string_buffer(12)
        while call(command, attributes) == 0:
            _, next_id = struct.unpack_from("II", attributes)
            found.add((kind, next_id))
            struct.pack_into("I", attributes, 0, next_id)
    return found


@contextlib.contextmanager
def timing_programs():
    """Meanwhile the kernel times every program, which adds two readings of the clock to each run."""
    descriptor = call(ENABLE_STATS, ctypes.create_string_buffer(4))
    if descriptor < 0:
        raise unittest.SkipTest(f"timing BPF programs needs root: {os.strerror(ctypes.get_errno())}")
    try:
        yield
    finally:
        os.close(descriptor)


def total_of(pid, field):
    """Adds up a field of fdinfo over the programs and maps that a process holds, each once."""
    values = {}
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            fields = dict(re.findall(r"^(\w+):\s*(\d+)$", path.read_text(), re.M))
            if field in fields:
                values[fields.get("prog_id"), fields.get("map_id")] = int(fields[field])
    return sum(values.values())


def program_seconds(pid):
    """How long its programs have run during timing_programs(), in whichever process."""
    return total_of(pid, "run_time_ns") / 1e9


def unmapped_kb(pid):
    """The memory of its programs and maps, less what its RSS counts of them."""
    mapped = re.findall(r"anon_inode:bpf-map\n(?:.*\n)*?Rss:\s*(\d+)", Path(f"/proc/{pid}/smaps").read_text())
    return total_of(pid, "memlock") // 1024 - sum(map(int, mapped))
