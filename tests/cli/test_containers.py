"""PHP wherever it runs: in a container, under Apache, from a file that is gone, or behind a filter."""

import glob
import json
import os
import shutil
import socket
import subprocess
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harness
import heaps
import pools
import sampling
from test_shapes import as_we_print, without_closure_line


class NeedsRoot:
    def setUp(self):
        super().setUp()
        if os.geteuid() != 0:
            self.skipTest("namespaces and other users need root")


class Container(NeedsRoot, heaps.TestCase, sampling.TestCase):
    """Debian's PHP 8.4, as pid 1 of a root of its own. The test's folder is its /tmp."""

    def start_inside(self, *arguments, **options):
        top = self.dir / "top"
        top.mkdir(exist_ok=True)
        script = f"""set -e; mount -t tmpfs top {top}; cd {top}; mkdir usr tmp old
            mount --bind -o ro {harness.php_file("8.4", "root/usr")} usr; mount --bind {self.dir} tmp
            ln -s usr/lib usr/lib64 .; pivot_root . old; exec "$@" """
        outer = self.start(["unshare", "--pid", "--mount", "--fork", "--kill-child", "sh", "-c", script, "sh",
                            "/usr/bin/php8.4", "-n", *arguments], **options)

        def php_pid():
            children = Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text().split()
            return children and "php8.4" in os.readlink(f"/proc/{children[0]}/exe") and int(children[0])

        return outer, harness.wait_for(php_pid, "PHP to start")

    def test_every_shape_from_the_host(self):
        shutil.copy(harness.workload("shapes.php"), self.dir)
        for number, shape in enumerate(self.succeed(harness.php("8.4") + [self.dir / "shapes.php", "--list"])
                                       .stdout.decode().split()):
            with self.subTest(shape):
                report = self.dir / f"{number}.json"
                outer, pid = self.start_inside("/tmp/shapes.php", shape, f"/tmp/{report.name}", 600)
                harness.wait_for(lambda: report.exists() and sampling.state(pid) == "S", shape)
                sample, = self.samples("-p", pid, "-l", 1)
                self.assertEqual([without_closure_line(frame) for frame in sample.frames],
                                 [as_we_print(frame) for frame in json.loads(report.read_text())["frames"]])
                harness.stop(outer)

    def test_the_heap_from_the_host(self):
        shutil.copy(harness.workload("heap.php"), self.dir)
        for scenario in "objects", "shared", "duplicates":
            outer, pid = self.start_inside("/tmp/heap.php", scenario, 3000,
                                           stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            heap = heaps.Heap(outer, self.dir, pid).capture()
            self.assert_books_balance(heap)
            self.assert_retains_what_is_freed(heap)


class Files(pools.TestCase):
    def assert_sleeps(self, command):
        self.assertEqual(sampling.names(sampling.parse(self.succeed(command).stdout)[0]), ["sleep", "<main>"])

    def test_a_binary_that_an_upgrade_replaced_with_another_version(self):
        program = shutil.copy(harness.php("8.2")[0], self.dir / "php 8")
        php = self.start_asleep(command=[program, "-n"])
        os.rename(shutil.copy(harness.php("8.4")[0], self.dir / "new"), program)
        self.assert_sleeps([harness.tool("php-stackwalk"), "-p", php.pid, "-l", 1])

    def test_a_library_that_was_replaced_is_read_from_memory(self):
        libraries = glob.glob("/usr/lib/libphp[0-9].[0-9].so")
        if not libraries:
            self.skipTest("libphp-embed is not installed; contrib/bootstrap test installs it")
        # Only a privileged user can open the file that is mapped.
        with sampling.unprivileged() as setting:
            folder = setting.workloads.parent
            library = shutil.copy(libraries[0], folder / "lib php.so")
            host = self.start(setting.as_user + [shutil.copy(harness.helper("embed-host"), folder), library,
                                                 "echo 1; sleep(600);"],
                              stdout=subprocess.PIPE, env={"PHP_INI_SCAN_DIR": "", "PATH": os.environ["PATH"]})
            host.stdout.read(1)
            harness.wait_for(lambda: sampling.state(host.pid) == "S", "PHP to sleep")
            os.rename(shutil.copy("/bin/sh", folder / "new"), library)
            self.assert_sleeps(setting.sampler + ["-p", host.pid, "-l", 1])


class Apache(NeedsRoot, pools.TestCase):
    def test_mod_php(self):
        modules = Path("/usr/lib/apache2/modules")
        if not list(modules.glob("libphp*.so")):
            self.skipTest("libapache2-mod-php is not installed; contrib/bootstrap test installs it")
        self.dir.chmod(0o777)
        (self.dir / "shop.php").write_text("""<?php class Cart {} $cart = new Cart();
            function checkout() { while (!file_exists(__DIR__ . '/gate')) usleep(1000); }
            checkout(); echo getmypid();""")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        (self.dir / "httpd.conf").write_text(f"""
            LoadModule mpm_prefork_module {modules}/mod_mpm_prefork.so
            LoadModule authz_core_module {modules}/mod_authz_core.so
            LoadModule alias_module {modules}/mod_alias.so
            LoadModule php_module {max(modules.glob("libphp*.so"))}
            ServerName localhost
            Listen 127.0.0.1:{port}
            User #{sampling.NOBODY}
            Group #{sampling.NOBODY}
            PidFile {self.dir}/pid
            ErrorLog {self.dir}/log
            DefaultRuntimeDir {self.dir}
            DocumentRoot {self.dir}
            AliasMatch ^/products/ {self.dir}/shop.php
            SetHandler application/x-httpd-php""")
        apache = self.start([harness.need("apache2"), "-DFOREGROUND", "-f", self.dir / "httpd.conf", f"-D{self.token}"],
                            start_new_session=True)
        self.addCleanup(lambda: (apache.terminate(), apache.wait(harness.TIMEOUT)))
        harness.wait_for((self.dir / "pid").exists, "Apache")

        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with ThreadPoolExecutor(1) as client:
            page = client.submit(lambda: opener.open(f"http://127.0.0.1:{port}/products/7?x=1").read())
            try:
                sample = self.samples("--target-regex", self.token, "-r", "uq", "-f", "checkout", "-l", 1)[0]
                dump = self.succeed([harness.tool("heap-dump"), "-p", sample.comments["pid"]]).stdout
            finally:
                (self.dir / "gate").touch()
        self.assertEqual([sample.comments[key] for key in ("pid", "uri", "qstring")],
                         [page.result().decode(), "/products/7", "x=1"])
        (self.dir / "g.rmem").write_bytes(self.succeed([harness.tool("heap-graph")], dump).stdout)
        self.assertEqual(heaps.counts(heaps.report(self.dir / "g.rmem")), {"Cart": 1})


class Filtered(heaps.TestCase, sampling.TestCase):
    """process_vm_readv fails, as in some containers, or kills, as under systemd."""

    def test_proc_mem_takes_its_place(self):
        heap = self.start_heap([harness.workload("heap.php"), "objects", 3000])
        for how in [], ["--kill"]:
            deny = [harness.helper("deny"), *how, "process_vm_readv"]
            wrapper = ["sh", "-c", 'sleep 0.1; exec "$@"', "sh", *harness.php(),
                       "-r", "function f() { usleep(300000); } f();"]
            samples = sampling.parse(self.succeed(deny + [harness.tool("php-stackwalk"), "--", *wrapper]).stdout)
            self.assertIn(["usleep", "f", "<main>"], [sampling.names(sample) for sample in samples])
            self.succeed(deny + [harness.tool("heap-dump"), "-p", heap.process.pid, "-o", heap.rdump])
            self.succeed([harness.tool("heap-graph"), heap.rdump, "-o", heap.rmem])
            self.assertEqual(heaps.counts(self.assert_books_balance(heap)), {"Order": 3000})


class Refusals(NeedsRoot, sampling.TestCase):
    def refusal(self, setting, pid, preparation):
        """With /proc/PID/mem shut too, in a mount namespace of the test's own."""
        (self.dir / "shut").touch(mode=0)
        deny = shutil.copy(harness.helper("deny"), setting.workloads)
        script = f'set -e; mount --bind {self.dir}/shut /proc/{pid}/mem; {preparation}; exec "$@"'
        return harness.run(["unshare", "--mount", "sh", "-c", script, "sh", *setting.as_user, deny, "process_vm_readv",
                            setting.sampler[-1], "-p", pid])

    def test_each_names_its_cause_and_cure(self):
        with sampling.unprivileged() as setting:
            php = self.start(setting.php + ["-r", "echo 1; sleep(600);"], stdout=subprocess.PIPE)
            php.stdout.read(1)
            self.assert_refused(self.refusal(setting, php.pid, "true"), 1,
                                "seccomp", "process_vm_readv", "/proc/PID/mem")
            # This stands in for a kernel with Yama.
            for scope, cure in (1, "Set it to 0"), (3, "reboot"):
                self.assert_refused(self.refusal(setting, php.pid, f"""mount -t tmpfs none /proc/sys/kernel
                    mkdir /proc/sys/kernel/yama; echo {scope} >/proc/sys/kernel/yama/ptrace_scope"""),
                                    1, f"ptrace_scope is {scope}", cure)

            worker = self.start_asleep(f"posix_setgid({sampling.NOBODY}); posix_setuid({sampling.NOBODY}); sleep(600);",
                                       harness.php(extensions=["posix"]))
            self.assert_refused(harness.run(setting.sampler + ["-p", worker.pid]), 1,
                                "not dumpable", "process.dumpable")

    def test_root_without_the_capability(self):
        with sampling.unprivileged() as setting:
            php = self.start(setting.php + ["-r", "echo 1; sleep(600);"], stdout=subprocess.PIPE)
            php.stdout.read(1)
            result = harness.run(["setpriv", "--bounding-set=-sys_ptrace", harness.tool("php-stackwalk"),
                                  "-p", php.pid])
        self.assert_refused(result, 1, "lacks CAP_SYS_PTRACE", "--cap-add SYS_PTRACE")
