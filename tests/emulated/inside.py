"""Runs in the emulated machine: inside.py MACHINE [WORD...]

Sends on the console the outcome of each test of the BPF engine. On arm64, it goes on to the tests of
tests/cli that suit it, and to heaps for the host to analyse.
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
from emulated import machine, tier  # noqa: E402

# The machine has one PHP, and no debugger. Emulation says nothing of how time is split.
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
    print(tier.MESSAGE_MARK + json.dumps(message), flush=True)


def send_heap(scenario):
    test = heaps.TestCase()
    test.setUp()
    heap = test.scenario(scenario, tier.COUNT, harness.php(opcache=tier.SCENARIOS[scenario]))
    send(scenario=scenario, rdump=base64.b64encode(zlib.compress(heap.rdump.read_bytes(), 1)).decode(),
         usage=heap.usage, report=heap.report(), after_drop=heap.drop_subject())
    test.doCleanups()


def send_outcomes(tests):
    for rows, seconds in run.run_tests(tests):
        send(rows=rows, seconds=seconds)


def main():
    name, *words = sys.argv[1:]
    this = machine.MACHINES[name]
    assert (platform.machine(), os.sysconf("SC_PAGESIZE")) == (this.architecture.name, this.page_kib << 10)
    assert platform.release().startswith(this.release + "."), platform.release()

    build = harness.build()
    harness.use_build(build / "static")
    send_outcomes(run.discover(["emulated"], words))
    if this.architecture != machine.ARM64:
        return
    harness.use_build(build)
    send_outcomes([test for test in run.discover(["cli"], words)
                   if SUITED.match(test.id()) and (this.page_kib == 4 or not ONCE.search(test.id()))])
    for scenario in tier.SCENARIOS:
        if run.is_named(tier.Abroad(scenario=scenario), words):
            send_heap(scenario)


if __name__ == "__main__":
    main()
