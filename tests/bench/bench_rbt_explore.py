"""rbt-explore against rbt-analyze, on an hour at 100 Hz. Each figure is the best of a few runs."""

import harness
from bench_traces import SAMPLES, write_hour
from keyboard import Keyboard
from measure import figure, timed

RUNS = 7
ENTER, ESCAPE = "\r", "\033"
# Every view of one frame and of the whole trace, and everything that counts again. Each changes the screen.
KEYS = ["j", "G", "g", "t", "n", "n", "c", "c", "s", "/", "c", "a", ENTER, ESCAPE, ENTER, "l", "S", "j", ">", "<", "v",
        "P", "a", "S", ">", "L", "G", "g", "H", "l", "/", "c", "a", ENTER, ESCAPE, "<", "L", "n", "n", "u",
        "m", "Cache", ENTER, "x", "Kernel", ENTER, ESCAPE, "i", "j", ENTER, "e", "q", "?"]


def measure_hour(scratch, with_fields):
    text, trace = scratch / "hour.txt", scratch / "hour.rbt"
    write_hour(text, with_fields)
    timed([harness.tool("rbt-encode"), "-o", trace, text])
    analyze, opening, answers = [], [], []
    for _ in range(RUNS):
        analyze.append(timed([harness.tool("rbt-analyze"), trace]).wall)
        with Keyboard([harness.tool("rbt-explore"), trace], f"{SAMPLES:,} samples") as keyboard:
            opening.append(keyboard.opening)
            answers.append([keyboard.press(key) for key in KEYS])
    best = [min(times) for times in zip(*answers)]
    slowest = best.index(max(best))

    suffix = ", with fields" if with_fields else ""
    figure("rbt-analyze", min(analyze) * 1e3, "ms")
    figure("rbt-explore, until its first picture", min(opening) * 1e3, "ms")
    figure(f"rbt-explore's time over rbt-analyze's{suffix}", min(opening) / min(analyze), "times", at_most=2)
    figure("the median key", sorted(best)[len(best) // 2] * 1e3, "ms")
    figure(f"the slowest of {len(KEYS)} keys ({KEYS[slowest]!r}, number {slowest + 1}){suffix}", max(best) * 1e3, "ms",
           at_most=50)


def bench_hour(scratch):
    """360,000 samples of 20,000 stacks, 40 deep, in a terminal of 160 by 50"""
    measure_hour(scratch, with_fields=False)


def bench_hour_with_fields(scratch):
    """the same with a period, a time and a pid on every sample"""
    measure_hour(scratch, with_fields=True)
