"""Routes, calls and records, through the tools that choose, group and export samples."""

import re
from collections import Counter

import consumers
import exploring
import harness
import traces
from traces import counts, record, text

NOON = 1772366400
CART, ITEM = "POST /cart", "GET /items/{id}"
SELECT, UPDATE, PAGE = "sql SELECT * FROM items WHERE id = ?", "sql UPDATE carts SET n = ?", "file /srv/app/page.html"


def at(second, request=None):
    """The comments of request 1, 2 or 3, or of no request."""
    if not request:
        return dict(trace_ts=f"{NOON + second:.6f}", pid=9)
    pid = 10 + request % 2
    return dict(request=f"{pid}-{(NOON + 10 * request) * 10 ** 6}", route=CART if request == 2 else ITEM,
                trace_ts=f"{NOON + second:.6f}", pid=pid)


def calls(number, call, when):
    return record("calls", count=number, file="/srv/app/Repo.php", function="Repo::find", line=4, call=call, **when)


# Each is named by its innermost frame, or by a number of its record. Request 2's records overtake its samples.
POOL = "".join([
    text("idle", state="waiting", **at(0)),
    record("setup", sapi="fpm-fcgi", count=1, **at(0)),
    text("a", "main", state="running", uri="/items/1", **at(10, 1)),
    text("b", "main", state="waiting", uri="/items/1", call=SELECT, **at(11, 1)),
    calls(2, SELECT, at(11, 1)),
    calls(3, PAGE, at(11, 1)),
    record("exception", count=4, **{"class": "Oops"}, **at(11, 1)),
    record("request", duration_us=2000000, count=5, exact=1, **at(12, 1)),
    record("pool", count=6, **at(15)),
    calls(7, UPDATE, at(20, 2)),
    record("request", duration_us=1000000, count=8, exact=1, **at(21, 2)),
    text("c", "main", state="waiting", uri="/cart", call=UPDATE, **at(20.5, 2)),
    text("d", "main", state="running", uri="/cart", call=PAGE, **at(20.6, 2)),
    record("request", duration_us=1000, count=9, exact=1, **at(30.001, 3)),
    text("idle", state="waiting", **at(40)),
    record("exit", duration_us=41000000, cpu_us=5, status=3, count=10, **at(41))])


def without_records(trace):
    return "".join(part + "\n\n" for part in trace.split("\n\n") if part and not part.startswith("# record"))


class Filter(traces.TestCase):
    def kept(self, *args, data=POOL):
        items = self.samples(self.output_of("rbt-filter", data, *args), "--records")
        return {item["count"] if "record" in item else item["frames"][0]["function"]: item for item in items}

    def test_without_a_test_nothing_changes(self):
        self.assertEqual(self.output_of("rbt-filter", POOL), self.encode(POOL))

    def test_records_go_with_what_they_belong_to(self):
        for args, samples, records in [
                ([f"--route={ITEM}"], "a b", [1, 2, 3, 4, 5, 6, 9, 10]),
                (["--route=/cart"], "c d", [1, 6, 7, 8, 10]),
                (["--route=/cart", "--route=/items/{id}"], "a b c d", range(1, 11)),
                (["--where=route!~items"], "idle c d", [1, 6, 7, 8, 10]),
                ([f"--request={at(0, 3)['request']}"], "", [1, 6, 9, 10]),
                (["--call=sql"], "b c", [1, 2, 5, 6, 7, 8, 10]),
                ([f"--call={UPDATE}"], "c", [1, 6, 7, 8, 10]),
                (["--where=call_kind=file"], "d", [1, 3, 5, 6, 8, 10]),
                (["--where=uri=/cart"], "c d", [1, 6, 7, 8, 10]),
                (["--match=^b "], "b", [1, 2, 5, 6, 10]),
                (["--state=running"], "a d", [1, 5, 6, 8, 10]),
                (["--pid=10"], "c d", [7, 8]),
                (["--from=14s", "--until=25s"], "c d", [1, 6, 7, 8])]:
            with self.subTest(args):
                kept = list(self.kept(*args, data=self.encode(POOL)))
                self.assertEqual([name for name in kept if isinstance(name, str)], samples.split())
                self.assertEqual([name for name in kept if isinstance(name, int)], list(records))

    def test_a_record_says_only_what_is_still_true(self):
        self.assertEqual(self.kept(f"--route={ITEM}")[5]["exact"], 1)
        cut = self.kept("--match=^b ")
        self.assertNotIn("exact", cut[5])
        self.assertEqual(cut[5]["duration_us"], 2000000)
        self.assertEqual((cut[10]["status"], cut[10].get("duration_us"), cut[10].get("cpu_us")), (3, None, None))
        self.assertEqual(self.kept("--hide=^main ")[10]["duration_us"], 41000000)

    def test_changes_reach_calls_and_records(self):
        moved = self.decode(self.output_of("rbt-filter", POOL, "--map-path=/srv/app=/new"))
        self.assertEqual(moved, self.decode(POOL).replace("/srv/app", "/new"))
        hidden = self.kept("--hide=^Repo::find /srv/app/Repo.php:4$")[2]
        self.assertEqual((hidden["call"]["kind"], {"file", "function", "line"} & set(hidden)), ("sql", set()))

    def test_what_is_not_there_is_told(self):
        for data, option, status, phrase in [
                (POOL, "--route=/items/1", 0, "no sample has '/items/1'; rbt-analyze --group-by=route"),
                (text("a"), "--route=/", 0, "--bare"), (text("a"), "--call=sql", 0, "--bare"),
                (POOL, "--where=rout=x", 0, "'route'"), (POOL, "--call=SELECT", 2, "sql, http"),
                (POOL, "--request=11", 2, "an id"), (POOL, "--route=", 2, "a route")]:
            self.assert_refused(self.run_tool("rbt-filter", data, option), status, phrase)


