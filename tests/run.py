"""Runs tests/cli/test_*.py against one or more builds, and ends with the totals."""

import argparse
import os
import sys
import time
import unittest
from pathlib import Path

TESTS = Path(__file__).resolve().parent
sys.path.insert(0, str(TESTS))

import harness  # noqa: E402


class Report(unittest.TestResult):
    """Prints a line for each test. In CI, a test that cannot run has failed."""

    def __init__(self):
        super().__init__()
        self.totals = {"passed": 0, "failed": 0, "skipped": 0}
        self.started = time.monotonic()
        self.problems = []

    def startTest(self, test):
        super().startTest(test)
        self.started = time.monotonic()

    def record(self, outcome, test, detail=""):
        self.totals[outcome] += 1
        line = f"{outcome:7} {test.id()} ({time.monotonic() - self.started:.1f} s)"
        print(line + (f"\n{detail}" if detail else ""), flush=True)
        if outcome == "failed":
            self.problems.append(f"{harness.build()}: {test.id()}")

    def addSuccess(self, test):
        self.record("passed", test)

    def addFailure(self, test, err):
        self.record("failed", test, self._exc_info_to_string(err, test))

    addError = addFailure

    def addSubTest(self, test, subtest, err):
        if err:
            self.record("failed", subtest, self._exc_info_to_string(err, test))

    def addSkip(self, test, reason):
        self.record("failed" if os.environ.get("CI") else "skipped", test, f"        {reason}")


def each_test(suite):
    for item in suite:
        if isinstance(item, unittest.TestSuite):
            yield from each_test(item)
        else:
            yield item


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", action="append", required=True, help="a build folder; repeatable")
    parser.add_argument("words", nargs="*", help="run only tests whose name has one of these")
    args = parser.parse_args()

    report = Report()
    for build in args.build:
        print(f"== {build}", flush=True)
        harness.use_build(build)
        found = each_test(unittest.TestLoader().discover(str(TESTS / "cli")))
        unittest.TestSuite(
            test for test in found
            if not args.words or any(word in test.id() for word in args.words + ["_FailedTest"])
        ).run(report)

    for problem in report.problems:
        print("failed in", problem)
    totals = report.totals
    skipped = f", {totals['skipped']} skipped" if totals["skipped"] else ""
    print(f"{totals['passed']} passed, {totals['failed']} failed{skipped}")
    return 0 if totals["passed"] and not totals["failed"] else 1


if __name__ == "__main__":
    sys.exit(main())
