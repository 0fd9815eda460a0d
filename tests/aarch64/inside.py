"""Runs in the emulated machine: inside.py PAGE_KIB [WORD...]

Sends on the console the outcome of each test of tests/cli that suits it, then heaps for the host to analyse.
"""

import base64
import json
import os
import platform
import re
import sys
import zlib
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parent.parent / name) for name in ("support", "")]

import harness  # noqa: E402
import heaps  # noqa: E402
import run  # noqa: E402
from aarch64 import machine, tier  # noqa: E402

# The machine has one PHP, and no FPM or debugger. Emulation says nothing of how time is split.
SUITED = re.compile("|".join([
    r"test_unit\.",
    r"test_shapes\..*_on_php82$",
    r"test_heap_books\.Scenarios\..*_on_php82$",
    r"test_heap_structures\..*_on_php82$",
    r"test_heap_dump\.Contents\.test_(a_dump_holds.*_on_php82$|a_page_that_cannot)",
    r"test_heap_dump_core\..*from_the_kernel",
    r"test_heap_dump_harm\..*keeps_waking_is_paused",
    r"test_collector\.Collector\..*outside_the_destructors.*_on_php82$",
    r"test_stackwalk_native\.Parked\..*_on_php82$",
    r"test_static\..*in_an_empty_root",
    r"test_peek\..*_on_php82$",
    r"test_stackwalk_extras\..*(time_of_a_request|peeked_variables)_on_php82$",
]))

# These take minutes, and the size of a page means nothing to them.
ONCE = re.compile(r"every_shape.*opcache|each_retains|Unit\.test_graph")


def send(**message):
    print(machine.MESSAGE_MARK + json.dumps(message), flush=True)


def send_heap(scenario):
    test = heaps.TestCase()
    test.setUp()
    heap = test.scenario(scenario, tier.COUNT, harness.php(opcache=tier.SCENARIOS[scenario]))
    send(scenario=scenario, rdump=base64.b64encode(zlib.compress(heap.rdump.read_bytes(), 1)).decode(),
         usage=heap.usage, report=heap.report(), after_drop=heap.drop_subject())
    test.doCleanups()


def main():
    page_kib, *words = sys.argv[1:]
    assert (platform.machine(), os.sysconf("SC_PAGESIZE")) == ("aarch64", int(page_kib) << 10)
    is_first = int(page_kib) == tier.PAGE_KIBS[0]
    tests = [test for test in run.discover(words)
             if SUITED.match(test.id()) and (is_first or not ONCE.search(test.id()))]
    for rows, seconds in run.run_tests(tests):
        send(rows=rows, seconds=seconds)
    for scenario in tier.SCENARIOS:
        if run.is_named(tier.Abroad(scenario=scenario), words):
            send_heap(scenario)
    send()


if __name__ == "__main__":
    main()
