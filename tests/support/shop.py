"""What the shops on Laravel and Symfony share: their database, and Debian's libraries laid out as by Composer."""

import os
import re
import shutil
import sqlite3
from contextlib import closing

import harness
import servers
import sites

SOURCES = harness.WORKLOADS / "shop"

# Debian's folder, and the package's under vendor/. The first that matches counts.
PACKAGES = [
    (r"Illuminate", "laravel/framework/src/Illuminate"),
    (r"Symfony/Component/(\w+)", r"symfony/\1"), (r"Symfony/Contracts/(\w+)", r"symfony/\1Contracts"),
    (r"Symfony/Bundle/(\w+)", r"symfony/\1"), (r"Symfony/Bridge/(\w+)", r"symfony/\1Bridge"),
    (r"Twig", "twig/twig/src"), (r"Carbon", "nesbot/carbon/src/Carbon"), (r"Monolog", "monolog/monolog/src/Monolog"),
    (r"Predis", "predis/predis/src"), (r"Dotenv", "vlucas/phpdotenv/src"), (r"PhpOption", "phpoption/phpoption/src"),
    (r"Cron", "dragonmantank/cron-expression/src"), (r"voku", "voku/portable-ascii/src/voku"),
    (r"GuzzleHttp/Promise", "guzzlehttp/promises/src"), (r"GuzzleHttp/Psr7", "guzzlehttp/psr7/src"),
    (r"GuzzleHttp", "guzzlehttp/guzzle/src"), (r"getallheaders", "ralouphie/getallheaders/src"),
    (r"Psr/Http/(\w+)", r"psr/Http\1/src"),
    (r"(Brick|Doctrine|GrahamCampbell|Laravel|League|Opis|Psr|Ramsey)/(?:Common/)?(\w+)", r"\1/\2/src"),
]


def vendor_path(path):
    """Where Composer would have a file of /usr/share/php; None if the shops do not need it."""
    for pattern, place in PACKAGES:
        if found := re.match(pattern + "/", path):
            vendor, package, *rest = found.expand(place).split("/")
            name = re.sub(r"(?<=[a-z])(?=[A-Z])", "-", f"{vendor}/{package}").lower()
            return "/".join([name, *rest, path[found.end():]])


def lay_out_vendor(vendor):
    """Its autoloader has a map of all classes, as after `composer dump-autoload --optimize`."""
    debian = servers.unpacked("usr/share/php")
    classes, files = {}, set()
    for file in sorted(debian.rglob("*")):
        path = vendor_path(str(file.relative_to(debian)))
        if not path or not file.is_file():
            continue
        if file.name == "autoload.php":
            def moved(rest):
                return vendor_path(os.path.relpath(f"{file.parent}{rest}", debian))

            text = file.read_text()
            classes.update((name.lower(), moved(rest)) for name, rest in re.findall(r"'(.+)' => '(/.+)'", text))
            files.update(map(moved, re.findall(r"require_once __DIR__ ?\. ?'(/.+)(?<!/autoload.php)'", text)))
        else:
            (vendor / path).parent.mkdir(parents=True, exist_ok=True)
            (vendor / path).hardlink_to(file)
    shutil.copytree(SOURCES / "loader", vendor, dirs_exist_ok=True)
    rows = "".join(f"'{name}' => '{path}',\n" for name, path in classes.items())
    (vendor / "composer/autoload_classmap.php").write_text(f"<?php\nreturn [\n{rows}];\n")
    rows = "".join(f"'{path}',\n" for path in sorted(files))
    (vendor / "composer/autoload_files.php").write_text(f"<?php\nreturn [\n{rows}];\n")


def prepared(framework, finish):
    """The folder of the shop on that framework. finish(folder) builds the caches that a deployment would."""
    def make(root):
        shutil.copytree(SOURCES / framework, root, dirs_exist_ok=True)
        lay_out_vendor(root / "vendor")
        finish(root)

    return servers.prepared(framework, make, SOURCES / framework, SOURCES / "loader", __file__,
                            harness.SUPPORT / f"{framework}.py")


def tables(serial):
    """Reviews have no index on their product, so that each query of the N+1 takes a while."""
    products = ", ".join(f"({n}, 'Product {n}', '{['tools', 'toys', 'books'][n % 3]}', {n * 7 % 90 + 10})"
                         for n in range(1, sites.PRODUCTS + 1))
    reviews = ", ".join(f"({n}, {n % sites.PRODUCTS + 1}, {n % 5 + 1}, 'Review {n}')" for n in range(1, 5001))
    return f"""
        CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT, category VARCHAR(20), price INTEGER);
        CREATE TABLE reviews (id INTEGER PRIMARY KEY, product_id INTEGER, stars INTEGER, body VARCHAR(40));
        CREATE TABLE jobs (id INTEGER PRIMARY KEY {serial}, queue VARCHAR(40), payload TEXT, attempts INTEGER,
                           reserved_at INTEGER, available_at INTEGER, created_at INTEGER);
        INSERT INTO products VALUES {products};
        INSERT INTO reviews VALUES {reviews};"""


class Site(sites.Site):
    """`database` is "mariadb" or "sqlite"; with SQLite, .database is None."""

    def __init__(self, test, root, database="mariadb", variables={}, **options):
        self.database = servers.MariaDB(test) if database == "mariadb" else None
        if self.database:
            self.database.run(tables("AUTO_INCREMENT"))
            place = {"SHOP_DRIVER": "mysql", "SHOP_DATABASE": self.database.socket}
        else:
            place = {"SHOP_DRIVER": "sqlite", "SHOP_DATABASE": test.dir / "shop.sqlite"}
            with closing(sqlite3.connect(place["SHOP_DATABASE"])) as connection:
                connection.executescript("PRAGMA synchronous = OFF;" + tables("AUTOINCREMENT"))
        super().__init__(test, root, {**place, **variables}, **options)
