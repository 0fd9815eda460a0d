"""Finding PHP in a process, and what is said when that fails."""

import glob
import os
import re
import shutil
import subprocess
from pathlib import Path

import fpm
import harness
import sampling


class Targets(sampling.TestCase):
    def assert_both_refuse(self, pid, *phrases, prefix=()):
        for program in ("php-stackwalk", "php-eg-addr"):
            result = harness.run([*prefix, harness.tool(program), "-p", pid])
            self.assert_refused(result, 1, f"{program}: pid {pid}: ", *phrases)
            self.assertEqual(result.stdout, b"")

    def assert_sleeps(self, pid, *options):
        self.assertEqual(sampling.names(self.samples("-p", pid, "-l", 1, *options)[0]), ["sleep", "<main>"])

    def test_a_stripped_build_needs_no_other_program(self):
        self.assertNotIn(b".symtab", self.succeed([harness.need("readelf"), "-S", harness.php()[0]]).stdout)
        php = self.start_asleep()
        result = self.stackwalk("-p", php.pid, "-l", 1, env={"PATH": ""})
        self.assertEqual(sampling.names(sampling.parse(result.stdout)[0]), ["sleep", "<main>"])

    def test_php_is_found_in_a_library_of_any_name(self):
        libraries = glob.glob("/usr/lib/libphp[0-9].[0-9].so")
        if not libraries:
            self.skipTest("libphp-embed is not installed; contrib/bootstrap test installs it")
        for library in (libraries[0], shutil.copy(libraries[0], self.dir / "engine.so")):
            host = self.start([harness.helper("embed-host"), library, "touch(getenv('READY')); sleep(600);"],
                              env={"READY": str(self.dir / "ready"), "PHP_INI_SCAN_DIR": ""})
            harness.wait_for(lambda: (self.dir / "ready").exists() and sampling.state(host.pid) == "S", "PHP")
            self.assert_sleeps(host.pid)
            (self.dir / "ready").unlink()

    def test_a_binary_that_was_renamed_and_deleted_is_still_php(self):
        program = shutil.copy(harness.php()[0], self.dir / "my (app) server")
        php = self.start_asleep(command=[program, "-n"])
        os.unlink(program)
        self.assert_sleeps(php.pid)

    def test_a_young_process_gets_time_to_become_php(self):
        wrapper = self.start(["sh", "-c", 'sleep 0.2; exec "$@"', "sh", *harness.php(), "-r", "sleep(600);"])
        self.assertIn("<main>", sampling.names(self.samples("-p", wrapper.pid, "-l", 1, "-f", "<main>")[0]))

    def test_the_end_of_the_target_is_a_normal_end(self):
        for engine in ("preempt", "remote", "pause"):
            php = self.start_php("$until = hrtime(true) + 500000000; while (hrtime(true) < $until);")
            self.assert_refused(self.stackwalk("-p", php.pid, "-H", 1000, "--engine", engine), 0, " taken, ")

    def test_no_such_process(self):
        self.assert_both_refuse(int(Path("/proc/sys/kernel/pid_max").read_text()), "no such process")

    def test_a_process_that_has_ended_but_is_not_reaped(self):
        ended = self.start(["true"])
        harness.wait_for(lambda: sampling.state(ended.pid) == "Z", "its end")
        self.assert_both_refuse(ended.pid, "no such process")

    def test_a_failed_attach_leaves_an_earlier_trace_alone(self):
        (self.dir / "trace").write_text("precious")
        self.assert_refused(self.stackwalk("-p", 2**31 - 1, "-o", self.dir / "trace"), 1, "no such process")
        self.assertEqual((self.dir / "trace").read_text(), "precious")

    def test_not_php_even_if_named_so(self):
        impostor = self.start([shutil.copy(shutil.which("sleep"), self.dir / "php"), 600])
        self.assert_both_refuse(impostor.pid, "not a PHP process", str(self.dir / "php"))

    def test_another_users_process(self):
        if os.geteuid() != 0:
            self.skipTest("only root can act as two users")
        php = self.start_asleep()
        with sampling.unprivileged() as setting:
            self.assert_refused(harness.run(setting.sampler + ["-p", php.pid]), 1,
                                "belongs to root", "CAP_SYS_PTRACE", "sudo")

    def test_an_unprivileged_user_can_attach_to_their_own_process(self):
        with sampling.unprivileged() as setting:
            php = self.start(setting.php + ["-r", "sleep(600);"])
            for engine in ("preempt", "remote", "pause"):
                harness.wait_for(lambda: b"sleep" in Path(f"/proc/{php.pid}/cmdline").read_bytes()
                                 and sampling.state(php.pid) == "S", "PHP to sleep")
                result = self.succeed(setting.sampler + ["-p", php.pid, "-l", 1, "--engine", engine])
                self.assertIn("<main>", sampling.names(sampling.parse(result.stdout)[0]))

    def test_a_filtered_system_call_is_named(self):
        php = self.start_spinning()
        deny = harness.helper("deny")
        self.assert_refused(harness.run([deny, "ptrace", harness.tool("php-stackwalk"), "-S", "-p", php.pid]),
                            1, "cannot pause it", "ptrace")

    def test_auto_falls_back_where_it_may_not_choose_its_cpu(self):
        php = self.start_spinning()
        deny = harness.helper("deny")
        command = [deny, "bpf", deny, "sched_setaffinity", harness.tool("php-stackwalk"), "-p", php.pid, "-l", 5]
        result = self.succeed(command)
        warning, summary = result.stderr.decode().splitlines()
        self.assertIn("self time can be far off", warning)
        self.assertIn("engine remote", summary)
        self.assertEqual([sampling.names(s) for s in sampling.parse(result.stdout)], [["spin", "<main>"]] * 5)
        self.assert_refused(harness.run(command + ["--engine=preempt"]), 1, "may not use", "--engine=pause")

    def test_an_unknown_version_is_named_and_can_be_forced_only_if_it_fits(self):
        php = self.start_as_version("8.2", b"9.9")
        self.assert_refused(self.stackwalk("-p", php.pid), 1, "PHP 9.9.", "7.3, 7.4, 8.0", "--layout")
        globals_addr = int(self.succeed([harness.tool("php-eg-addr"), "-p", php.pid]).stdout.split()[0], 16)
        # Where 7.3 has the opcode of its trampoline, 8.2 has a byte of an address. In one process of 256 they agree.
        with open(f"/proc/{php.pid}/mem", "r+b", buffering=0) as memory:
            memory.seek(globals_addr + 1540)
            memory.write(bytes([158]))
        self.assert_sleeps(php.pid, "-V", 82)
        for wrong in {*harness.PHP_VERSIONS, "7.0", "7.1", "7.2", "8.3"} - {"8.2"}:
            self.assert_refused(self.stackwalk("-p", php.pid, "-l", 1, "-V", wrong.replace(".", "")), 1,
                                f"layout of PHP {wrong}", "9.9.")

    def test_a_build_that_does_not_fit_its_versions_layout_is_refused(self):
        self.assert_refused(self.stackwalk("-p", self.start_as_version("8.4", b"7.4").pid), 1, "does not fit")

    def test_a_wrongly_forced_version_is_refused(self):
        self.assert_refused(self.stackwalk("-p", self.start_asleep().pid, "-V", 81), 1, "runs PHP 8.2.", "8.1")

    def test_a_wrong_address_is_refused(self):
        php = self.start_asleep()
        mapped = re.search(r"^(\w+)-.*\[heap\]", Path(f"/proc/{php.pid}/maps").read_text(), re.M).group(1)
        for address in ("1000", mapped):
            self.assert_refused(self.stackwalk("-p", php.pid, "-x", address), 1, f"-x 0x{address}", "php-eg-addr")

    def test_an_idle_worker_and_a_master_are_called_idle(self):
        pool = fpm.Pool(self)
        for pid in (pool.workers()[0], pool.master.pid):
            result = self.stackwalk("-p", pid, "-i", 200)
            self.assert_refused(result, 0, " 0 taken", "was idle")
            self.assertEqual(result.stdout, b"")

    def test_an_output_that_cannot_be_written(self):
        php = self.start_asleep()
        self.assert_refused(self.stackwalk("-p", php.pid, "-o", self.dir), 1, "cannot create it")
        self.assert_refused(self.stackwalk("-p", php.pid, "-o", "/dev/full"), 1, "No space left on device")

    def test_a_full_disk_leaves_whole_samples(self):
        php = self.start_asleep()
        result = harness.run(["prlimit", "--fsize=5000", harness.tool("php-stackwalk"), "-p", php.pid, "-H", 1000,
                              "--bare", "-o", self.dir / "trace"], stderr=subprocess.PIPE)
        self.assert_refused(result, 1, "trace: cannot write", "readable")
        text = (self.dir / "trace").read_bytes()
        samples = sampling.parse(text)
        self.assertEqual(len(samples), 5000 // (len(text) // len(samples)))
