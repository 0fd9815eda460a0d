"""What the real applications share: wordpress.py, laravel.py and symfony.py each have a Site under FPM.

    site = laravel.Site(self, workers=4)
    site.warm_up()                           # fills opcache, and empties the logs
    ...start a recording of -P f"-f {site.pool.name}", or of site.pool.workers()...
    site.load(site.healthy(200) + site.faulty("n-plus-one", 20), clients=4)
    site.access_log()                        # [Access], by FPM
    site.database.queries()                  # by MariaDB
    site.line("n-plus-one")                  # (file, line) of the fault, as PHP names the file

A fault acts only on its own route, /faults/NAME/ID, so a site that gets only healthy() is healthy.
Its line has the comment "fault: NAME". site.FAULTS lists those that a site has:

    n-plus-one      one query for each of 40 items
    slow-query      one query of 80 ms (on SQLite, about that much CPU time)
    slow-remote     an HTTP request of 60 ms through curl, to /rates/ID
    session-lock    takes one and the same session, and holds it for 40 ms; it needs several clients
    hot-loop        some 30 ms of CPU time on one line
    slow-template   the same, on one line of a template
    slow-hook       the same, in a callback of the WordPress action shop_recount_ID
    outlier         quick, but a query of 400 ms if ID is a multiple of 25

All of SECRETS pass through those queries, URLs and cookies, so that a test can look for them in a trace.

To bring a site up by hand, and keep it under load for a minute:

    python3 tests/support/sites.py laravel --seconds 60 n-plus-one slow-query
"""

import argparse
import importlib
import random
import re
import signal
import sys
import time
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import fpm
import harness
import servers

SECRETS = {"literal": "hunter2-literal", "query": "hunter2-query", "password": "hunter2-password",
           "session": "hunter2session0123456789ab"}
EXTENSIONS = servers.EXTENSIONS + ["mbstring", "iconv", "xml", "dom", "fileinfo", "posix", "intl"]
PRODUCTS = 200

# FPM takes CPU time in clock ticks, so cpu_us is a multiple of about 10 ms. start_s is in whole seconds.
Access = namedtuple("Access", "pid start_s duration_us cpu_us memory_bytes status method uri")


def php():
    """The command line of a PHP that can run the applications."""
    return harness.php(extensions=EXTENSIONS)


