"""The programs of `make static`, in roots that have nothing for them."""

import json
import shutil
import subprocess
from pathlib import Path

import harness
import heaps
import sampling


class Static(heaps.TestCase):
    needs_full_speed = True  # sanitizers cannot be linked statically

    def setUp(self):
        super().setUp()
        programs = harness.build() / "static" / "bin"
        if not programs.exists():
            self.skipTest(f"{programs} is missing; make static needs the static libraries, as Debian has them")
        self.root = self.dir / "root"
        shutil.copytree(programs, self.root / "tools")

    def start_contained(self, *arguments):
        """Runs PHP as pid 1 of a root that holds its packages, /proc and the programs."""
        for name in ("usr", "proc"):
            (self.root / name).mkdir()
        for name in ("lib", "lib64"):
            (self.root / name).symlink_to(f"usr/{name}")
        shutil.copy(harness.workload("heap.php"), self.root)
        enter = 'mount --bind "$0" "$1/usr" && mount -t proc proc "$1/proc" && exec unshare --root "$@"'
        outer = self.start(["unshare", "-Urpmf", "--kill-child", "sh", "-c", enter,
                            harness.php_file("8.4", "root/usr"), self.root, "/usr/bin/php8.4", "-n", *arguments],
                           stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        heap = heaps.Heap(outer, self.dir)
        pid = int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text())
        harness.wait_for(lambda: sampling.state(pid) == "S", "PHP to wait")
        return heap, ["nsenter", "--target", pid, "--preserve-credentials", "--user", "--mount", "--pid", "--root"]

    def in_empty_root(self):
        return ["unshare", "-Ur", "--root", self.root]

    def pipeline(self, enter, *stages, input=b""):
        for name, *options in stages:
            input = self.succeed(enter + [f"/tools/{name}", *options], input).stdout
        return input

    def test_no_program_has_a_loader_or_looks_for_name_services(self):
        programs = sorted((self.root / "tools").iterdir())
        self.assertEqual([program.name for program in programs],
                         sorted({path.stem for path in (harness.ROOT / "cmd").iterdir()} - {"heap-serve"}))
        for program in programs:
            headers = self.succeed([harness.need("readelf"), "--segments", "--dynamic", program]).stdout
            self.assertIn(b"LOAD", headers)
            self.assertNotRegex(headers, b"INTERP|NEEDED", program.name)
            self.assertFalse(b"/etc/nsswitch.conf" in program.read_bytes(), program.name)
            self.assertIn(program.name.encode(), self.pipeline(self.in_empty_root(), [program.name, "--version"]))

    def test_both_pipelines_work_beside_php_alone(self):
        heap, enter = self.start_contained("/heap.php", "objects", 3000)
        ranked = json.loads(self.pipeline(enter, ["php-stackwalk", "-p", 1, "-l", 5], ["rbt-encode"],
                                          ["rbt-analyze", "--json"]))
        self.assertEqual([(row["function"], row["file"], row["count"]) for row in ranked["total"]],
                         [("fgets", "<internal>", 5), ("<main>", "/heap.php", 5)])
        heap.rmem.write_bytes(self.pipeline(enter, ["heap-dump", "-p", 1], ["heap-graph"]))
        self.assertEqual(json.loads(self.pipeline(enter, ["heap-report", "--json"], input=heap.rmem.read_bytes())),
                         self.assert_books_balance(heap))
        self.assert_retains_what_is_freed(heap)

    def test_c_frames_need_no_library(self):
        if "HAVE_LIBDW 1" not in (harness.build() / "optional.h").read_text():
            self.skipTest("this build has no libdw; contrib/bootstrap build installs it")
        _, enter = self.start_contained("/heap.php", "objects", 1)
        sample, = sampling.parse(self.pipeline(enter, ["php-stackwalk", "-p", 1, "-l", 1, "--native"]))
        self.assertRegex(" ".join(sampling.names(sample)), "php_stream_get_line.* fgets .*<main> .*php_execute_script")

    def test_a_user_is_found_in_passwd_whatever_else_the_system_would_ask(self):
        _, enter = self.start_contained("/heap.php", "objects", 1)
        (self.root / "etc").mkdir()
        (self.root / "etc/nsswitch.conf").write_text("passwd: compat hesiod files\n")
        (self.root / "etc/passwd").write_text("other:x:7:7::/:\nkeeper:x:0:0::/:\n")
        text = self.pipeline(enter, ["php-stackwalk", "-P", "-u keeper php", "-l", 1])
        self.assertEqual(sampling.names(sampling.parse(text)[0]), ["fgets", "<main>"])

    def test_the_offline_programs_work_in_an_empty_root(self):
        heap = self.scenario("shared", 3000)
        report = self.pipeline(self.in_empty_root(), ["heap-graph"], ["heap-report", "--json"],
                               input=heap.rdump.read_bytes())
        self.assertEqual(json.loads(report), self.assert_books_balance(heap))
        folded = self.pipeline(self.in_empty_root(), ["rbt-encode"], ["rbt-to-folded"],
                               input="0 caf\u00e9 /a.php:3\n1 <main> /a.php:9\n\n" * 2)
        self.assertEqual(folded.decode(), "<main> /a.php;caf\u00e9 2\n")
