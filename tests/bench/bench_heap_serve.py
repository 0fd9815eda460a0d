"""heap-serve and heap-mcp on a million objects, against heap-report."""

import contextlib
import json
import os
import subprocess
import time

import harness
import heaps
import serving
from measure import figure, timed

RUNS = 5


@contextlib.contextmanager
def running(command):
    process = subprocess.Popen([str(word) for word in command], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                               env={**os.environ, "PIPESPY_BUS": ""})
    try:
        yield process
    finally:
        harness.stop(process)


def seconds(action, *arguments, **settings):
    started = time.perf_counter()
    action(*arguments, **settings)
    return time.perf_counter() - started


def call(mcp, name, arguments):
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call",
               "params": {"name": f"rmem_{name}", "arguments": arguments}}
    mcp.stdin.write(json.dumps(request).encode() + b"\n")
    mcp.stdin.flush()
    assert not json.loads(mcp.stdout.readline())["result"]["isError"], request


def opening(program, rmem, use):
    started = time.perf_counter()
    with running([harness.tool(program), rmem]) as process:
        use(process)
        return time.perf_counter() - started


def show_page(process):
    assert serving.Server(process).fetch("/").status == 200


def questions(server, name):
    """Every query: on the largest nodes and a last one, with the longest pages, and far down each list."""
    last = server.data("nodes_by_class", offset=499999, **{"class": name})[0]["node_id"]
    largest = [server.data(query)[0]["node_id"] for query in ("roots", "top_retained")]
    values = {"node_id": [0, last, *largest], "class": [name], "type": ["object", "string"], "name": ["order"],
              "address": [server.data("node_detail", node_id=last)["address"]],
              "pattern": ["e", "number 99999", "->note", "in no heap"]}
    for query in server.ask("/api/query")["data"]:
        schema = query["arguments"]
        name = query["name"]
        cases = [{key: value} for key in schema["required"] for value in values[key]] or [{}]
        for case in [{"name": "orders"}] if name == "find_function_def" else cases:
            yield name, {**case, **({"limit": 1000} if "limit" in schema["properties"] else {})}
            if "offset" in schema["properties"]:
                yield name, {**case, "offset": 400000}


def page_routes(server, name):
    last = server.data("nodes_by_class", offset=499999, **{"class": name})[0]["node_id"]
    largest = server.data("top_retained")[0]["node_id"]
    marks = ",".join(str(last - 7 * i) for i in range(1000))
    return ["tree?key=0", f"tree?node_id={largest}", f"trail?node_id={last}", f"places?key=0&node_ids={marks}",
            f"nodes?node_ids={marks}", "search?text=e", "search?text=99999"]


def measure(scenario, count, name, scratch):
    with running(harness.php() + ["-dmemory_limit=-1", harness.workload("heap.php"), scenario, count]) as php:
        rmem = heaps.Heap(php, scratch).capture().rmem
    runs = [(timed([harness.tool("heap-report"), rmem]).wall, opening("heap-serve", rmem, show_page),
             opening("heap-mcp", rmem, lambda mcp: call(mcp, "findings", {}))) for _ in range(RUNS)]
    report, page, findings = map(min, zip(*runs))
    figure(f"{scenario}: heap-report", report * 1e3, "ms")
    figure(f"{scenario}: heap-serve's first page / heap-report", page / report, "x", at_most=2)
    figure(f"{scenario}: heap-mcp's first findings / heap-report", findings / report, "x", at_most=2)

    with running([harness.tool("heap-serve"), rmem]) as process, running([harness.tool("heap-mcp"), rmem]) as mcp:
        server = serving.Server(process)
        asked = list(questions(server, name))
        for program, ask in (("heap-serve", lambda query, arguments: server.reply(query, **arguments)),
                             ("heap-mcp", lambda query, arguments: call(mcp, query, arguments))):
            times = sorted((min(seconds(ask, *question) for _ in range(RUNS)), question[0]) for question in asked)
            figure(f"{scenario}: {program}, median of {len(times)} queries", times[len(times) // 2][0] * 1e3, "ms")
            figure(f"{scenario}: {program}, slowest query ({times[-1][1]})", times[-1][0] * 1e3, "ms", at_most=50)
        slowest, route = max((min(seconds(server.ask, f"/api/{route}") for _ in range(RUNS)), route.split("?")[0])
                             for route in page_routes(server, name))
        figure(f"{scenario}: heap-serve, slowest for the page ({route})", slowest * 1e3, "ms", at_most=50)


def bench_serving(scratch):
    """heap.php's million objects, in a list and as garbage cycles; each time is the best of five"""
    measure("objects", 1000000, "Order", scratch)
    measure("cycles", 500000, "Pet", scratch)
