"""rbt-decode --requests, on traces whose true durations are known."""

import traces
from request_traces import EPOCH, MS, PERIOD, Recording, compute, recorded


class Requests(traces.TestCase):
    def rows(self, data):
        output = self.output_of("rbt-decode", data, "--requests")
        return sorted(traces.json_lines(output), key=lambda row: row["start_us"])

    def test_an_exact_request_has_its_records_figures(self):
        recording = Recording(exact=True)
        name = recording.serve('GET /"a"', compute(2, 1), status=503, cpu_us=1500, peak_bytes=4096)
        for data in recording.text(), self.encode(recording.text()):
            self.assertEqual(self.rows(data), [dict(
                request=name, host=None, route='GET /"a"', start_us=EPOCH + 3001, duration_us=2000, timing="recorded",
                weight=1, exact=True, status=503, cpu_us=1500, peak_bytes=4096)])

    def test_sampled_requests_are_within_a_period_and_one_that_is_cut_is_marked(self):
        *whole, cut = self.rows(recorded("job A", compute(100, 1), 5).text(until=EPOCH + 350 * MS))
        self.assertEqual([row["timing"] for row in (*whole, cut)], ["sampled"] * 3 + ["at_least"])
        for row in whole:
            self.assertAlmostEqual(row["duration_us"], 100 * MS, delta=PERIOD)
        self.assertLess(cut["duration_us"], 40 * MS)

    def test_a_coroutines_duration_is_a_lower_bound(self):
        recording = recorded("GET /", compute(50, 1), 2)
        recording.note("setup", EPOCH + 20 * MS, coroutines=1)
        self.assertEqual([row["timing"] for row in self.rows(recording.text())], ["at_least"] * 2)

    def test_a_script_has_none_and_cpu_time_is_no_duration(self):
        self.assertEqual(self.rows(recorded(None, compute(50, 1)).text()), [])
        sampled, exact = (recorded("GET /", compute(50, 1), ends=True, exact=exact).text()
                          .replace("# state", "# clock = cpu\n# state") for exact in (False, True))
        result = self.run_tool("rbt-decode", sampled, "--requests")
        self.assertEqual((result.returncode, result.stdout), (0, b""))
        self.assertIn(b"record the wall clock", result.stderr)
        self.assertEqual([row["duration_us"] for row in self.rows(exact)], [50 * MS])
