"""heap-viz against heap-report, and its page in Chromium."""

import subprocess

import harness
import heap_page
import heaps
from measure import figure, timed

RUNS = 7
OBJECTS = 1000000

# The handler, and the layout that it makes necessary.
KEY_MS = """((key) => {
    const start = performance.now();
    dispatchEvent(new KeyboardEvent("keydown", {key}));
    document.body.getBoundingClientRect();
    return performance.now() - start;
})"""
KEYS = ["2", "3", "4", "1", "ArrowRight", "ArrowRight", "ArrowRight", "Enter", "ArrowDown", "Backspace", "Home"]


def bench_page(scratch):
    """a million of heap.php's objects; each time is the best of seven"""
    command = harness.php() + ["-dmemory_limit=-1", harness.workload("heap.php"), "objects", str(OBJECTS)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as php:
        heap = heaps.Heap(php, scratch).capture()
        heap.drop_subject()
    html = scratch / "heap.html"
    runs = [(timed([harness.tool("heap-report"), heap.rmem]).wall,
             timed([harness.tool("heap-viz"), "-o", html, heap.rmem]).wall) for _ in range(RUNS)]
    report, viz = map(min, zip(*runs))
    figure("heap-report", report * 1e3, "ms")
    figure("heap-viz / heap-report", viz / report, "x", at_most=2)
    figure("the page", html.stat().st_size / 1e6, "MB", at_most=5)

    page = heap_page.HeapPage()
    try:
        page.open(html)
        runs = [[page.evaluate(f"{KEY_MS}('{key}')") for key in KEYS] for _ in range(RUNS)]
    finally:
        page.close()
    figure("the page's slowest key", max(map(min, zip(*runs))), "ms", at_most=50)
