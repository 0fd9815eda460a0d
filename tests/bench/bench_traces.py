"""The trace tools against md5sum, on the text of an hour at 100 Hz.

The text is written once and is in the page cache when it is timed, so md5sum stands for the cost of
touching every byte. Each command's figure is its best wall time of a few runs.
"""

import random

import harness
from measure import figure, timed

SAMPLES = 360_000
STACKS = 20_000
DEPTH = 40
FRAMES = 20_000

WORDS = """Cache Client Collection Command Connection Container Controller Dispatcher Entity Event Factory
Handler Kernel Loader Manager Mapper Parser Pipeline Query Request Resolver Router Service View""".split()
VERBS = "build call dispatch find get handle load make parse render resolve run".split()


def make_frame(rng):
    package, folder = rng.sample(WORDS, 2)
    name = "".join(rng.sample(WORDS, 2))
    method = rng.choice(VERBS) + rng.choice(WORDS)
    return (f"Acme\\{package}\\{folder}\\{name}::{method} "
            f"/srv/app/vendor/acme/{package.lower()}/src/{folder}/{name}.php:{rng.randrange(10, 900)}")


def write_hour(path, with_fields):
    """Frames are drawn at random, so stacks share no run of callers that a reader could exploit."""
    rng = random.Random(1)
    frames = [make_frame(rng) for _ in range(FRAMES)]
    stacks = ["".join(f"{depth} {frame}\n" for depth, frame in enumerate(rng.sample(frames, DEPTH))).encode()
              for _ in range(STACKS)]
    order = stacks * (SAMPLES // STACKS)
    rng.shuffle(order)
    with open(path, "wb") as text:
        for tick, stack in enumerate(order):
            text.write(stack)
            if with_fields:
                seconds, micros = divmod(tick * 10_000 + rng.randrange(200), 1_000_000)
                text.write(b"# period_us = 10000\n# trace_ts = %d.%06d\n# pid = %d\n"
                           % (1_790_000_000 + seconds, micros, 41_000 + rng.randrange(8)))
            text.write(b"\n")


def best(runs, command):
    return min(timed(command).wall for _ in range(runs))


def measure_hour(scratch, with_fields):
    text, trace = scratch / "hour.txt", scratch / "hour.rbt"
    write_hour(text, with_fields)
    md5sum = best(2, [harness.need("md5sum"), text])
    encode = best(2, [harness.tool("rbt-encode"), "-o", trace, text])
    command = [harness.tool("rbt-analyze"), "--top=10", trace]
    analyze = best(5, command)
    if f"{SAMPLES} samples" not in timed(command).stderr:
        raise RuntimeError("rbt-analyze did not count every sample")

    figure("size of the text", text.stat().st_size / 1e6, "MB")
    figure("size of the .rbt", trace.stat().st_size / 1e6, "MB", at_most=10 if with_fields else 5)
    figure("md5sum over the text", md5sum * 1e3, "ms")
    figure("rbt-encode", encode * 1e3, "ms")
    figure("rbt-analyze --top=10", analyze * 1e3, "ms")
    suffix = ", with fields" if with_fields else ""
    figure(f"md5sum's time over rbt-encode's{suffix}", md5sum / encode, "times", at_least=1)
    figure(f"md5sum's time over rbt-analyze's{suffix}", md5sum / analyze, "times", at_least=20)


def bench_hour(scratch):
    """360,000 samples of 20,000 stacks, 40 deep, in random order"""
    measure_hour(scratch, with_fields=False)


def bench_hour_with_fields(scratch):
    """the same with a period, a time and a pid on every sample"""
    measure_hour(scratch, with_fields=True)
