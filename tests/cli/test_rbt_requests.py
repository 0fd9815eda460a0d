"""Requests, calls and records in text and in .rbt."""

import random
import re

import rbt_format
import traces
from rbt_format import event
from traces import record, text

ORIGIN = 1790000000_000000
WORKER_DEF, ROUTE_DEF, RECORD = 0x70, 0x71, 0x72
ROUTES = ["GET /", "GET /products/{id}", "job App\\SendMail", "GET /caf\u00e9", None]
CALLS = [None, None, "sql SELECT * FROM t WHERE id = ?", "http GET example.com/{id}", "sleep", "lock PS"]


def seconds(time_us):
    return f"{time_us // 10**6}.{time_us % 10**6:06}"


def comments(**values):
    return {key: value for key, value in values.items() if value is not None}


def mixed_trace(seed, count=1500, workers=60):
    """Every shape at once: requests that interleave, change their route or lack a pid, and samples out of order."""
    pick, now, serving, parts = random.Random(seed), ORIGIN, {}, []
    is_timed = seed % 4 != 0
    for _ in range(count):
        now += pick.choice([0, 80, 300, 20000, 3 * 10**6 if pick.random() < 0.02 else 1])
        worker = pick.randrange(workers) + pick.choice([80, 4000000])
        if worker not in serving or pick.random() < 0.2:
            serving[worker] = dict(
                request=f"{worker}-{now - pick.randrange(-50, 20000)}", request_start=pick.choice([None, "estimated"]),
                route=pick.choice(ROUTES), route_source=pick.choice([None, "framework"]))
        if pick.random() < 0.1:
            serving[worker]["route"] = pick.choice(ROUTES)
        request = serving[worker] if pick.random() < 0.9 else {}
        call = pick.choice(CALLS)
        ending = dict(trace_ts=seconds(now - pick.choice([0, 0, 0, 83])) if is_timed else None,
                      pid=pick.choice([worker] * 8 + [7, None]))
        shape = pick.random()
        if shape < 0.1 and request:
            start = int(request["request"].split("-")[1])
            ending["trace_ts"] = seconds(start + 5000)
            parts.append(record("request", duration_us=5000, status=pick.choice([None, 200]), **request, **ending))
        elif shape < 0.2:
            parts.append(record(
                pick.choice(["request", "calls", "exception", "exit", "setup", "pool"]),
                file=pick.choice([None, "/a b.php"]), duration_us=pick.choice([None, 0, 2**40]),
                count=pick.choice([None, 0, 83]), **request, call=call, **ending))
        else:
            number = pick.choice([None, 1, 1, 2, 3, 83, 2**32 - 1]) if call else None
            parts.append(text(pick.choice("abc"), "main", **comments(
                uri=pick.choice([None] * 5 + ["/x"]), **request, call=call, call_number=number,
                state=pick.choice([None, "waiting"]), **ending)))
    return "".join(parts)


def without_records(trace):
    return re.sub(r"^# record = .*?\n\n", "", trace, flags=re.M | re.S)


