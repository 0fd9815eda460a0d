"""A real php-fpm on a Unix socket, and just enough FastCGI to ask it for a script."""

import secrets
import socket
import struct
from pathlib import Path

import harness

BEGIN_REQUEST, END_REQUEST, PARAMS, STDIN, STDOUT = 1, 3, 4, 5, 6
RESPONDER = 1


def record(kind, body):
    return struct.pack(">BBHHBx", 1, kind, 1, len(body), 0) + body


def pair(name, value):
    return struct.pack(">II", len(name) | 1 << 31, len(value) | 1 << 31) + name + value


class Client:
    def __init__(self, path):
        self.socket = str(path)

    def get(self, script, **variables):
        """The body of the response."""
        params = {b"SCRIPT_FILENAME": str(script).encode(), b"REQUEST_METHOD": b"GET"}
        params.update((name.encode(), value.encode()) for name, value in variables.items())
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(harness.TIMEOUT)
            connection.connect(self.socket)
            connection.sendall(
                record(BEGIN_REQUEST, struct.pack(">H6x", RESPONDER))
                + record(PARAMS, b"".join(pair(*item) for item in params.items()))
                + record(PARAMS, b"") + record(STDIN, b""))
            response = b""
            with connection.makefile("rb") as stream:
                while True:
                    kind, length, padding = struct.unpack(">xBxxHBx", stream.read(8))
                    body = stream.read(length + padding)[:length]
                    if kind == END_REQUEST:
                        return response.partition(b"\r\n\r\n")[2].decode()
                    if kind == STDOUT:
                        response += body


class Pool(Client):
    """Ends with the test. `settings` are extra lines for the pool's section."""

    def __init__(self, test, version="8.2", opcache=False, workers=1, settings="", extensions=()):
        super().__init__(test.dir / "fpm.sock")
        self.name = f"pool{secrets.token_hex(8)}"  # in its workers' titles, and in no other process's
        config = test.dir / "fpm.conf"
        config.write_text(f"[global]\nerror_log={test.dir}/fpm.log\n[{self.name}]\nlisten={self.socket}\n"
                          f"pm=static\npm.max_children={workers}\n{settings}\n")
        self.master = test.start(harness.php(version, "php-fpm", opcache, extensions=extensions)
                                 + ["-F", "-R", "-y", config])
        test.addCleanup(self.stop)
        harness.wait_for(lambda: len(self.workers()) == workers, "FPM's workers")

    def stop(self):
        self.master.terminate()
        self.master.wait(harness.TIMEOUT)

    def workers(self):
        pid = self.master.pid
        return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
