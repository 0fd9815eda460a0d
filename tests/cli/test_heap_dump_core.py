"""heap-dump --core, on cores from gcore and from the kernel."""

import gzip
import random
import shutil
import struct
from pathlib import Path

import dumping
import harness

KEEPS_DATA = 'class Kept {} $kept = str_repeat("needle" . 7, 700000);'


class Cores(dumping.TestCase):
    def assert_like_live(self, core, live):
        addresses = {key: value for key, value in live.globals.items() if not key.startswith("rss_")}
        for options in ([], ["--exclude-heap"], ["--include-binary"]):
            dump = self.dump("--core", core, *options)
            self.assertRegex(self.said, r"^heap-dump: .*, from a core\n$")
            self.assertEqual((dump.php, dump.pid, dump.eg, dump.cg, dump.globals, dump.trailer[2:]),
                             (live.php, live.pid, live.eg, live.cg, addresses, live.trailer[2:]))
            self.assertEqual(dump.trailer.time, int(core.stat().st_mtime))
            self.assertEqual(self.assert_describes_itself(dump), self.assert_describes_itself(live))
            self.assertEqual(dump.count(b"needle7" * 700000), 1)
            for chunk in dumping.chunks(live):
                self.assertTrue(dump.read(chunk, dumping.CHUNK) == live.read(chunk, dumping.CHUNK))
            stack = next(m for m in live.mappings if m.name == "[stack]")
            self.assertIn(stack, dump.mappings)
            self.assertEqual(dump.read(stack.end - 4096, 4096), live.read(stack.end - 4096, 4096))
        code = next(m for m in live.mappings if "x" in m.permissions)
        last = code.end - dumping.PAGE  # what follows the code in this page is not kept
        self.assertEqual(dump.read(last, 4096), Path(code.name).read_bytes()[code.offset + last - code.start:][:4096])

    def test_a_core_from_gcore(self):
        for version in ("7.3", "8.4"):
            php = self.start_asleep(KEEPS_DATA, harness.php(version, opcache=True) + dumping.SMALL_CACHE)
            live = self.dump("-p", php.pid)
            self.assert_like_live(self.gcore(php.pid), live)

    def test_a_core_from_the_kernel(self):
        php = self.start_asleep(KEEPS_DATA, harness.php(opcache=True) + dumping.SMALL_CACHE, cwd=self.dir)
        live = self.dump("-p", php.pid)
        core = self.kernel_core(php)
        self.assert_like_live(core, live)
        piped = self.dump("--core", "-", input=gzip.compress(core.read_bytes(), 1))
        self.assertTrue(piped.regions == self.dump("--core", core).regions)

    def test_a_core_without_shared_memory_is_refused(self):
        php = self.start_asleep(KEEPS_DATA, harness.php(opcache=True) + dumping.SMALL_CACHE)
        Path(f"/proc/{php.pid}/coredump_filter").write_text("0x11")
        self.assert_refused(self.attempt("--core", self.gcore(php.pid)), 1, "shared memory", "coredump_filter")

    def test_the_executable_may_be_elsewhere_but_must_be_the_same(self):
        original = harness.php_file("8.2", "bin/php")
        program = self.dir / "php"
        shutil.copy(original, program)
        php = self.start_asleep(php=[program, "-n"])
        core = self.gcore(php.pid)
        expected = self.dump("--core", core).regions
        moved = self.dir / "root" / program.relative_to("/")
        moved.parent.mkdir(parents=True)
        program.rename(moved)
        self.assert_refused(self.attempt("--core", core), 1, f"cannot open {program}", "--binary", "--root")
        for options in (["--binary", original], ["--root", self.dir / "root"]):
            self.assertTrue(self.dump("--core", core, *options).regions == expected)
        self.assert_refused(self.attempt("--core", core, "--binary", harness.php_file("8.4", "bin/php")), 1,
                            "not the build")

    def test_bad_cores_are_refused(self):
        php = self.start_asleep()
        core = self.gcore(php.pid)
        data = core.read_bytes()
        self.assert_refused(self.attempt("--core", core, "-o", core), 1, "also the output")
        self.assert_refused(self.attempt("--core", harness.php()[0]), 1, "not a core")
        for given, phrase in [(b"", "empty"), (b"text", "not an ELF core"), (data[:40], "truncated"),
                              (data[:999], "truncated"), (data[:len(data) // 2], "truncated"),
                              (data[:4] + b"\1" + data[5:99], "64-bit"),
                              (self.attempt("-p", php.pid).stdout, "heap-graph")]:
            self.assert_refused(self.attempt("--core", "-", input=given), 1, phrase)

        # Damage to the headers and the list of files must end in a dump or in one message.
        dice = random.Random(3)
        headers_end = 64 + 56 * struct.unpack_from("<H", data, 56)[0]
        files = data.rindex(b"ELIFCORE")
        with core.open("r+b", buffering=0) as file:
            for _ in range(40):
                at = dice.choice([dice.randrange(headers_end), files + dice.randrange(-8, 200)])
                file.seek(at)
                file.write(dice.randbytes(1))
                result = self.attempt("-q", "--core", core, "-o", "/dev/null")
                if result.returncode != 0:
                    self.assert_refused(result, 1)
                file.seek(at)
                file.write(data[at:at + 1])