class Others(traces.TestCase):
    def test_groups(self):
        for key, groups in dict(
                route={ITEM: 2, CART: 2, "<none>": 2}, call={SELECT: 1, UPDATE: 1, PAGE: 1, "<none>": 3},
                call_kind={"sql": 2, "file": 1, "<none>": 3},
                request={at(0, 1)["request"]: 2, at(0, 2)["request"]: 2, "<none>": 2}).items():
            report = self.analyze(self.encode(POOL), f"--group-by={key}")
            self.assertEqual({value or "<none>": count for value, count in counts(report["groups"], "value")}, groups)
            self.assertIn(b"--bare", self.run_tool("rbt-analyze", text("a"), f"--group-by={key}").stderr)

    def test_the_last_sample_has_its_route_and_call(self):
        last = self.analyze(POOL, "--last", "--match=^c ")["tail"][0]
        self.assertEqual((last["route"], last["call"]["target"]), (CART, UPDATE[4:]))
        self.assertIn(f"# call = {UPDATE}\n", self.output_of("rbt-analyze", POOL, "--last", "--match=^c ").decode())

    def test_records_change_nothing_for_those_who_do_not_want_them(self):
        plain = without_records(POOL)
        for tool, *args in (["rbt-analyze", "--last=9", "--group-by=pid"], ["rbt-to-folded"], ["rbt-to-flamegraph"],
                            ["rbt-to-pprof"], ["rbt-to-callgrind"], ["rbt-to-speedscope"]):
            for data in POOL, self.encode(POOL):
                got, wanted = (self.succeed([harness.tool(tool), *args], trace) for trace in (data, plain))
                self.assertEqual((got.stdout, got.stderr), (wanted.stdout, wanted.stderr), tool)

    def test_pprof_has_labels_but_none_for_each_request(self):
        def tags(*args):
            path = self.file("t.pb.gz", self.output_of("rbt-to-pprof", POOL, *args))
            return path, set(re.findall(r"^ *(\w+): Total", consumers.pprof(path, "-tags"), re.M))

        path, keys = tags()
        self.assertEqual(keys, {"route", "call", "call_kind", "state", "uri", "pid"})
        for focus, leaves in ("route=/cart", "cd"), ("call_kind=sql", "bc"), ("call=UPDATE", "c"):
            self.assertEqual(consumers.pprof_costs(path, "-sample_index=samples", f"-tagfocus={focus}").self,
                             Counter(leaves))
        self.assertEqual(tags("--keep-labels=request")[1], {"request"})

    def test_pprof_has_endless_routes_only_if_asked(self):
        data = "".join(text("a", request=f"1-{n}", route=f"GET /{n % 1003}x") for n in range(1004))
        for args, count, others in ([], 1001, 1), (["--keep-labels=route"], 1003, 0):
            result = self.succeed([harness.tool("rbt-to-pprof"), *args], data)
            routes = re.findall(r"route:\[(.*)\]", consumers.pprof(self.file("t.pb.gz", result.stdout), "-raw"))
            self.assertEqual((len(routes), routes.count("<other>"), result.stderr.count(b"<other>")),
                             (count, others, others))


class Exploring(exploring.TestCase):
    def expect_leaves(self, choice, leaves):
        self.term.wait_for(choice)
        self.expect(lambda screen: set(exploring.rows(screen, "By self")), set(leaves))

    def test_routes_and_calls_are_chosen_by_option_or_from_a_list(self):
        term = self.explore("--no-line", f"--route={CART}", "--call=sql", self.file("t.rbt", self.encode(POOL)))
        self.expect_leaves(f"route={CART}  call_kind=sql", "c")
        term.keys("Escape")
        for key, wanted, choice, leaves in ("r", "items", f"route={ITEM}", "ab"), ("C", "SELECT", "call=sql S", "b"):
            term.keys(key)
            self.answer("/", wanted)
            term.keys("Enter")
            self.expect_leaves(choice, leaves)
        self.quit()
