"""Real servers for PHP to call: MariaDB, PostgreSQL, Redis, memcached, and a slow HTTP server.

Each takes the test, keeps its files in test.dir, is ready when its constructor returns, and ends with the test.
They listen on a Unix socket (.socket) and, with tcp=True, also on a free port of 127.0.0.1 (.port).
All but the last are Debian's, run from the folder that contrib/php-targets unpacks, by root or any other user.
"""

import fcntl
import hashlib
import http.server
import os
import re
import shutil
import signal
import socket
import sysconfig
import threading
import time
from collections import namedtuple
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import harness

# What PHP needs to reach them all, in an order that loads.
EXTENSIONS = ["pdo", "mysqlnd", "mysqli", "pdo_mysql", "pgsql", "pdo_pgsql", "sqlite3", "pdo_sqlite", "curl",
              "igbinary", "msgpack", "redis", "memcached"]

Query = namedtuple("Query", "connection command text")


def unpacked(name):
    return Path(harness.php_file("8.2", f"root/{name}"))


def environment():
    libraries = unpacked("usr/lib") / sysconfig.get_config_var("MULTIARCH")
    return {**os.environ, "LD_LIBRARY_PATH": str(libraries), "LC_ALL": "C"}


def checked(command, input=b"", **options):
    """The output of a command that must succeed."""
    result = harness.run(command, input, **options)
    if result.returncode:
        raise AssertionError(f"{command} failed:\n{(result.stdout + result.stderr).decode(errors='replace')}")
    return result.stdout.decode()


@contextmanager
def outside_a_test():
    """Gives what stands in for a test, and ends whatever was started with it."""
    test = harness.TestCase()
    test.setUp()
    try:
        yield test
    finally:
        test.doCleanups()


