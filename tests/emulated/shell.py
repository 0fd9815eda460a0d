"""Boots an emulated machine and runs a shell command there, as root.

The static programs, php and php-fpm are on the PATH, and the working folder has tests/.
"""

import argparse
import sys
import unittest
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parent.parent / name) for name in ("support", "")]

from emulated import machine  # noqa: E402


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("machine", choices=machine.MACHINES)
    parser.add_argument("build", type=Path, help="the build folder, such as build or build/aarch64")
    parser.add_argument("command")
    args = parser.parse_args()
    try:
        for line in machine.console(machine.MACHINES[args.machine], args.build, args.command):
            print(line, end="", flush=True)
    except (AssertionError, unittest.SkipTest) as problem:
        sys.exit(f"{args.machine}: {problem}")


if __name__ == "__main__":
    main()
