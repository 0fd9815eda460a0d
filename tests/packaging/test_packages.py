"""Builds and installs as users do, removes the source, and runs both pipelines from the install."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import harness
import heaps

CORE = {"php-eg-addr", "php-stackwalk", "rbt-encode", "rbt-analyze", "rbt-to-pprof", "rbt-to-speedscope",
        "rbt-to-callgrind", "heap-dump", "heap-graph", "heap-report"}
EVERY = {path.stem for path in (harness.ROOT / "cmd").iterdir()}
BUILD_TIMEOUT = 1800


class Packages(harness.TestCase):
    def make(self, source, *words, **settings):
        env = {name: value for name, value in os.environ.items() if not re.match("MAKE|BUILD$", name)}
        result = subprocess.run(["make", "-s", f"-j{os.cpu_count()}", "-C", source, *words], text=True,
                                env={**env, **settings}, capture_output=True, timeout=BUILD_TIMEOUT)
        self.assertEqual(result.returncode, 0, result.stdout[-2000:] + result.stderr)
        return result

    def clone(self):
        self.succeed([harness.need("git"), "clone", "-q", harness.ROOT, self.dir / "clone"])
        return self.dir / "clone"

    def unpacked_tarball(self):
        tarball = Path(self.make(self.clone(), "dist").stdout.strip())
        folder = self.dir / "Ann's downloads"
        folder.mkdir()
        self.succeed(["tar", "-C", folder, "-xf", tarball])
        shutil.move(tarball, self.dir)
        shutil.rmtree(self.dir / "clone")
        return folder / tarball.name.removesuffix(".tar.gz")

    def check_install(self, prefix):
        """Returns the names of its programs."""
        def pipeline(line, *words):
            env = {"PATH": str(prefix / "bin")}
            shell = [harness.need("bash"), "-o", "pipefail", "-c", line, "-", *words]
            return json.loads(self.succeed(shell, env=env, cwd=self.dir).stdout)

        profile = pipeline('php-stackwalk -H 1000 -- "$@" | rbt-encode | rbt-analyze --no-line --json',
                           *harness.php(), harness.workload("split.php"), 1)
        self.assertLessEqual({"phase_calls", "phase_loop"}, {row["function"] for row in profile["total"]})

        php = self.start([*harness.php(), "-r", "class Kept {} for ($i = 0; $i < 777; $i++) $subject[] = new Kept;"
                          + heaps.ENDING], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        heap = heaps.Heap(php, self.dir)
        report = pipeline('heap-dump -p "$1" | heap-graph | heap-report --json', heap.pid)
        self.assertEqual(report["accounting"]["live_bytes"], heap.usage)
        self.assertEqual(heaps.counts(report)["Kept"], 777)
        return {path.name for path in (prefix / "bin").iterdir()}

    def test_a_clone_built_by_clang_with_the_users_flags(self):
        source, prefix = self.clone(), self.dir / "prefix"
        self.make(source, CC=harness.need("clang"),
                  CFLAGS="-O1 -Werror -frecord-gcc-switches", LDFLAGS="-Wl,-rpath,/ldflags")
        # As under sudo, which has neither the user's cache nor those settings.
        self.make(source, "install", f"PREFIX={prefix}", PIPESPY_WEB=str(self.dir / "empty"))
        shutil.rmtree(source)
        self.assertEqual(self.check_install(prefix), EVERY)
        for program in (prefix / "bin").iterdir():
            self.assertTrue(re.search(rb"clang[^\0]* -O1 ", program.read_bytes()), program)
            self.assertIn(b"[/ldflags]", self.succeed(["readelf", "-d", program]).stdout)

    def test_the_tarball_needs_no_network_and_gives_itself_again(self):
        source, prefix = self.unpacked_tarball(), self.dir / "prefix"
        nothing_fetched = {"PIPESPY_WEB": str(self.dir / "empty")}
        self.make(source, "install", f"PREFIX={prefix}", CC="gcc", **nothing_fetched)
        again = Path(self.make(source, "dist", **nothing_fetched).stdout.strip())
        self.assertTrue(again.read_bytes() == (self.dir / again.name).read_bytes())
        self.assertFalse((self.dir / "empty").exists())
        shutil.rmtree(source)
        self.assertEqual(self.check_install(prefix), EVERY)

    def test_four_libraries_give_the_core_programs(self):
        source, prefix, known = self.clone(), self.dir / "prefix", self.dir / "pkgconfig"
        known.mkdir()
        for name in "libelf", "zlib", "libpcre2-8", "libxxhash":
            shutil.copy(self.succeed(["pkg-config", "--path", name]).stdout.decode().strip(), known)
        # The other libraries' headers are on this machine, so these stand in front of them.
        for header in "jansson.h", "curses.h", "ncurses.h", "microhttpd.h", "bpf/libbpf.h", "elfutils/libdw.h":
            (known / header).parent.mkdir(exist_ok=True)
            (known / header).write_text("#error not installed\n")
        said = self.make(source, "install", f"PREFIX={prefix}", PKG_CONFIG_LIBDIR=str(known), CFLAGS="-O0",
                         CPPFLAGS=f"-I{known}", PIPESPY_WEB=str(self.dir / "empty")).stderr
        shutil.rmtree(source)
        installed = self.check_install(prefix)
        self.assertLessEqual(CORE, installed)
        self.assertEqual(EVERY & set(re.findall(r"[\w-]+", said)), EVERY - installed | {"php-stackwalk"})

    def test_the_debian_package(self):
        lintian, source = harness.need("lintian"), self.clone()
        harness.need("dh")
        self.make(source, "deb")
        folder = source / "build" / "deb"
        self.assertEqual(self.succeed([lintian, "--display-info", *folder.glob("*.changes")]).stdout, b"")
        self.succeed(["dpkg-deb", "--extract", *folder.glob("pipespy_*.deb"), self.dir / "root"])
        shutil.rmtree(source)
        self.assertEqual(self.check_install(self.dir / "root" / "usr"), EVERY)
