"""heap-sidecar's protocol, its files, and what it refuses."""

import json
import os
import resource
import shutil
import socket
import stat
import subprocess
from pathlib import Path

import fpm
import harness
import sidecars
import threads
from sampling import NOBODY

DUMP = {"command": "dump"}


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


class Protocol(sidecars.TestCase):
    def test_the_reply_and_the_files(self):
        self.serve("--tag=site=a", "--tag=role=web")
        reply = self.ask({**DUMP, "label": "../up/x y", "metadata": {"role": "job"}, "path": "/x", "new": [1]},
                         "ini_set('memory_limit', '64M'); $kept = str_repeat('x', 3 << 20);")
        path = Path(reply["path"])
        self.assertEqual((reply["protocol_version"], reply["status"], reply["bytes"], reply["trace"][0]),
                         (1, "ok", path.stat().st_size, "fgets <internal>:-1"))
        self.assertEqual(path.parent, self.dumps)
        self.assertRegex(path.name, r"^sidecar-\d+-\d{8}-\d{6}-___up_x_y\.dump$")
        self.assertEqual([mode(file) for file in self.dumps.iterdir()], [0o600, 0o600])
        report, meta = self.take_dump()
        self.assertEqual(report["retainers"][0]["path"], "$kept")
        self.assertEqual(reply["memory_stats"]["memory_limit"], 64 << 20)
        self.assertEqual(reply["memory_stats"]["memory_usage"], report["accounting"]["live_bytes"])
        self.assertEqual(meta, {
            "pid": report["meta"]["pid"], "timestamp": meta["timestamp"], "trigger": "request",
            "uid": os.geteuid(), "php_version": report["meta"]["php_version"], "memory_stats": reply["memory_stats"],
            "call_trace": reply["trace"], "label": "../up/x y", "metadata": {"site": "a", "role": "job"}})

    def test_snapshots_in_one_second_have_names_of_their_own(self):
        self.serve()
        paths = self.php_says("for ($i = 0; $i < 4; $i++) echo S::snapshot('same'), ' ';").split()
        self.assertEqual(sorted(paths), sorted(map(str, self.dumps.glob("*.dump"))))
        self.assertEqual(len(list(self.dumps.iterdir())), 8)

    def test_a_client_gets_only_itself(self):
        self.serve()
        other = self.start(harness.php() + ["-r", "sleep(600);"])
        self.ask({**DUMP, "pid": other.pid}, "$mine = str_repeat('x', 1 << 20);")
        report, meta = self.take_dump()
        self.assertNotEqual(meta["pid"], other.pid)
        self.assertEqual(report["retainers"][0]["path"], "$mine")
        self.assertIn("not one of the client's own threads", self.ask({**DUMP, "tid": other.pid})["message"])

    def test_a_client_in_another_pid_namespace(self):
        prefix = [harness.need("unshare"), "--pid", "--fork", "--kill-child"]
        if harness.run(prefix + ["true"]).returncode:
            self.skipTest("pid namespaces are not allowed here")
        self.serve()
        self.assertEqual(self.php_says("echo getmypid(); S::snapshot();", prefix + harness.php()), "1")
        self.assertGreater(self.take_dump()[1]["pid"], 1)

    def test_a_connection_that_outlives_its_maker_gets_nothing(self):
        self.serve()
        with socket.socket(socket.AF_UNIX) as shared:
            child = os.fork()
            if child == 0:
                os._exit(shared.connect_ex(str(self.socket)))
            os.waitpid(child, 0)
            shared.settimeout(harness.TIMEOUT)
            shared.sendall(b'{"command":"dump"}\n')
            self.assertIn("the process that connected has ended", self.reply(shared)["message"])

    def test_a_thread_of_a_thread_safe_php(self):
        self.serve()
        host = threads.Host(self)
        host.add_sleeper("bystander", "$theirs = str_repeat('x', 4 << 20);")
        host.add_sleeper("asker", self.client_code("$mine = str_repeat('x', 1 << 20); S::snapshot();"))
        report, _ = self.take_dump()
        self.assertEqual(report["retainers"][0]["path"], "$mine")


