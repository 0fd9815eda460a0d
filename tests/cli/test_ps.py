"""php-ps: its rows, pools and locks, and which processes it lists."""

import fcntl
import json
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fpm
import harness
import threads
from listing import PS, ListingTest, line_of, lock_waiters, places, state_of
from php_versions import on_versions

SESSION = harness.workload("session-lock.php")
SESSION_ID = "k7f3q9s1m5d8h2j6n4p0r8t2v6"


def need_namespaces(test):
    command = [harness.need("unshare"), "-Urpf", "--mount-proc", "--kill-child"]
    if harness.run([*command, "true"]).returncode:
        test.skipTest("namespaces are not permitted here")
    return command


def child_of(pid):
    return int(harness.wait_for(Path(f"/proc/{pid}/task/{pid}/children").read_text, "a child"))


@harness.per_version
class Pools(ListingTest):
    def saturate(self, version):
        """Of four workers, one has a session's lock and three wait for it. Two requests are queued."""
        self.pool = fpm.Pool(self, version, workers=4, settings=(
            f"php_value[session.save_path]={self.dir}\npm.status_path=/status\n"
            + (f"pm.status_listen={self.dir}/status.sock" if version != "7.4" else "")))
        self.clients = ThreadPoolExecutor(6)
        self.addCleanup(self.clients.shutdown)
        self.gate = open(self.dir / "gate", "w")
        self.addCleanup(self.gate.close)
        fcntl.flock(self.gate, fcntl.LOCK_EX)

        def ask(uri):
            self.clients.submit(self.pool.get, SESSION, REQUEST_URI=uri, SCRIPT_NAME="/index.php", GATE=self.gate.name,
                                HTTP_COOKIE=f"PHPSESSID={SESSION_ID}")

        ask("/reports/17?token=secret")
        harness.wait_for((self.dir / "gate.holder").exists, "the lock to be taken")
        self.holder, self.memory = json.loads((self.dir / "gate.holder").read_text())
        for number in range(5):
            ask(f"/cart/{100 + number}")
        harness.wait_for(lambda: len(set(lock_waiters()) & set(self.pool.workers())) == 4, "all to wait")
        harness.wait_for(lambda: Path("/proc/net/unix").read_text().count(f" {self.pool.socket}\n") == 7, "a queue")

    @on_versions("7.4", "8.2", "8.4")
    def test_a_saturated_pool_shows_who_has_the_session(self, version):
        self.saturate(version)
        rows = self.rows("-P", f"-f {self.pool.name}$")
        self.assertEqual([row["pid"] for row in rows], sorted(set(lock_waiters()) & set(self.pool.workers())))
        for row in rows:
            is_holder = row["pid"] == self.holder
            call = row["call"]
            self.assertEqual(
                [row["state"], row["route"], call["kind"], call["holder_pid"], row["blocks"], row["line"]],
                ["waiting", "GET /reports/{id}", "lock", os.getpid(), 3, line_of(SESSION, "holding")] if is_holder else
                ["waiting", "GET /cart/{id}", "lock", self.holder, 0, line_of(SESSION, "waiting")])
            self.assertEqual(row["pool"], {"name": self.pool.name, "master_pid": self.pool.master.pid,
                                           "busy_workers": 4, "max_workers": 4, "queue": 2})
            if is_holder:
                self.assertAlmostEqual(row["memory_bytes"], self.memory, delta=4096)
        self.assertNotRegex(json.dumps(rows), f"secret|{SESSION_ID}")

    def test_ages_are_those_of_the_status_page(self):
        self.saturate("8.2")

        def durations():
            page = fpm.Client(self.dir / "status.sock")
            status = page.get("/status", SCRIPT_NAME="/status", QUERY_STRING="json&full")
            return {worker["pid"]: worker["request duration"] for worker in json.loads(status)["processes"]}

        before, rows, after = durations(), self.rows("-P", f"-f {self.pool.name}$", "--sort=age"), durations()
        self.assertEqual((len(rows), rows[0]["pid"]), (4, self.holder))
        for row in rows:
            self.assertTrue(before[row["pid"]] <= row["age_us"] <= after[row["pid"]], (before, row, after))

    def test_the_table_fits_any_width_and_keeps_the_holder(self):
        self.saturate("7.4")
        for columns in 30, 60, 80, 200:
            text = self.text("-p", self.pool.master.pid, "--stack", columns=columns)
            self.assertLessEqual(max(map(len, text.splitlines())), columns, text)
            self.assertRegex(text, rf"(?m)^ *{self.holder}\* waiting")
            self.assertRegex(" ".join(text.split()),
                             rf"4 of 4 workers busy, 2 requests in the queue\. 3 workers .* held by {self.holder},")
            self.assertNotRegex(text, r"(?m)^    [^ #\d]", "a frame has lost its number")
            if columns >= 80:
                self.assertRegex(text, rf"GET /cart/\S+ +lock of {self.holder}.*:{line_of(SESSION, 'waiting')}\n")

    def test_a_worker_that_a_silent_client_holds_is_not_idle(self):
        pool = fpm.Pool(self, workers=2)
        harness.wait_for(lambda: [row["state"] for row in self.rows("-p", pool.master.pid)] == ["idle"] * 2, "rest")
        self.assertEqual(self.rows("-p", pool.master.pid, "--busy"), [])
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(pool.socket)
            client.sendall(b"\1")
            row, = harness.wait_for(lambda: self.rows("-p", pool.master.pid, "--busy"), "a busy worker")
        self.assertEqual(places(row["frames"]), [("<reading headers>", None)])


