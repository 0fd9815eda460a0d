"""php-stackwalk --exact on jobs, and on requests in long-running workers: samples and records must be of the same."""

import json

import coroutines
import exact
import harness
import laravel
import sampling
import symfony


class TestCase(sampling.TestCase):
    def setUp(self):
        super().setUp()
        exact.need_probes()

    def record(self, *arguments):
        self.trace = self.succeed([harness.tool("php-stackwalk"), "--exact", *arguments]).stdout
        return json.loads(self.succeed([harness.tool("rbt-report"), "--json"], self.trace).stdout)

    def record_script(self, code, *options, command=None):
        (self.dir / "script.php").write_text("<?php " + code)
        return self.record(*options, "--", *(command or harness.php()), self.dir / "script.php")

    def budget(self, budget):
        return harness.run([harness.tool("rbt-report"), f"--budget={budget}"], self.trace)


class Queues(TestCase):
    needs_full_speed = True

    def check_queue(self, site, worker, jobs):
        site.enqueue(3)
        report = self.record("-H", 500, "--", *worker)
        routes = {row["route"]: row for row in report["routes"]}
        self.assertEqual({route: row["count"] for route, row in routes.items()}, {f"job {job}": 3 for job in jobs})
        self.assertTrue(report["exact"])
        remote = routes[f"job {jobs[0]}"]
        self.assertEqual(sum(call["count"] or 0 for call in remote["calls"] if call["kind"] == "http"), 3)
        self.assertGreaterEqual(remote["p50_us"], 39000)
        self.assertEqual(self.budget("sql.count<=20").returncode, 0)
        self.assertIn(b"is broken", self.budget("sql.count<=0").stderr)
        self.assertNotIn(b"record with php-stackwalk --exact", self.budget("memory<=1G").stderr)

    def test_laravel_s_queue(self):
        site = laravel.Site(self, workers=1)
        self.check_queue(site, site.worker(), laravel.JOBS)

    def test_symfony_s_messenger(self):
        site = symfony.Site(self, workers=1)
        self.check_queue(site, site.worker(6), symfony.JOBS)


class Jobs(TestCase):
    def test_a_job_that_computes_before_its_first_call_or_makes_none(self):
        report = self.record_script("""function serve($n) {
            for ($until = hrtime(true) + 3e7; hrtime(true) < $until;); if ($n % 2) usleep(1); }
            for ($n = 0; $n < 6; $n++) serve($n);""", "--request-function=serve", "-H", 500)
        (row,) = report["routes"]
        self.assertEqual((report["exact"], row["count"], row["calls"][0]["count"]), (True, 6, 3))
        self.assertEqual(self.budget("sleep.count<=1").returncode, 0)

    def test_jobs_that_no_sample_saw_last_as_long_as_their_calls(self):
        report = self.record_script("function serve($n) { usleep(2000); } for ($n = 0; $n < 5; $n++) serve($n);",
                                    "--request-function=serve", "-H", 1)
        (row,) = report["routes"]
        self.assertEqual((row["count"], row["count_is_lower_bound"]), (5, False))
        self.assertGreaterEqual(row["total_us"], max(row["calls"][0]["total_us"], 10000))

    def test_in_a_coroutine_the_outer_of_two_request_functions_counts(self):
        report = self.record_script(f"""function serve($n) {{ inner(); }} function inner() {{ usleep(20000); }}
            for ($n = 0; $n < 3; $n++) {coroutines.BASES[0]}(function () use ($n) {{ $f = 'serve'; $f($n); }});""",
                                    "--request-function=serve", "--request-function=inner", "-H", 500,
                                    command=coroutines.php(self))
        self.assertEqual({row["route"] for row in report["routes"]}, {"job serve"})
        self.assertEqual(report["calls"][0]["count"], 3)

    def test_the_exit_record_has_the_time_at_which_the_command_ended(self):
        self.record_script("usleep(1);")
        (end,), (call,) = sampling.records(self.trace, "exit"), sampling.records(self.trace, "calls")
        self.assertLess(float(end["trace_ts"]) - int(end["duration_us"]) / 1e6, float(call["trace_ts"]))