class Site:
    """`settings` are more lines for the pool, and `extensions` more to load. Only 8.2 has the applications' files."""

    FAULTS = ["n-plus-one", "slow-query", "slow-remote", "session-lock", "hot-loop", "slow-template", "outlier"]
    OWN_FOLDERS = []  # under .root: where the markers are
    SCRIPT = "public/index.php"

    def __init__(self, test, root, variables, version="8.2", workers=2, opcache=True, settings="", extensions=()):
        self.test, self.root = test, root
        self.remote = servers.SlowHttp(test)
        self.state = test.dir / "state"
        (self.state / "sessions").mkdir(parents=True)
        remote = self.remote.url.replace("//", f"//shop:{SECRETS['password']}@")
        self.variables = {"SHOP_STATE": self.state, "SHOP_REMOTE": remote, **variables}
        self.log = test.dir / "access.log"
        self.errors = test.dir / "php-errors.log"
        self.answered = []
        lines = [f"access.log={self.log}",
                 'access.format="%p %{%s}t %{micro}d %C %{bytes}M %s %m %{REQUEST_URI}e"',
                 f"php_admin_value[error_log]={self.errors}", "php_admin_flag[log_errors]=on",
                 "php_admin_flag[display_errors]=off", f"php_admin_value[session.save_path]={self.state}/sessions",
                 "php_admin_value[session.gc_probability]=0",
                 *(f'env[{name}]="{value}"' for name, value in self.variables.items()), settings]
        self.pool = fpm.Pool(test, version, opcache, workers, "\n".join(lines), EXTENSIONS + list(extensions))

    def get(self, uri, method="GET", **variables):
        """The body of the response, asked for as nginx would with a front controller."""
        body = self.pool.get(self.root / self.SCRIPT, **{
            "REQUEST_METHOD": method, "REQUEST_URI": uri, "QUERY_STRING": uri.partition("?")[2],
            "SCRIPT_NAME": "/index.php", "DOCUMENT_ROOT": str((self.root / self.SCRIPT).parent),
            "HTTP_HOST": "shop.test", "SERVER_NAME": "shop.test", "SERVER_PORT": "80", "SERVER_PROTOCOL": "HTTP/1.1",
            "REMOTE_ADDR": "127.0.0.1", "HTTP_COOKIE": f"PHPSESSID={SECRETS['session']}", **variables})
        self.answered.append(uri)
        return body

    def page(self, uri):
        """The same, for a page that must come out whole."""
        body = self.get(uri)
        if "<footer>shop</footer>" not in body:
            errors = self.errors.read_text() if self.errors.exists() else ""
            raise AssertionError(f"{uri} failed:\n{body[:1000]}\n{errors[:3000]}")
        return body

    def healthy(self, count):
        """So many URIs: half are /products/ID, a quarter /categories/SLUG, and a quarter /."""
        shapes = ["/products/{id}?ref={query}", "/", "/products/{id}", "/categories/{slug}"]
        return [shapes[n % 4].format(id=n % PRODUCTS + 1, slug=["tools", "toys", "books"][n % 3], **SECRETS)
                for n in range(count)]

    def faulty(self, fault, count):
        assert fault in self.FAULTS, fault
        return [f"/faults/{fault}/{n + 1}?token={SECRETS['query']}" for n in range(count)]

    def load(self, uris, clients=2, seconds=None):
        """Gets each page once, in a seeded order, so many at a time. With `seconds`, it repeats them that long."""
        uris = random.Random(1).sample(uris, len(uris))
        deadline = time.monotonic() + (seconds or 0)

        def fetch(uri):
            if seconds is None or time.monotonic() < deadline:
                self.page(uri)

        with ThreadPoolExecutor(clients) as threads:
            list(threads.map(fetch, uris))
            while time.monotonic() < deadline:
                list(threads.map(fetch, uris))

    def warm_up(self, faults=()):
        """Has the healthy routes and those faults compiled, and then empties the logs."""
        self.load(self.healthy(4) + [self.faulty(fault, 1)[0] for fault in faults], clients=1)
        self.forget()

    def forget(self):
        self.access_log()
        self.log.write_text("")
        self.answered.clear()
        if self.database:
            self.database.forget_queries()

    def access_log(self):
        """It waits for the lines of all that get() has asked for."""
        harness.wait_for(lambda: self.log.read_text().count("\n") >= len(self.answered), "FPM's access log")
        rows = [line.split(" ", 7) for line in self.log.read_text().splitlines()]
        return [Access(int(pid), int(start), int(duration), round(float(cpu) * int(duration) / 100), int(memory),
                       int(status), method, uri) for pid, start, duration, cpu, memory, status, method, uri in rows]

    def line(self, marker):
        """The file and line that have the comment "fault: MARKER"."""
        (found,) = [(str(file), number)
                    for folder in self.OWN_FOLDERS for file in (self.root / folder).rglob("*") if file.is_file()
                    for number, text in enumerate(file.read_text().splitlines(), 1)
                    if re.search(rf"fault: {marker}(?![\w-])", text)]
        return found

    def route(self, uri):
        """The route that the application declares for one of healthy() or faulty()."""
        path = re.sub(r"/\d+$", "/{id}", uri.partition("?")[0])
        return "GET " + re.sub(r"^/categories/.*", "/categories/{slug}", path)

    def command(self, script, *arguments):
        """The command line of one of the application's own scripts. PHP keeps that command's pid."""
        return ["env", *(f"{name}={value}" for name, value in self.variables.items()), *php(), self.root / script,
                *arguments]


def main():
    parser = argparse.ArgumentParser(description="Runs an application under FPM, and under load.")
    parser.add_argument("application", choices=["wordpress", "laravel", "symfony"])
    parser.add_argument("faults", nargs="*", help="to mix into the healthy requests; `all` for all")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--workers", type=int, default=4)
    parser.add_argument("--clients", type=int, default=2, help="0 for no load")
    args = parser.parse_intermixed_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with servers.outside_a_test() as test:
        site = importlib.import_module(args.application).Site(test, workers=args.workers)
        faults = site.FAULTS if args.faults == ["all"] else args.faults
        site.warm_up(faults)
        print(f"pool {site.pool.name}\nworkers", *site.pool.workers(), f"\nsocket {site.pool.socket}\nlogs {test.dir}")
        for fault in faults:
            print("fault", fault, "%s:%d" % site.line(fault))
        print("ready", flush=True)
        if args.clients:
            uris = site.healthy(100) + [uri for fault in faults for uri in site.faulty(fault, 25)]
            site.load(uris, args.clients, args.seconds)
        else:
            time.sleep(args.seconds)
        print(len(site.access_log()), "requests")


if __name__ == "__main__":
    main()
