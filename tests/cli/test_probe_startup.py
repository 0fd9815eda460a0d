"""No probe is in a PHP that is starting, or in a master: opcache.huge_code_pages would copy it, and PHP die of it."""

import json
import os
import re
import secrets
import signal
import subprocess
from pathlib import Path

import fpm
import harness
import probing
from probing import by_function

HUGE = "-dopcache.huge_code_pages=1"
# PHP moves its code only where a whole huge page fits in it, which is so at about every other start.
STARTS = range(60)
CALLS = "function f($n) { return $n + 1; } for ($i = 0; $i < 5; $i++) f($i);"
WAIT = 'echo "\\n"; fgets(STDIN);'


def status(pid):
    return Path(f"/proc/{pid}/status").read_text()


class Scripts(probing.TestCase):
    def test_a_launched_script_is_counted_or_refused_before_it_runs(self):
        script = self.script(CALLS + "echo 'it ran';")
        for _ in STARTS:
            result = harness.run([self.tool, "--count", "--json", "--", *harness.php(opcache=True), HUGE, script])
            if result.returncode:
                break
            self.assertEqual(by_function(json.loads(result.stdout)), {"f": 5, "<main>": 1})
        self.assert_refused(result, 1, "opcache.huge_code_pages=0")
        self.assertNotIn(b"it ran", result.stderr)

    def restarting_script(self, before=""):
        """It runs itself anew until its code has been moved."""
        arguments = json.dumps([*harness.php(opcache=True)[1:], HUGE, str(self.dir / "script.php"), "again"])
        return f"""if ($argc == 1) {{ {before} }} {CALLS}
            if (!preg_match('/r-xp 0+ 00:00 0 +\\n|huge/', file_get_contents('/proc/self/maps')))
                pcntl_exec(PHP_BINARY, {arguments});
            echo "moved\\n";"""

    def test_a_launched_script_that_runs_php_anew(self):
        result = self.probe(["--count", "--json"], self.restarting_script())
        self.assertRegex(result.stderr.decode(), r"opcache.huge_code_pages=0.*\nmoved\n$")
        self.assertTrue(json.loads(result.stdout)["partial"])

    def test_an_attached_script_that_runs_php_anew(self):
        for way in ({}, {"PIPESPY_BPF_PERF_EVENTS": "1"}):
            php = self.start_php(self.restarting_script(WAIT))
            probe = self.attach("--count", "--json", "-p", php.pid, env={**os.environ, **way})
            self.assertEqual((self.step(php), php.wait(harness.TIMEOUT)), (b"moved\n", 0))
            output, messages = self.finish(probe)
            self.assertIn("opcache.huge_code_pages=0", messages)
            self.assertEqual(by_function(json.loads(output))["f"], 5 * int(re.search(r"from (\d+)", messages)[1]))

    def test_a_wrapper_that_stops_with_its_child_is_continued(self):
        wrapper = self.start_php(self.restarting_script(WAIT),
                                 [harness.need("runuser", "/usr/sbin"), "-u", "root", "--", *harness.php()])
        self.attach("--count", "-p", probing.children(wrapper.pid)[0])
        self.assertEqual((self.step(wrapper), wrapper.wait(harness.TIMEOUT)), (b"moved\n", 0))

    def test_it_waits_while_we_cannot_act_and_goes_on_if_we_are_killed(self):
        for way in ({}, {"PIPESPY_BPF_PERF_EVENTS": "1"}):
            php = self.start_php(self.restarting_script(WAIT))
            probe = self.attach("--count", "-p", php.pid, env={**os.environ, **way})
            probe.send_signal(signal.SIGSTOP)
            harness.wait_for(lambda: "(stopped)" in status(probe.pid), "php-probe to stop")
            php.stdin.write(b"\n")
            harness.wait_for(lambda: php.poll() is not None or "(stopped)" in status(php.pid), "PHP to wait")
            probe.kill()
            self.assertEqual((php.wait(harness.TIMEOUT), php.stdout.read()), (0, b"moved\n"))

    def start_slowly(self):
        """A PHP that stays in its startup until its php.ini, a pipe, is closed; and that pipe."""
        os.mkfifo(ini := self.dir / f"{secrets.token_hex(8)}.ini")
        php = self.start([harness.php()[0], "-c", ini, self.script(CALLS + WAIT)], stdin=subprocess.PIPE,
                         stdout=subprocess.PIPE, env={**probing.WITH_VARIABLE, "PHP_INI_SCAN_DIR": ""})
        return php, open(ini, "w")

    def test_a_process_that_is_starting_gets_probes_only_before_its_first_line(self):
        for by_pid in (True, False):
            php, ini = self.start_slowly()
            target = ["-p", php.pid] if by_pid else ["-P", f"-P {os.getpid()} -f {Path(ini.name).stem}"]
            probe = self.start([self.tool, "--count", "--json", *target], stdout=subprocess.PIPE,
                               stderr=subprocess.PIPE)
            harness.wait_for(lambda: "TracerPid:\t0" not in status(php.pid) or probing.semaphore(php.pid), "php-probe")
            self.assertEqual(probing.changed_code(php.pid), 0)
            ini.close()
            php.stdout.readline()
            self.assertIn("TracerPid:\t0", status(php.pid))
            self.assertEqual(by_function(json.loads(self.finish(probe, interrupt=True)[0])), {"f": 5, "<main>": 1})

    def test_the_run_can_end_while_a_process_is_starting(self):
        php, ini = self.start_slowly()
        result = harness.run([self.tool, "-q", "-i", 100, "--target-regex", Path(ini.name).stem])
        self.assert_refused(result, 1, "still starting")
        ini.close()
        self.assertEqual(php.communicate(timeout=harness.TIMEOUT), (b"\n", None))

    def test_moved_code_is_refused(self):
        for _ in STARTS:
            php = self.start_php(WAIT, harness.php(opcache=True) + [HUGE])
            if probing.has_moved_code(php.pid):
                break
        self.assert_refused(harness.run([self.tool, "--count", "-i", 1, "-p", php.pid]), 1, "opcache.huge_code_pages=0")

    def test_a_program_whose_code_is_all_moved_is_still_known_as_php(self):
        php = self.start_php(WAIT, harness.php("8.1", opcache=True) + [HUGE, "-derror_reporting=0"])
        self.assert_refused(harness.run([self.tool, "-p", php.pid]), 1, "no probes")


