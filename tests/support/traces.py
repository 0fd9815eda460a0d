"""What the tests of the trace tools share."""

import fcntl
import json
import struct
import subprocess
import termios

import harness

TOOLS = ["rbt-encode", "rbt-decode", "rbt-analyze"]


def text(*names, **comments):
    """One sample of text, innermost frame first. A bare name is put at /a.php:7."""
    frames = (name if " " in name else f"{name} /a.php:7" for name in names)
    return "".join([*(f"{depth} {frame}\n" for depth, frame in enumerate(frames)),
                    *(f"# {key} = {value}\n" for key, value in comments.items()), "\n"])


def allocation(size, *names, key="bytes", **comments):
    """One sample of text, as php-probe --allocs writes it."""
    return text(*names, **{key: size}, clock="bytes", **comments)


def record(kind, **fields):
    """One record of text, without the fields that are None."""
    return text(record=kind, **{key: value for key, value in fields.items() if value is not None})


def json_lines(output):
    return [json.loads(line) for line in output.decode().splitlines()]


def functions(sample):
    return [frame["function"] for frame in sample["frames"]]


def counts(rows, key="function"):
    return [(row[key], row["count"]) for row in rows]


def unread_bytes(pipe):
    return struct.unpack("i", fcntl.ioctl(pipe, termios.FIONREAD, b"\0\0\0\0"))[0]


def feed(process, data):
    """Returns once the process has read all the data."""
    process.stdin.write(data.encode() if isinstance(data, str) else data)
    process.stdin.flush()
    harness.wait_for(lambda: unread_bytes(process.stdin) == 0, "the input to be read")


class TestCase(harness.TestCase):
    def run_tool(self, name, data, *args, **options):
        return harness.run([harness.tool(name), *args], data, **options)

    def output_of(self, name, data, *args, **options):
        return self.succeed([harness.tool(name), *args], data, **options).stdout

    def start_tool(self, name, *args, **options):
        options.setdefault("stdout", subprocess.PIPE)
        return self.start([harness.tool(name), *args], stdin=subprocess.PIPE, stderr=subprocess.PIPE,
                          **options)

    def encode(self, data, *args):
        return self.output_of("rbt-encode", data, *args)

    def decode(self, data, *args):
        return self.output_of("rbt-decode", data, *args).decode(errors="surrogateescape")

    def samples(self, data, *args):
        return json_lines(self.output_of("rbt-decode", data, "--json", *args))

    def analyze(self, data, *args):
        return json.loads(self.output_of("rbt-analyze", data, "--json", *args))

    def file(self, name, data):
        path = self.dir / name
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return path
