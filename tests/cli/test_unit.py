"""Runs each program built from tests/unit as one test."""

import harness


class Unit(harness.TestCase):
    pass


for source in sorted((harness.TESTS / "unit").glob("*.c")):
    setattr(Unit, f"test_{source.stem}",
            lambda self, name=source.stem: self.succeed([harness.build() / "tests" / "unit" / name]))
