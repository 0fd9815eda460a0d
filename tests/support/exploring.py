"""What the tests of rbt-explore share: a trace that they can count for themselves, and reading the screen."""

import random
import re
from collections import Counter, namedtuple
from itertools import dropwhile, takewhile

import harness
import terminal
import traces

Frame = namedtuple("Frame", "function file line opcode")
Sample = namedtuple("Sample", "frames uri pid period_us")

ROW = re.compile(r"^ *([\d.]+%) +([\d,]+) [█▏▎▍▌▋▊▉ ]*(\S.*?)[ ▐]*$")
TREE_ROW = re.compile(r"^ *[\d.]+% +([\d,]+) +(?:([\d,]+) +)?[▾▸·] (.*?)[ ▐]*$")


def invent(count=400):
    """Stacks of few functions, so most recur. The periods differ, so counts and weights do too."""
    rng = random.Random(8)
    names = ["alpha", "beta", "gamma", "delta"]

    def frame(name):
        return Frame(name, f"/app/{name}.php", rng.choice([3, 3, 5]), rng.choice(["ZEND_ECHO", "ZEND_ADD"]))
    return [Sample([*map(frame, rng.choices(names, [8, 4, 2, 1], k=rng.randrange(4))), frame("top")],
                   rng.choice(["/cart", "/cart", "/home", None]), rng.choice([41, 42, 42, 297]),
                   rng.choice([1000, 4000])) for _ in range(count)]


def as_text(samples):
    return "".join(
        traces.text(*(f"{frame.function} {frame.file}:{frame.line}" for frame in sample.frames),
                    opcodes=" ".join(frame.opcode for frame in sample.frames), period_us=sample.period_us,
                    **({"uri": sample.uri} if sample.uri else {}), pid=sample.pid) for sample in samples)


def by_function(frame):
    return frame.function


def by_line(frame):
    return f"{frame.function} {frame.function}.php:{frame.line}"


def by_opcode(frame):
    return f"{by_line(frame)} {frame.opcode.removeprefix('ZEND_')}"


def table(samples, names_in):
    """{name: (share, count)}, where names_in(sample) gives the rows that a sample counts towards."""
    counts, weights = Counter(), Counter()
    for sample in samples:
        for name in set(names_in(sample)):
            counts[name] += 1
            weights[name] += sample.period_us
    whole = sum(sample.period_us for sample in samples)
    return {name: (f"{100 * weights[name] / whole:.1f}%", count) for name, count in counts.items()}


def walk(sample, focus, outwards, key=by_function):
    """The keys from the focus to one end of the stack, or None."""
    keys = [key(frame) for frame in (sample.frames if outwards else reversed(sample.frames))]
    return tuple(keys[keys.index(focus):]) if focus in keys else None


def number(text):
    return int((text or "0").replace(",", ""))


def pane(screen, title):
    """The lines under a heading, as far as the next rule."""
    lines = list(dropwhile(lambda line: not re.search(f"[─━] {title}", line), screen.splitlines()))
    if lines and "│" in lines[0]:
        side = 2 if "│" in lines[0].partition(title)[0] else 0
        lines = [line.partition("│")[side] for line in lines if "│" in line]
    return list(takewhile(lambda line: not line.startswith(("─", "━")), lines[1:]))


def rows(screen, title):
    """{label: (share, count)} in the order shown, without rows of no samples."""
    matches = filter(None, map(ROW.match, pane(screen, title)))
    return {match[3]: (match[1], number(match[2])) for match in matches if match[2] != "0"}


def tree(screen):
    """{path from the focus: (total, self)}"""
    found, trail = {}, []
    for match in filter(None, map(TREE_ROW.match, pane(screen, "Tree of"))):
        while trail and trail[-1][0] >= match.start(3):
            trail.pop()
        trail.append((match.start(3), match[3]))
        found[tuple(name for _, name in trail)] = number(match[1]), number(match[2])
    return found


class TestCase(traces.TestCase):
    def explore(self, *args, size=(140, 50), shows="? help", **options):
        self.term = terminal.Terminal(self, *size)
        self.restart(*args, shows=shows, **options)
        return self.term

    def restart(self, *args, shows="? help", **options):
        self.term.run([harness.tool("rbt-explore"), *args], **options)
        self.term.wait_for(shows)

    def quit(self, status=0):
        """Also shows that a sanitizer found nothing."""
        self.term.keys("q")
        self.assertEqual(self.term.wait_for_exit(), status, self.term.text())
        self.term.assert_restored()

    def answer(self, key, text):
        self.term.type(f"{key}\x15{text}\r")

    def expect(self, read, wanted):
        return self.term.wait_until(lambda screen: read(screen) == wanted, f"the screen to show {wanted}")

    def expect_rows(self, title, wanted):
        shown = rows(self.expect(lambda screen: rows(screen, title), wanted), title)
        shares = [float(share[:-1]) for share, _ in shown.values()]
        self.assertEqual(shares, sorted(shares, reverse=True))