class Refusals(sidecars.TestCase):
    def test_bad_requests(self):
        self.serve()
        for request, phrase in (
                (b"hello\n", "not JSON"), (b"\n", "not JSON"), (b'{"a":"\xff"}\n', "not JSON"),
                (b"[" * 9000 + b"\n", "not JSON"), (b"[]\n", "only command"), (b'{"command":"rm"}\n', "only command"),
                (b'{"command":"dump","label":1}\n', '"label" must be a string'),
                (b'{"command":"dump","line":-1}\n', '"line" must be an integer'),
                (b'{"command":"dump","metadata":[1]}\n', '"metadata" must be an object'),
                (b'{"command":"dump","file":"%s"}\n' % (b"x" * 5000), '"file" must be a path'),
                (b" " * 20000, "longer than"), (b'{"command":"dump"}\n', "not a PHP process")):
            connection = self.connect()
            connection.sendall(request)
            reply = self.reply(connection)
            self.assertEqual((reply["protocol_version"], reply["status"]), (1, "error"))
            self.assertIn(phrase, reply["message"])
        self.assertEqual(self.ask(DUMP)["status"], "ok")

    def test_a_stalled_request_is_refused(self):
        self.serve("--request-timeout=100ms")
        connection = self.connect()
        connection.sendall(b'{"command"')
        self.assertIn("stalled", self.reply(connection)["message"])

    def test_stalled_and_deaf_clients_hold_up_no_one(self):
        self.serve("--request-timeout=1h")
        self.connect().sendall(b'{"command":"dump"}\n')
        greedy = [self.connect() for _ in range(40)]
        self.assertIn("too many connections", self.reply(greedy[-1])["message"])
        hoard = (f"for ($i = 0; $i < 16; $i++) $s[] = stream_socket_client('unix://{self.socket}'); "
                 "echo 1; sleep(600);")
        for hoarder in [self.start(harness.php() + ["-r", hoard], stdout=subprocess.PIPE) for _ in range(16)]:
            self.assertEqual(hoarder.stdout.read(1), b"1")
        self.assertEqual(self.ask(DUMP)["status"], "ok")
        self.assertIn("while others waited", self.reply(greedy[0])["message"])

    def test_a_flood_of_refusals_does_not_flood_the_log(self):
        self.serve("-q")
        for request in [b"\n"] * 120 + [b'{"command":"dump"}\n']:
            with self.connect() as connection:
                connection.sendall(request)
                self.assertEqual(self.reply(connection)["status"], "error")
        lines = self.log.read_text().splitlines()
        self.assertEqual(len(lines), 101)
        self.assertIn("not logged", lines[-1])

    def test_a_dump_that_takes_too_long_is_ended(self):
        self.serve("--dump-timeout=0.001ms")
        self.assertIn("took too long", self.ask(DUMP, "$kept = str_repeat('x', 50 << 20);")["message"])

    def test_files_already_there_count_towards_the_disk_limit(self):
        self.serve("--disk-limit=100M")
        old = self.dumps / "old.rdump"
        old.touch()
        for size in (99 << 20, 100 << 20):
            os.truncate(old, size)
            self.assertIn("disk limit", self.ask(DUMP)["message"])
            self.assertEqual(list(self.dumps.iterdir()), [old])
        old.unlink()
        self.assertEqual(self.ask(DUMP)["status"], "ok")

    def test_one_process_cannot_use_up_the_disk_limit(self):
        greedy = "while (S::snapshot()); echo S::lastError();"
        size = self.size_of_a_dump()
        server = self.serve(f"--disk-limit={size * 23 // 4}")
        self.assertIn("--client-share", self.php_says(greedy))
        self.assertEqual((len(list(self.dumps.glob("*.dump"))), len(list(self.dumps.iterdir()))), (4, 8))
        self.assertEqual(self.ask(DUMP)["status"], "ok")
        self.end(server)

        shutil.rmtree(self.dumps)
        self.serve(f"--disk-limit={size * 23 // 4}", "--client-share=100")
        self.assertIn("disk limit leaves", self.php_says(greedy))
        self.assertEqual(len(list(self.dumps.glob("*.dump"))), 5)

    def test_one_user_cannot_use_up_the_disk_limit_even_across_a_restart(self):
        if os.geteuid() != 0:
            self.skipTest("it takes root to become another user")
        self.dir.chmod(0o755)
        options = f"--disk-limit={self.size_of_a_dump() * 23 // 4}", "--socket-group=4242"
        self.socket.parent.rmdir()
        php = harness.php("8.2", extensions=["posix"])

        def as_user(uid):
            code = f"posix_setgid(4242); posix_setuid({uid}); echo S::snapshot() ? 'ok' : S::lastError();"
            return self.php_says("ini_set('error_log', '/dev/null'); " + code, php)

        server = self.serve(*options)
        self.assertEqual([as_user(4001) for _ in range(4)], ["ok"] * 4)
        self.end(server)
        self.serve(*options)
        self.assertIn("--client-share", as_user(4001))
        self.assertEqual(as_user(4002), "ok")

    def size_of_a_dump(self):
        server = self.serve()
        size = Path(self.php_says("echo S::snapshot();")).stat().st_size
        self.end(server)
        shutil.rmtree(self.dumps)
        return size

    def test_a_failed_write_leaves_nothing(self):
        self.serve(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20)))
        self.assertIn("cannot write", self.php_says("S::snapshot(); echo S::lastError();"))
        self.assertEqual(list(self.dumps.iterdir()), [])


