"""Running php-ps, and the PHP that it is to list."""

import json
import os
import subprocess
from pathlib import Path

import harness

PS = "php-ps"


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]


def line_of(script, mark):
    """The number of the line that ends in that comment."""
    return next(number for number, line in enumerate(Path(script).read_text().splitlines(), 1)
                if line.endswith(f"// {mark}"))


def lock_waiters():
    return [int(line.split()[5]) for line in Path("/proc/locks").read_text().splitlines() if "->" in line]


def places(frames):
    return [(frame["function"], frame["line"]) for frame in frames]


class ListingTest(harness.TestCase):
    def rows(self, *options, prefix=()):
        result = self.succeed([*prefix, harness.tool(PS), "--json", *options])
        self.assertEqual(result.stderr, b"")
        return [json.loads(line) for line in result.stdout.splitlines()]

    def row(self, pid, *options):
        row, = self.rows("-p", pid, *options)
        return row

    def text(self, *options, columns=0):
        result = self.succeed([harness.tool(PS), *options], env={**os.environ, "COLUMNS": str(columns)})
        self.assertEqual(result.stderr, b"")
        return result.stdout.decode()

    def announced(self, command, asleep=True):
        """Starts a command that prints a line of JSON, and then waits. Returns its pid and that."""
        process = self.start(command, stdout=subprocess.PIPE)
        said = json.loads(process.stdout.readline())
        if asleep:
            harness.wait_for(lambda: state_of(process.pid) == "S", "it to wait")
        return process.pid, said
