"""Times a full-screen program on a pseudo-terminal, with no emulator in between."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import termios
import time

import harness

QUIET_SECONDS = 0.01


class Keyboard:
    """`opening` is the seconds until the program showed `phrase`. Use it in a with statement."""

    def __init__(self, command, phrase, columns=160, rows=50):
        self._fd, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
        started = time.perf_counter()
        self._process = subprocess.Popen(
            ["setsid", "--ctty", *map(str, command)], stdin=theirs, stdout=theirs, stderr=theirs,
            env={**os.environ, "TERM": "xterm-256color", "LC_ALL": "C.UTF-8"})
        os.close(theirs)
        self.opening = self._await(phrase, "the start") - started

    def __enter__(self):
        return self

    def __exit__(self, *_):
        harness.stop(self._process)
        os.close(self._fd)

    def _await(self, phrase, cause):
        """Returns when the last byte of the picture came."""
        shown, deadline = b"", time.perf_counter() + harness.TIMEOUT
        while select.select([self._fd], [], [], QUIET_SECONDS if shown and phrase.encode() in shown
                            else harness.TIMEOUT)[0]:
            shown += os.read(self._fd, 1 << 16)
            last = time.perf_counter()
            if last > deadline:  # a live screen need never fall quiet
                break
        if not shown or phrase.encode() not in shown:
            raise RuntimeError(f"after {cause}, {phrase!r} did not appear in {shown[-2000:]!r}")
        return last

    def press(self, keys, phrase=""):
        """The seconds until the screen has changed. Only what changes is sent, so `phrase` must be all new."""
        started = time.perf_counter()
        os.write(self._fd, keys.encode())
        return self._await(phrase, repr(keys)) - started
