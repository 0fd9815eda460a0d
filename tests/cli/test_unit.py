"""Runs each program built from tests/unit as one test."""

import harness


class Unit(harness.TestCase):
    pass


def test_of(name):
    def test(self):
        self.succeed([harness.build() / "tests" / "unit" / name], cwd=harness.ROOT)
    return test


for source in sorted((harness.TESTS / "unit").glob("*.c")):
    setattr(Unit, f"test_{source.stem}", test_of(source.stem))