class Masters(probing.TestCase):
    def fpm_command(self, settings, **php):
        """Its pool is named after the folder."""
        self.client, self.log = fpm.Client(self.dir / "fpm.sock"), self.dir / "fpm.log"
        self.log.touch()
        (self.dir / "fpm.conf").write_text(f"[global]\nerror_log={self.log}\n[{self.dir.name}]\n"
                                           f"listen={self.client.socket}\npm.max_children=1\n{settings}\n")
        return harness.php(program="php-fpm", **php) + ["-FRy", self.dir / "fpm.conf"]

    def starts(self):
        return self.log.read_text().count("ready to handle")

    def reload(self, master):
        before = self.starts()
        os.kill(master, signal.SIGUSR2)
        harness.wait_for(lambda: self.starts() > before, "the reload")

    def test_fpm_is_reloaded_until_its_code_moves_and_serves_after_we_have_gone(self):
        (self.dir / "php.ini").touch()
        command = [word for word in self.fpm_command("pm=static", opcache=True) if word != "-n"]
        server = self.start(command + ["-c", self.dir / "php.ini"], stderr=subprocess.DEVNULL,
                            env={**probing.WITH_VARIABLE, "PHP_INI_SCAN_DIR": ""})
        self.addCleanup(lambda: (server.terminate(), server.wait(harness.TIMEOUT)))
        harness.wait_for(self.starts, "FPM")
        master, pool, script = server.pid, self.client, self.script(CALLS + "echo 'served';")
        probe = self.attach("--json", "-e", "requests,function-entry", "-P", f"-f {self.dir.name}")
        self.reload(master)
        harness.wait_for(lambda: probing.semaphore(probing.children(master)[0]), "the new worker to join")
        self.assertEqual((pool.get(script), probing.changed_code(master)), ("served", 0))
        (self.dir / "php.ini").write_text("opcache.huge_code_pages=1")
        for _ in STARTS:
            self.reload(master)
            self.assertEqual(probing.changed_code(master), 0)
            if probing.has_moved_code(master):
                break
        self.assertIn(b"opcache.huge_code_pages=0", probe.stderr.readline())
        self.assertEqual(pool.get(script), "served")
        events = probing.lines(self.finish(probe, interrupt=True)[0])
        self.assertEqual([event.get("function") for event in events].count("f"), 5)
        self.assertEqual(pool.get(script), "served")
        self.assertNotIn("SIGTRAP", self.log.read_text())

    def launch(self, options, command, **popen):
        """php-probe, and the pid of the server that it has started."""
        probe = self.start([self.tool, "--json", *options, "--", *command], stdout=subprocess.PIPE,
                           stderr=subprocess.DEVNULL, start_new_session=True, **popen)
        self.addCleanup(lambda: (probe.terminate(), probe.wait(harness.TIMEOUT)))
        found = harness.wait_for(lambda: harness.run(["pgrep", "-P", probe.pid]).stdout, "the server")
        return probe, int(found)

    def counts(self, probe):
        probe.terminate()
        return by_function(json.loads(probe.stdout.read()))

    def test_a_launched_fpm_misses_nothing_across_a_reload(self):
        probe, master = self.launch(["--count"], self.fpm_command("pm=ondemand\npm.max_requests=1"))
        harness.wait_for(self.starts, "FPM")
        for _ in range(2):
            self.client.get(self.script(CALLS))
            self.assertEqual(probing.changed_code(master), 0)
            self.reload(master)
        self.assertEqual(self.counts(probe), {"f": 10, "<main>": 2})

    def test_php_cgi_with_and_without_children(self):
        php = [harness.need("php-cgi8.2"), "-n"]
        for children in (2, 0):
            client = fpm.Client(self.dir / f"{children}.sock")
            probe, first = self.launch(["--count"], php + ["-b", client.socket],
                                       env={**os.environ, "PHP_FCGI_CHILDREN": str(children)})
            harness.wait_for(lambda: re.search(f" 00010000 .*{client.socket}", Path("/proc/net/unix").read_text()),
                             "php-cgi to listen")
            client.get(self.script(CALLS))
            self.assertEqual(probing.changed_code(first) == 0, children > 0)
            if children:
                self.assert_refused(harness.run([self.tool, "-p", first]), 1, "php-cgi's master")
            self.assertEqual(self.counts(probe), {"f": 5, "<main>": 1})

    def test_apache_whose_routes_are_rewritten(self):
        modules = Path("/usr/lib/apache2/modules")
        if not (modules / "libphp8.2.so").exists():
            self.skipTest("libapache2-mod-php is not installed; contrib/bootstrap test installs it")
        self.dir.chmod(0o777)
        self.script(CALLS + "echo $_SERVER['SCRIPT_NAME'];", "index.php")
        port = probing.free_port()
        (self.dir / "httpd.conf").write_text("".join(
            f"LoadModule {name}_module {modules}/mod_{name}.so\n" for name in ("mpm_prefork", "authz_core", "rewrite")
        ) + f"""LoadModule php_module {modules}/libphp8.2.so
            ServerName localhost
            Listen 127.0.0.1:{port}
            User #65534
            Group #65534
            StartServers 1
            MinSpareServers 1
            PidFile {self.dir}/pid
            ErrorLog {self.dir}/log
            DefaultRuntimeDir {self.dir}
            DocumentRoot {self.dir}
            SetHandler application/x-httpd-php
            <Directory {self.dir}>
                RewriteEngine On
                RewriteRule ^cart index.php [END,DPI]
            </Directory>""")
        probe, master = self.launch(["-e", "requests"],
                                    [harness.need("apache2"), "-DFOREGROUND", "-f", self.dir / "httpd.conf"])
        self.assertEqual(probing.http_get(port, "/cart/7?token=secret"), "/index.php")
        events = [json.loads(probe.stdout.readline()) for _ in range(2)]
        self.assertEqual([event["uri"] for event in events], ["/cart/7"] * 2)
        self.assertIn(events[0]["pid"], probing.children(master))
        self.assert_refused(harness.run([self.tool, "-e", "requests", "-i", 1, "-p", master]), 1, "Apache's master")
        self.assert_refused(harness.run([self.tool, "-qe", "requests", "-i", 1, "-P", f"-P {probe.pid}"]), 1, "master")
