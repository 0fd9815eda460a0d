"""Runs each fuzz target on its seeds, on seeded damage to them, and on the inputs that once broke it."""

import random

import harness
from fuzz import seeds

FUZZ = harness.TESTS / "fuzz"
CHANGES = 100


def changed(dice, data):
    data = bytearray(data[:dice.randrange(len(data))] if dice.random() < 0.2 else data)
    for _ in range(dice.randrange(1, 4) if data else 0):
        data[dice.randrange(len(data))] = dice.choice([0, 1, 0x7f, 0x80, 0xff, dice.randrange(256)])
    return data


class Targets(harness.TestCase):
    def replay(self, target):
        paths = seeds.write(target, self.dir)
        dice, valid = random.Random(1), [data for path in paths if (data := path.read_bytes())]
        for number in range(0 if target == "heap" else CHANGES):
            paths.append(self.dir / f"changed{number}")
            paths[-1].write_bytes(changed(dice, dice.choice(valid)))
        paths += (FUZZ / "inputs" / target).glob("*")
        result = self.succeed([harness.build() / "tests" / "fuzz" / target, *paths], cwd=harness.ROOT)
        self.assertEqual(int(result.stdout), len(paths))


for source in sorted(FUZZ.glob("*.c")):
    setattr(Targets, f"test_{source.stem}", lambda self, target=source.stem: self.replay(target))