class BusyLock(ListingTest):
    needs_full_speed = True

    def test_a_holder_is_not_shown_as_it_was_before_it_got_the_lock(self):
        code = f"""while (true) {{
            flock($f = fopen('{self.dir}/lock', 'c'), LOCK_EX); usleep(50000); fclose($f); usleep(500); }}"""
        pids = ",".join(str(self.start([*harness.php(), "-r", code]).pid) for _ in range(4))
        seen = []
        while len(seen) < 20:
            seen += [row["call"] and row["call"]["kind"] for row in self.rows("-p", pids) if row["blocks"]]
        # It gives up on a lock that changes hands at every one of several tries.
        self.assertLessEqual(seen.count("lock"), 1, seen)


class Locks(ListingTest):
    def setUp(self):
        super().setUp()
        self.file = self.dir / "lock"
        self.file.touch()

    def locker(self, mode="LOCK_EX", prefix=()):
        code = f"flock($f = fopen('{self.file}', 'r'), {mode}); sleep(600);"
        process = self.start([*prefix, *harness.php(), "-r", code])
        pid = child_of(process.pid) if prefix else process.pid
        harness.wait_for(lambda: str(pid) in Path("/proc/locks").read_text().split(), "it to lock")
        return pid

    def test_all_readers_are_named_and_no_other_waiter(self):
        readers = sorted(self.locker("LOCK_SH") for _ in range(2))
        self.locker()
        self.assertEqual(self.row(self.locker())["call"]["holder_pids"], readers)

    def test_a_lock_that_outlived_its_taker_is_found_at_the_heir(self):
        with open(self.file) as file:
            self.succeed([harness.need("flock"), file.fileno()], pass_fds=[file.fileno()])
            heir = self.start(["sleep", "600"], stdin=file)
        waiter = self.start([*harness.php(), "-r", f"flock(fopen('{self.file}', 'r'), LOCK_EX);"]).pid
        harness.wait_for(lambda: self.row(waiter)["call"], "it to wait")
        self.assertEqual(self.row(waiter)["call"]["holder_pids"], [heir.pid])
        self.assertIn(f"held by {heir.pid} (sleep, not listed)", " ".join(self.text("-p", waiter).split()))

    def test_of_fcntl_locks_only_those_on_the_same_bytes_count(self):
        # Opcache takes the first byte of a deleted file before it stores a script.
        php = self.start([*harness.php(opcache=True), f"-dopcache.lockfile_path={self.dir}", "-r",
                          f"echo 0; fgets(STDIN); require '{self.file}';"],
                         stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        php.stdout.read(1)
        path, = (path for path in Path(f"/proc/{php.pid}/fd").iterdir() if "ZendSem" in os.readlink(path))
        lock = ("import fcntl, time; f = open('{}', 'w'); fcntl.lockf(f, fcntl.LOCK_EX, 1, {});"
                "print(0, flush=True); time.sleep(600)")
        _, holder = (self.announced([sys.executable, "-c", lock.format(path, byte)])[0] for byte in (9, 0))
        php.stdin.close()
        harness.wait_for(lambda: php.pid in lock_waiters(), "it to wait")
        call = self.row(php.pid)["call"]
        self.assertEqual((call["kind"], call["holder_pids"]), ("lock", [holder]))

    def test_pids_are_those_of_our_own_namespace(self):
        unshare = need_namespaces(self)
        holder, waiter = self.locker(prefix=unshare), self.locker(prefix=unshare)
        self.assertEqual(self.row(waiter)["call"]["holder_pid"], holder)
        inside = [harness.need("nsenter"), "-t", waiter, "-U", "-p", "-m", "--preserve-credentials"]
        row, = self.rows(prefix=inside)
        self.assertEqual((row["pid"], row["call"]["kind"], row["call"]["holder_pid"]), (1, "lock", None))


class Choosing(ListingTest):
    def sleeper(self):
        return self.announced([*harness.php(), "-r", 'echo "0\n"; sleep(600);'])[0]

    def in_namespace(self, unshare, script, **options):
        """Runs a shell script in which $ps is php-ps, and `start COMMAND` starts a PHP that sleeps."""
        start = f"""ps={harness.tool(PS)}; mkfifo -m 666 {self.dir}/up
            start() {{ "$@" -n -r 'echo "\n"; sleep(600);' >{self.dir}/up & read -r _ <{self.dir}/up; }}\n"""
        return harness.run([*unshare, "sh", "-c", start + script], **options)

    def test_all_php_is_listed_by_default_whatever_its_name(self):
        unshare = need_namespaces(self)
        self.assert_refused(harness.run([*unshare, harness.tool(PS)]), 1, "no PHP worker is running")
        (self.dir / "shop").symlink_to(harness.php()[0])
        result = self.in_namespace(unshare, f"""sleep 600 &
            start {self.dir}/shop; echo $!; start {harness.php('7.3')[0]}; echo $!; $ps --json""")
        lines = result.stdout.splitlines()
        self.assertEqual(([json.loads(line)["pid"] for line in lines[2:]], result.stderr),
                         ([int(line) for line in lines[:2]], b""))

    def test_what_may_not_be_read_is_told_once(self):
        if os.geteuid() != 0:
            self.skipTest("it takes root to be two users")
        php, blind = harness.php()[0], f"{harness.need('setpriv')} --bounding-set=-sys_ptrace"
        result = self.in_namespace([harness.need("unshare"), "-pf", "--mount-proc", "--kill-child"], f"""sleep 600 &
            start {php}; start {php}; start {php}; start {blind} {php}; {blind} $ps --json""",
                                   env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"})
        self.assert_refused(result, 0, "3 processes are left out", "SYS_PTRACE")
        self.assertEqual(len(result.stdout.splitlines()), 1)

    def test_a_named_process_must_be_php(self):
        self.assert_refused(harness.run([harness.tool(PS), "-p", os.getpid()]), 1, "not a PHP process")
        self.assert_refused(harness.run([harness.tool(PS), "-P", f"-f nothing{time.time_ns()}"]), 1,
                            "no PHP process matches")
        result = harness.run([harness.tool(PS), "-p", f"{self.sleeper()},{os.getpid()}", "--json"])
        self.assert_refused(result, 0, f"pid {os.getpid()}: not a PHP process")
        self.assertEqual(json.loads(result.stdout)["call"]["kind"], "sleep")

    def test_a_stopped_worker_says_so_and_stays_stopped(self):
        pid = self.sleeper()
        os.kill(pid, signal.SIGSTOP)
        harness.wait_for(lambda: state_of(pid) == "T", "it to stop")
        row = self.row(pid)
        self.assertEqual((row["state"], row["frames"][0]["function"], state_of(pid)), ("stopped", "sleep", "T"))

    def test_each_thread_has_a_row(self):
        host = threads.Host(self)
        sleepers = {host.add_sleeper(name, f"${name} = (function () {{ yield; }})();").tid: name for name in ("a", "b")}
        rows = {row["tid"]: row for row in self.rows("-p", host.pid, "--locals", "--fibers")}
        self.assertEqual(set(rows), {host.main.tid, *sleepers})
        for tid, name in sleepers.items():
            frames = rows[tid]["frames"]
            self.assertEqual((rows[tid]["pid"], frames[1]["function"], frames[2]["locals"][name]["class"]),
                             (host.pid, name, "Generator"))
            self.assertEqual([group["count"] for group in rows[tid]["fibers"]], [1])
            self.assertEqual(self.row(tid)["tid"], tid)
