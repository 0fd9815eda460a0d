"""rbt-explore against rbt-analyze, on an hour at 100 Hz. Each figure is the best of a few runs."""

import os
import threading
import time

import harness
from bench_traces import SAMPLES, write_hour
from keyboard import Keyboard
from measure import figure, timed

RUNS = 7
ENTER, ESCAPE, CTRL_C = "\r", "\033", "\003"
# Every view of one frame and of the whole trace, and everything that counts again. Each changes the screen.
KEYS = ["j", "G", "g", "t", "n", "n", "c", "c", "s", "/", "c", "a", ENTER, ESCAPE, ENTER, "l", "S", "j", ">", "<", "v",
        "P", "a", "S", ">", "L", "G", "g", "H", "l", "/", "c", "a", ENTER, ESCAPE, "<", "L", "n", "n", "u",
        "m", "Cache", ENTER, "x", "Kernel", ENTER, ESCAPE, "i", "j", ENTER, "e", "q", "?"]
# The views that cost most to bring up to date, each reached from the one before.
LIVE_VIEWS = ["P", "aS", ">L", "ma" + ENTER, "uv"]
LIVE_KEYS = 60  # in each: enough to meet several updates
BATCH_SECONDS, BATCH_SAMPLES = 0.04, 40  # as from php-stackwalk -H 1000


def trickle(pipe, trace, stop):
    """Writes nine tenths of the trace at once, and the rest at a sampler's pace."""
    data = trace.read_bytes()
    start, step = len(data) * 9 // 10, len(data) * BATCH_SAMPLES // SAMPLES
    with open(pipe, "wb", buffering=0) as out:
        out.write(data[:start])
        while not stop.wait(BATCH_SECONDS):
            start += out.write(data[start:start + step])


def time_live_keys(pipe, trace):
    """A prompt is opened and cancelled, since that can be told from what new samples change."""
    stop = threading.Event()
    writer = threading.Thread(target=trickle, args=(pipe, trace, stop), daemon=True)
    writer.start()
    answers = []
    with Keyboard([harness.tool("rbt-explore"), pipe], "LIVE") as keyboard:
        time.sleep(0.5)
        for view in LIVE_VIEWS:
            keyboard.press(view + "/", "Rows with:")
            for _ in range(LIVE_KEYS // 2):
                answers += [keyboard.press(CTRL_C, "help"), keyboard.press("/", "Rows with:")]
            keyboard.press(CTRL_C, "help")
        stop.set()
        writer.join()
    return sorted(answers)


def measure_live(scratch, trace):
    os.mkfifo(scratch / "pipe")
    answers = min((time_live_keys(scratch / "pipe", trace) for _ in range(3)), key=max)
    figure("the median key on a live pipe", answers[len(answers) // 2] * 1e3, "ms")
    figure(f"the slowest of {len(answers)} keys on a live pipe", answers[-1] * 1e3, "ms", at_most=50)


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
    """the same with a period, a time and a pid on every sample; then on a pipe that brings 1,000 more a second"""
    measure_hour(scratch, with_fields=True)
    measure_live(scratch, scratch / "hour.rbt")