def prepared(name, make, *sources):
    """A folder that make(folder) has filled, once for all tests. It is made anew if a file in `sources` changes.

    Tests must not write to it.
    """
    digest = hashlib.sha256()
    for source in map(Path, sources):
        for file in sorted(source.rglob("*")) if source.is_dir() else [source]:
            digest.update(file.name.encode() + (file.read_bytes() if file.is_file() else b""))
    folder = unpacked("").parent / "prepared" / f"{name}-{digest.hexdigest()[:8]}"
    folder.parent.mkdir(exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            (folder / ".complete").touch()
    return folder


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Server:
    def __init__(self, test, name, tcp):
        self.test = test
        self.dir = test.dir / name
        self.dir.mkdir()
        self.socket = str(self.dir / "socket")
        self.port = free_port() if tcp else 0

    def start(self, command, is_ready=None):
        log = self.dir / "log"
        with open(log, "w") as output:
            self.process = self.test.start(command, env=environment(), cwd=self.dir, stdout=output, stderr=output)
        harness.wait_for(lambda: self.process.poll() is not None or (is_ready or self.accepts)(), self.dir.name)
        if self.process.poll() is not None:
            raise AssertionError(f"{self.dir.name} did not start:\n{log.read_text()}")

    def accepts(self):
        with socket.socket(socket.AF_UNIX if self.socket else socket.AF_INET) as probe:
            return probe.connect_ex(self.socket or ("127.0.0.1", self.port)) == 0


class MariaDB(Server):
    """Has the database `test`, and takes any user and password. `data` is a data folder to start from a copy of."""

    def __init__(self, test, tcp=False, data=None):
        super().__init__(test, "mariadb", tcp)
        self.data = self.dir / "data"
        if data:
            shutil.copytree(data, self.data)
        (self.data / "test").mkdir(parents=True, exist_ok=True)
        self.dsn = f"mysql:unix_socket={self.socket};dbname=test"
        self.general_log = self.dir / "general.log"
        self.start([
            unpacked("usr/sbin/mariadbd"), "--no-defaults", f"--basedir={unpacked('usr')}", f"--datadir={self.data}",
            f"--socket={self.socket}", f"--tmpdir={self.dir}", "--skip-grant-tables", "--skip-name-resolve",
            *(["--bind-address=127.0.0.1", f"--port={self.port}"] if tcp else ["--skip-networking"]),
            *["--user=root"] * (os.geteuid() == 0), "--character-set-server=utf8mb4", "--max-connections=300",
            "--general-log", f"--general-log-file={self.general_log}", "--debug-no-sync", "--innodb-use-native-aio=0",
            "--innodb-log-file-size=4M", "--innodb-buffer-pool-size=32M", "--innodb-flush-log-at-trx-commit=0",
            "--innodb-doublewrite=0", "--innodb-stats-persistent=0", "--aria-pagecache-buffer-size=4M",
            "--key-buffer-size=1M"])
        self.run("SELECT 1")

    def run(self, sql):
        """The rows that the statements give, as lists of strings."""
        output = checked([unpacked("usr/bin/mariadb"), "--no-defaults", f"--socket={self.socket}", "-NB", "test"],
                         sql, env=environment())
        return [line.split("\t") for line in output.splitlines()]

    def queries(self, commands=("Query", "Execute")):
        """What the general log has, since the start or forget_queries(). "Prepare" and "Connect" are commands too."""
        parts = re.split(r"(?m)^(?:\d{6} [ \d]\d:\d\d:\d\d|\t)\t *(\d+) ([A-Z][A-Za-z ]*)\t",
                         self.general_log.read_text(errors="replace"))
        return [Query(int(connection), command, text.removesuffix("\n"))
                for connection, command, text in zip(parts[1::3], parts[2::3], parts[3::3]) if command in commands]

    def forget_queries(self):
        os.truncate(self.general_log, 0)

    def shut_down(self):
        """Leaves .data fit to start another from."""
        self.process.terminate()
        self.process.wait(harness.TIMEOUT)


class PostgreSQL(Server):
    """Has the database `postgres`, and takes the user `test` with any password."""

    def __init__(self, test, tcp=False):
        super().__init__(test, "postgresql", tcp)
        data = self.dir / "data"
        shutil.copytree(prepared("postgresql", self.initialise) / "data", data)
        port = self.port or 5432
        self.socket = f"{self.dir}/.s.PGSQL.{port}"
        self.conninfo = f"host={self.dir} port={port} user=test dbname=postgres"  # for pg_connect()
        self.dsn = "pgsql:" + self.conninfo.replace(" ", ";")
        self.start(self.program("postgres") + [
            "-D", data, "-k", self.dir, "-p", port, "-h", "127.0.0.1" if tcp else "", "-F", "--shared_buffers=8MB",
            "--jit=off", "--autovacuum=off", "--log_statement=all", "--log_line_prefix=%p ",
            "--dynamic_shared_memory_type=mmap"],
            lambda: "ready to accept connections" in (self.dir / "log").read_text())
        test.addCleanup(self.stop)

    @staticmethod
    def program(name):
        """PostgreSQL refuses to run as root, and another user may not reach root's files. So root takes another id."""
        disguise = ["unshare", "--map-user=1", "--map-group=1"] if os.geteuid() == 0 else []
        return disguise + [unpacked(f"usr/lib/postgresql/15/bin/{name}")]

    def initialise(self, folder):
        checked(self.program("initdb") + ["-D", folder / "data", "-U", "test", "-A", "trust", "-E", "UTF8",
                                          "--no-sync", "--wal-segsize=1"], env=environment())

    def run(self, sql):
        output = checked([unpacked("usr/lib/postgresql/15/bin/psql"), "-XqAtF\t", "-vON_ERROR_STOP=1", self.conninfo],
                         sql, env=environment())
        return [line.split("\t") for line in output.splitlines()]

    def queries(self):
        """The first line of each statement in its log."""
        found = re.findall(r"(?m)^(\d+) LOG:  (statement|execute)[^:]*: (.*)", (self.dir / "log").read_text())
        return [Query(int(pid), command, text) for pid, command, text in found]

    def stop(self):
        """SIGKILL would leave its children and its shared memory behind."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait(harness.TIMEOUT)


class Redis(Server):
    """`BLPOP nothing 0.1` is a slow command, and so is `DEBUG SLEEP 0.1`."""

    def __init__(self, test, tcp=False):
        super().__init__(test, "redis", tcp)
        self.start([unpacked("usr/bin/redis-server"), "--port", self.port, "--bind", "127.0.0.1", "--save", "",
                    "--unixsocket", self.socket, "--enable-debug-command", "yes"])


class Memcached(Server):
    """It has either a socket or a port. To make it slow, send .process SIGSTOP and then SIGCONT."""

    def __init__(self, test, tcp=False):
        super().__init__(test, "memcached", tcp)
        self.socket = None if tcp else self.socket
        self.start([unpacked("usr/bin/memcached"), "-t", 1, "-m", 8, *["-u", "root"] * (os.geteuid() == 0),
                    *(["-l", "127.0.0.1", "-p", self.port] if tcp else ["-s", self.socket])])


class SlowHttp:
    """Answers any request to .url with "ok", after the milliseconds in the query's `ms`. .paths lists what it got."""

    def __init__(self, test):
        paths = self.paths = []

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                paths.append(self.path)
                self.rfile.read(int(self.headers.get("Content-Length", 0)))
                time.sleep(float(parse_qs(urlsplit(self.path).query).get("ms", [0])[0]) / 1000)
                self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nok")

            do_POST = do_GET

        class Listener(http.server.ThreadingHTTPServer):
            request_queue_size = 128

        server = Listener(("127.0.0.1", 0), Handler)
        self.port = server.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        test.addCleanup(server.server_close)
        test.addCleanup(server.shutdown)
