"""php-probe's lines, its list of probes, and what it says when it cannot trace."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import fpm
import harness
import probing


class Events(probing.TestCase):
    def test_the_list_is_what_readelf_finds(self):
        php = harness.php()[0]
        names = re.findall(r"Name: (\w+)", self.succeed([harness.need("readelf"), "-n", php]).stdout.decode())
        listed = json.loads(self.succeed([self.tool, "--list", "--json", php]).stdout)["probes"]
        self.assertEqual(len(listed), 11)
        self.assertEqual({row["probe"]: row["sites"] for row in listed},
                         {name.replace("__", "-"): names.count(name) for name in names})
        process = self.start_php('echo "\\n"; fgets(STDIN);', env={})
        text = self.succeed([self.tool, "--list", "-p", process.pid]).stdout.decode()
        self.assertEqual((len(text.splitlines()), text.count("started without")), (11, 7))

    def test_each_probe_has_its_arguments(self):
        main, library = str(self.dir / "script.php"), str(self.script("\nclass Oops extends Exception {}", "lib.php"))
        code = """require __DIR__ . '/lib.php';
            class Job { static function run() {
                throw new Oops; } }
            try { Job::run(); } catch (Oops $e) {}
            trigger_error('Mind the gap');"""
        call = {"function": "run", "class": "Job", "scope": "::", "file": main, "line": 3}
        expected = {
            "compile-file-entry": {"file": library}, "compile-file-return": {"file": library, "path": library},
            "function-entry": call, "function-return": call,
            "execute-entry": {"file": main, "line": 3}, "execute-return": {"file": main, "line": 3},
            "exception-thrown": {"class": "Oops"}, "exception-caught": {"class": "Oops"},
            "request-startup": {"file": main}, "request-shutdown": {"file": main}}
        for version, more in (("8.2", {}), ("7.4", {"error": {"message": "Mind the gap", "file": main, "line": 5}})):
            events = probing.lines(self.probe(["--json", "-e", "all"], code, version).stdout)
            for probe, arguments in {**expected, **more}.items():
                seen = [event for event in events if event["probe"] == probe]
                self.assertTrue(any(arguments.items() <= event.items() for event in seen), (version, probe, seen))

    def test_requests_of_fpm_need_no_variable(self):
        pool = fpm.Pool(self)
        harness.wait_for(lambda: pool.name in Path(f"/proc/{pool.workers()[0]}/cmdline").read_text(), "the title")
        self.assert_refused(harness.run([self.tool, "-p", pool.master.pid]), 1, "master", f"-P '-P {pool.master.pid}'")
        probe = self.attach("--json", "-e", "requests", "-l", 2, "--target-regex", pool.name)
        script = self.script("echo 1;")
        pool.get(script, REQUEST_METHOD="PUT", SCRIPT_NAME="/orders")
        self.assertEqual(
            [[event[key] for key in ("probe", "pid", "file", "uri", "method")]
             for event in probing.lines(self.finish(probe)[0])],
            [[name, pool.workers()[0], file, "/orders", "PUT"]
             for name, file in (("request-startup", str(script)), ("request-shutdown", "-"))])

    def test_the_uri_is_the_clients_without_its_query(self):
        for version, probes in (("8.2", "requests"), ("7.4", "request-shutdown")):
            pool = fpm.Pool(self, version)
            harness.wait_for(lambda: pool.name in Path(f"/proc/{pool.workers()[0]}/cmdline").read_text(), "the title")
            probe = self.attach("--json", "-e", probes, "-p", pool.workers()[0])
            script = self.script("$_SERVER['REQUEST_URI'] = '/forged'; fastcgi_finish_request();")
            headers = {f"HTTP_X_{i}": "y" for i in range(300)}
            for uri, more in (("/cart/7?token=" + "s" * 5000, {}), ("/a b", headers), ("/", {})):
                pool.get(script, REQUEST_URI=uri, SCRIPT_NAME="/index.php", **more)
            expected = [uri for uri in ("/cart/7", "/a b", "/") for _ in range(2 if probes == "requests" else 1)]
            events = [json.loads(probe.stdout.readline()) for _ in expected]
            self.assertEqual([(event["uri"], "incomplete" in event) for event in events],
                             [(uri, False) for uri in expected])
            self.assertEqual(self.finish(probe, interrupt=True)[0], b"")
            pool.stop()

    def test_the_built_in_server_shows_no_query(self):
        port = probing.free_port()
        probe = self.start([self.tool, "--json", "-e", "request-startup", "--", *harness.php(), "-S",
                            f"127.0.0.1:{port}", self.script("")], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        self.addCleanup(lambda: (probe.terminate(), probe.wait(harness.TIMEOUT)))
        probing.http_get(port, "/cart/7?token=secret")
        self.assertEqual(json.loads(probe.stdout.readline())["uri"], "/cart/7")

    def test_choosing_by_probe_and_function(self):
        code = "class A { function go() {} } function go() {} (new A)->go(); go(); try { throw new Error; } finally {}"
        text = self.probe(["-f", "^A::go$"], code, status=255).stdout.decode()
        self.assertRegex(text, r"^(\d\d:\d\d:\d\d\.\d{6} \d+ function-(entry|return) "
                               r"function=go file=\S+ line=1 class=A scope=::\n){2}$")
        events = self.probe(["--json", "-e", "function-entry,exceptions", "-f", "^go"], code, status=255).stdout
        self.assertEqual([event["probe"] for event in probing.lines(events)][:2],
                         ["function-entry", "exception-thrown"])

    def test_text_is_escaped_and_a_cut_is_marked(self):
        code = r'@trigger_error("a\nb\x1b[2J\xff\"c"); @trigger_error(str_repeat("x", 5000));'
        first, second = self.probe(["-e", "errors"], "ini_set('log_errors_max_len', 0);" + code,
                                   "7.4").stdout.decode().splitlines()
        self.assertIn('message="a\\u000ab\\u001b[2J', first)
        self.assertRegex(second, "message=x{4095} .* incomplete=true$")

    def test_every_event_is_written_or_counted_as_lost(self):
        php = self.start_php('function f() {} echo "\\n"; fgets(STDIN);'
                             'for ($i = 0; $i < 30000; $i++) f(); echo "\\n";')
        probe = self.attach("-e", "function-entry", "--buffer=64K", "-p", php.pid)
        self.step(php)
        output, messages = self.finish(probe)
        lost = int(re.search(r"lost ([\d,]+) of the events: the buffer was full", messages)[1].replace(",", ""))
        self.assertEqual(len(output.splitlines()) + lost, 30000)

    def test_the_probes_go_while_the_reader_stalls(self):
        php = self.start_php('function f() {} echo "\\n"; fgets(STDIN);'
                             'for ($i = 0; $i < 3000; $i++) f(); echo "\\n"; fgets(STDIN);')
        probe = self.attach("-p", php.pid)
        self.step(php)
        probe.stdout.read(1)  # the rest is more than a pipe holds
        probe.terminate()
        harness.wait_for(lambda: probing.semaphore(php.pid) == 0, "the probes to go")
        self.assertEqual(len(self.finish(probe)[0].splitlines()), 6000)

    def test_a_time_limit_ends_it(self):
        php = self.start_php('echo "\\n"; fgets(STDIN);')
        result = self.succeed([self.tool, "--count", "--json", "--duration=20ms", "-p", php.pid])
        self.assertEqual(json.loads(result.stdout), {"functions": [], "lost_events": 0})


class Refusals(probing.TestCase):
    def test_a_build_without_probes(self):
        php = harness.php("8.4")
        process = self.start_php('echo "\\n"; fgets(STDIN);', php)
        for arguments in (["--list", php[0]], ["-p", process.pid], ["--", *php, "-r", "echo 'it ran', PHP_EOL;"]):
            self.assert_refused(harness.run([self.tool, *arguments]), 1, "no probes", "--enable-dtrace")

    def test_a_process_without_the_variable(self):
        for version in ("7.4", "8.2"):
            process = self.start_php('echo "\\n"; fgets(STDIN);', harness.php(version), env={})
            self.assert_refused(harness.run([self.tool, "--count", "-p", process.pid]), 1,
                                "USE_ZEND_DTRACE=1", "Restart")
        self.assertIn(b"USE_ZEND_DTRACE=1", self.succeed([self.tool, "-i", 1, "-p", process.pid]).stderr)
        result = harness.run([self.tool, "--count", "--", "env", "-i", *harness.php(), "-r", ""])
        self.assertEqual(result.returncode, 1)
        self.assertIn(b"USE_ZEND_DTRACE=1", result.stderr)

    def test_missing_privilege(self):
        self.dir.chmod(0o755)
        command = [shutil.copy(self.tool, self.dir), "--", *harness.php(), "-r", ""]
        self.assert_refused(harness.run(command, user=65534, group=65534), 1, "sudo", "--cap-add")

    def test_what_is_not_php(self):
        self.assert_refused(harness.run([self.tool, "--list", __file__]), 1, "not a 64-bit PHP")
        self.assert_refused(harness.run([self.tool, "--", "true"]), 1, "ran no PHP")
        self.assert_refused(harness.run([self.tool, "--", self.dir / "absent"]), 1, "cannot run it")
        self.assert_refused(harness.run([self.tool, "-p", os.getpid()]), 1, "not PHP")

    def test_a_refused_process_leaves_the_output_file_alone(self):
        earlier = self.dir / "earlier"
        earlier.write_text("results")
        self.assert_refused(harness.run([self.tool, "-o", earlier, "-p", 2 ** 31 - 1]), 1, "pid 2147483647: no such")
        self.assertEqual(earlier.read_text(), "results")

    def test_a_refused_command_or_pool_leaves_it_alone_too(self):
        earlier = self.dir / "earlier"
        earlier.write_text("results")
        for arguments in (["--", *harness.php("8.4"), "-v"], ["--", "true"], ["--count", "--", self.dir / "absent"],
                          ["--count", "--json", "-i", 20, "-P", f"-P {os.getpid()} -x nothing"], ["--list", __file__],
                          ["--", *harness.php(), earlier]):
            self.assertEqual(harness.run([self.tool, "-o", earlier, *arguments]).returncode, 1)
            self.assertEqual(earlier.read_text(), "results", arguments)

    def test_a_full_disk_is_an_error(self):
        with open("/dev/full", "wb") as full:
            result = harness.run([self.tool, "--", *harness.php(), "-r", ""], stdout=full)
        self.assert_refused(result, 1, "No space")

    def test_bad_usage(self):
        pid = ["-p", os.getpid()]
        for arguments in ([], pid + ["php"], ["--count", "--stacks", *pid], ["-e", "nope", *pid], ["-f", "(", *pid],
                          ["--stacks", "--json", *pid], ["--count", "-l", 1, *pid], ["--buffer=1", *pid]):
            self.assertEqual(harness.run([self.tool, *arguments]).returncode, 2, arguments)