class Socket(sidecars.TestCase):
    def test_a_live_socket_is_kept_and_a_stale_one_is_replaced(self):
        first = self.serve()
        self.assertEqual((mode(self.socket.parent), mode(self.socket)), (0o700, 0o600))
        self.assert_refused(harness.run(self.command()), 1, "another process listens")
        self.assertTrue(sidecars.listens(self.socket))
        first.kill()
        first.wait()
        self.end(self.serve())
        self.assertFalse(self.socket.exists())

    def test_unsafe_places_are_refused(self):
        folder = self.socket.parent
        folder.mkdir(0o700)
        self.socket.write_text("mine")
        self.assert_refused(harness.run(self.command()), 1, "not a socket")
        self.assertEqual(self.socket.read_text(), "mine")
        self.assert_refused(harness.run(self.command(f"--socket-group={os.getgid()}")), 1, "chmod 710")
        self.assert_refused(harness.run(self.command("-s", folder / ("x" * 108))), 1, "shorter")
        folder.chmod(0o755)
        self.assert_refused(harness.run(self.command()), 1, "mode 0755")
        self.dir.chmod(0o777)
        self.assert_refused(harness.run(self.command()), 1, f"{self.dir}: other users can replace")

    def test_links_are_followed_only_if_no_one_else_can_have_made_them(self):
        for name, mode_bits in (("open", 0o777), ("private", 0o700)):
            (self.dir / name).mkdir()
            (self.dir / name).chmod(mode_bits)
        (self.dir / "open" / "link").symlink_to(self.dir / "private")
        (self.dir / "loop").symlink_to("loop")
        places = {"open/link": "other users can replace", "loop": "loop"}
        if os.geteuid() == 0:
            (self.dir / "theirs").symlink_to("private")
            os.lchown(self.dir / "theirs", NOBODY, -1)
            places["theirs"] = f"belongs to user {NOBODY}"
        for place, phrase in places.items():
            for option, name in (("-o", "new"), ("-s", "new/s.sock")):
                self.assert_refused(harness.run(self.command(option, self.dir / place / name)), 1, phrase)
        self.assertEqual(list((self.dir / "private").iterdir()), [])

        (self.dir / "ours").symlink_to(self.dir / "private")
        (self.dir / "private" / "again").symlink_to("../private/.")
        self.serve("-o", "ours/again//new/", cwd=self.dir)
        self.assertEqual(Path(self.ask(DUMP)["path"]).parent, self.dir / "private" / "new")

    def test_bad_usage(self):
        for option in ("--tag=x", "--disk-limit=much", "--dump-timeout=0", "--socket-group=no-such-group",
                       "--output-dir=", "word"):
            self.assert_refused(harness.run(self.command(option)), 2, option.partition("=")[0])

    def test_both_sides_find_the_socket_in_the_environment(self):
        self.socket = self.dir / "pipespy" / "sidecar.sock"
        elsewhere = str(self.dir / "unused")
        for environment in ({"XDG_RUNTIME_DIR": str(self.dir)},
                            {"XDG_RUNTIME_DIR": elsewhere, "RELI_SIDECAR_SOCKET": str(self.socket)},
                            {"RELI_SIDECAR_SOCKET": elsewhere, "PIPESPY_SIDECAR_SOCKET": str(self.socket)}):
            server = self.serve(command=[harness.tool("heap-sidecar"), "-o", self.dumps], env=environment)
            code = f"require '{sidecars.CLIENT}'; echo Pipespy\\HeapSidecar::snapshot();"
            self.assertRegex(self.succeed(harness.php() + ["-r", code], env=environment).stdout, rb"\.dump$")
            self.end(server)

    def test_across_users(self):
        if os.geteuid() != 0:
            self.skipTest("it takes root to become another user")
        self.dir.chmod(0o755)
        script = self.dir / "ask.php"
        script.write_text(f"<?php require '{shutil.copy(sidecars.CLIENT, self.dir)}'; use Pipespy\\HeapSidecar as S; "
                          f"S::configure('{self.socket}'); echo S::snapshot(), S::lastError();")

        def as_nobody(group):
            pool = fpm.Pool(self, settings=f"user={NOBODY}\ngroup={group}")
            answer = pool.get(script)
            pool.stop()
            return answer

        server = self.serve("--socket-group=4242")
        self.assertEqual((mode(self.socket.parent), mode(self.socket)), (0o710, 0o660))
        self.assertIn("Permission denied", as_nobody(4243))
        dump = Path(as_nobody(4242))
        self.assertEqual((dump.stat().st_uid, mode(dump)), (0, 0o600))
        self.assertEqual(json.loads(dump.with_suffix(".meta.json").read_text())["call_trace"][0].split()[0], "fread")
        self.end(server)
        os.chown(self.socket.parent, NOBODY, -1)
        self.assert_refused(harness.run(self.command("--socket-group=4242")), 1, f"belongs to user {NOBODY}")