class Storing(traces.TestCase):
    def test_text_comes_back_whole(self):
        for seed in range(8):
            original = mixed_trace(seed)
            data = self.encode(original)
            self.assertEqual(self.decode(data), original, seed)
            self.assertEqual(self.encode(data), data, seed)

    def test_more_workers_than_there_are_slots(self):
        original = "".join(text("a", request=f"{worker}-5", pid=worker) for worker in [*range(1, 5000), 1, 4097, 1])
        self.assertEqual(self.decode(self.encode(original)), original)

    def test_a_reader_that_knows_no_requests_sees_the_same_stacks_and_times(self):
        original = mixed_trace(1)
        bare = re.sub(r"^# (request|route|call)\w* = .*\n", "", without_records(original), flags=re.M)
        ours, plain = (rbt_format.samples(self.encode(trace)) for trace in (original[original.index("0 "):], bare))
        self.assertEqual([(sample.frames, sample.elapsed_us, sample.annotations) for sample in ours],
                         [(sample.frames, sample.elapsed_us, sample.annotations) for sample in plain])

    def test_other_tools_do_not_count_records(self):
        original = mixed_trace(2, count=6000)
        for tool in "rbt-analyze", "rbt-to-folded", "rbt-to-speedscope":
            wanted = self.output_of(tool, without_records(original))
            self.assertEqual(self.output_of(tool, original), wanted, tool)
            self.assertEqual(self.output_of(tool, self.encode(original)), wanted, tool)

    def test_the_numbers_are_those_of_the_manual(self):
        data = (rbt_format.header(timed=True) + rbt_format.metadata(b"time_origin_us", b"1000")
                + rbt_format.definitions(b"a") + event(rbt_format.STRING_DEF, 3, b"GET /")
                + event(rbt_format.STACK_DEF, 1, 1, 0, b"PS", 3, 1, 2)
                + event(WORKER_DEF, 0, 42, 41) + event(ROUTE_DEF, 1, 3)
                + event(rbt_format.SAMPLE, 1, 10, 2, 0, 7) + event(rbt_format.SAMPLE, 1, 10, 1)
                + event(RECORD, 1, 500) + event(RECORD, 0, 9, 3 << 4 | 1, 41, 0b1001 | 1 << 40, 255, 1)
                + event(RECORD, 0, 0, 99 << 4, 0))
        request = dict(request="42-1003", route="GET /", route_source="framework")
        self.assertEqual(self.decode(data), "".join(
            text("a", **request, call="sql a", call_number=number, state="waiting", period_us=10000,
                 trace_ts=seconds(1000 + 10 * number), pid=41) for number in (1, 2))
            + record("request", duration_us=500, **request, trace_ts=seconds(1503), pid=41)
            + record("exit", duration_us=9, status=255, pid=41))

    def test_what_is_not_defined_is_refused(self):
        start = rbt_format.header() + rbt_format.definitions(b"a") + event(WORKER_DEF, 0, 42)
        for damage, words in [(event(rbt_format.SAMPLE, 0, 0), "a request is not defined"),
                              (event(rbt_format.SAMPLE, 0, 5, 0, 0), "a request is not defined"),
                              (event(rbt_format.SAMPLE, 0, 2, 0, 0), "a route is not defined"),
                              (event(ROUTE_DEF, 0, 1) + event(RECORD, 3, 0, 1, 0), "a time is out of range"),
                              (event(WORKER_DEF, 2, 42), "slot is out of range")]:
            self.assert_refused(self.run_tool("rbt-decode", start + damage), 1, words)

    def test_a_request_is_stored_once(self):
        def size(samples_each):
            return len(self.encode("".join(
                text("a", request=f"{100000 + tick % 32}-{ORIGIN + tick // (32 * samples_each) * samples_each * 9600}",
                     route="GET /", call="sql SELECT ?", call_number=tick // 32 % samples_each + 1,
                     trace_ts=seconds(ORIGIN + tick * 300), pid=100000 + tick % 32) for tick in range(32 * 400))))
        self.assertLess(size(400) / (32 * 400), 6.1)
        self.assertLess(size(1) / (32 * 400), 9.1)

    def test_split_and_recover_keep_records(self):
        original = record("exit", status=0, trace_ts=seconds(ORIGIN), pid=7) + mixed_trace(3)
        data = self.encode(original)
        self.assertEqual(self.decode(self.output_of("rbt-recover", data[:-1] + b"junk" + data)), original * 2)
        self.output_of("rbt-split", data, "--size=10M", "-o", self.dir / "pieces")
        self.assertEqual(self.decode(b"", *self.dir.glob("pieces/piece-*")), original)

    def test_an_idle_pool_gives_no_pieces_and_an_end_joins_an_open_one(self):
        sample = text("a", request="7-5", trace_ts=seconds(ORIGIN + 999000), pid=7)
        end = record("request", duration_us=9, request="7-5", trace_ts=seconds(ORIGIN + 1001000), pid=7)
        self.output_of("rbt-split", record("pool", queue=0, trace_ts=seconds(ORIGIN - 10**7), pid=1) + sample + end,
                       "--every=1s", "-o", self.dir / "pieces")
        [piece] = self.dir.glob("pieces/piece-*")
        self.assertEqual(self.decode(b"", piece), sample + end)


class Reading(traces.TestCase):
    def test_text_as_people_save_it(self):
        original = mixed_trace(5, count=300)
        one_line = "".join(block.replace("\n", "\t") + "\n" for block in original.split("\n\n")[:-1])
        for saved in (original.replace("\n", "\r\n"), original.replace("\n\n", "\n"), "\ufeff" + original, one_line,
                      original.replace("\n", "  \n"), re.sub("(?m)^(?=.)", "    ", original)):
            result = self.run_tool("rbt-decode", saved)
            self.assertEqual((result.stdout.decode(), result.stderr), (original, b""), saved[:80])

    def test_a_trace_of_records_alone_is_a_trace(self):
        self.assertEqual(self.decode(self.encode(record("exit", signal=9))), record("exit", signal=9))

    def test_kinds_and_keys_of_a_later_release_are_passed_over(self):
        result = self.run_tool("rbt-decode", record("weather", rain=1) + record("exit", status=1, mood="low"))
        self.assertEqual((result.stdout.decode(), result.stderr), (record("exit", status=1), b""))

    def test_a_record_that_is_cut_off_is_dropped_and_counted(self):
        result = self.run_tool("rbt-decode", text("a") + record("exit", duration_us=123456)[:-4])
        self.assertEqual(result.stdout.decode(), text("a"))
        self.assertIn(b"dropped 1 incomplete", result.stderr)

    def test_a_users_own_comments_stay_annotations(self):
        own = dict(request="abc", route="/x", call="mum", call_number="3", record="high")
        [sample] = self.samples(self.encode(text("a", **own)))
        self.assertEqual((sample["annotations"], sample.get("route"), sample.get("call")), (own, None, None))

    def test_control_characters_stay_text(self):
        original = ("0 a /a.php:7\n# request = 1-2\n# route = GET /\\x1b\\n\n# escaped = value above\n"
                    "# call = file /a\\\\\\n0 b\n# escaped = value above\n\n")
        self.assertEqual(self.decode(self.encode(original)), original)
        [sample] = self.samples(original)
        self.assertEqual((sample["route"], sample["call"]), ("GET /\x1b\n", {"kind": "file", "target": "/a\\\n0 b"}))

    def test_json_has_records_only_if_asked(self):
        trace = text("a", request="7-5", call="sleep", call_number=2) + record("request", status=404, request="7-5")
        [sample] = self.samples(trace)
        self.assertEqual((sample["request"], sample["call"]), ("7-5", {"kind": "sleep", "target": "", "number": 2}))
        self.assertEqual(self.samples(trace, "--records"),
                         [sample, {"record": "request", "status": 404, "request": "7-5"}])
