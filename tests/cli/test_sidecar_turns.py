"""One user of heap-sidecar cannot keep another waiting."""

import fcntl
import os
import select
import signal
import socket
import subprocess
import termios
from pathlib import Path

import harness
import sidecars
from sampling import NOBODY

GROUP = 4242
REQUEST = b'{"command":"dump"}\n'


def has_been_read(connection):
    return not any(fcntl.ioctl(connection, termios.TIOCOUTQ, bytes(4)))


class Turns(sidecars.TestCase):
    def connect_as_nobody(self, count):
        """Connections that a process of its own made."""
        connections = [socket.socket(socket.AF_UNIX) for _ in range(count)]
        for connection in connections:
            self.addCleanup(connection.close)
        child = os.fork()
        if child == 0:
            os.setgid(GROUP)
            os.setuid(NOBODY)
            os._exit(any(connection.connect_ex(str(self.socket)) for connection in connections))
        self.assertEqual(os.waitpid(child, 0)[1], 0)
        for connection in connections:
            connection.settimeout(harness.TIMEOUT)
        return connections

    def hold_two_jobs(self, server):
        """They cannot end while the log's pipe is full, and are stopped before it is emptied."""
        pipe = os.open(f"/proc/{server.pid}/fd/2", os.O_WRONLY | os.O_NONBLOCK)
        with self.assertRaises(BlockingIOError):
            while True:
                os.write(pipe, bytes(4096))
        os.close(pipe)
        for _ in range(2):
            connection, = self.connect_as_nobody(1)
            connection.sendall(REQUEST)
            self.reply(connection)
        for job in self.jobs(server):
            os.kill(job, signal.SIGSTOP)
            harness.wait_for(lambda: ") T " in Path(f"/proc/{job}/stat").read_text(), "the job's stop")
        with self.log.open("wb") as log:
            self.start(["tr", "-d", r"\0"], stdin=server.stderr, stdout=log)

    def test_a_user_with_stuck_dumps_and_a_full_queue_holds_up_no_other(self):
        if os.geteuid() != 0:
            self.skipTest("it takes root to become another user")
        self.dir.chmod(0o755)
        server = self.start(self.command("-q", f"--socket-group={GROUP}", "--dump-timeout=1h", "--request-timeout=1h"),
                            stderr=subprocess.PIPE)
        harness.wait_for(lambda: sidecars.listens(self.socket), "the sidecar")
        self.hold_two_jobs(server)
        early = self.connect()
        queue = [connection for count in [16] * 15 + [13] for connection in self.connect_as_nobody(count)]
        for connection in queue:
            connection.sendall(REQUEST)
        harness.wait_for(lambda: all(map(has_been_read, queue)), "the queue to fill")

        self.assertIn("too many connections", self.reply(self.connect_as_nobody(1)[0])["message"])
        self.assertEqual(self.ask({"command": "dump"})["status"], "ok")
        self.assertIn("this user's requests", self.reply(queue.pop())["message"])
        self.assertEqual(select.select([early, *queue], [], [], 0)[0], [])

        # Those who give up leave their places.
        for connection in queue:
            connection.close()
        descriptors = Path(f"/proc/{server.pid}/fd")
        harness.wait_for(lambda: len(list(descriptors.iterdir())) < 16, "the queue to empty")
        self.end(server)
