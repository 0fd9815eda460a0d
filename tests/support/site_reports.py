"""rbt-report on recordings of the real applications of sites.py."""

import json
import subprocess

import harness
import pools

# The finding that each fault of sites.py must be.
KINDS = {"n-plus-one": "n_plus_one", "slow-query": "slow_query", "slow-remote": "slow_remote_call",
         "session-lock": "session_lock", "hot-loop": "hot_line", "slow-template": "hot_line", "slow-hook": "hot_line",
         "outlier": "slow_query"}


def record(site, *loads, options=()):
    """The trace's file. A load is the arguments of site.load()."""
    site.forget()
    recording = pools.Recording(site.test, "-P", f"-f {site.pool.name}", *options)
    if "--exact" in options:
        assert b"counting in" in recording.process.stderr.readline()
    for load in loads:
        site.load(*load)
    site.access_log()
    recording.stop()
    return recording.path


def report(trace, *options):
    return json.loads(subprocess.check_output([harness.tool("rbt-report"), "--json", *options, trace]))


def loads_of(site, fault, count):
    """The lock needs several clients, and the outlier is every 25th request."""
    if fault == "outlier":
        return site.faulty(fault, 25)[-max(count, 10):], 1
    return site.faulty(fault, count), 3 if fault == "session-lock" else 1


def places(result):
    """(kind, file, line) of each finding that is not low."""
    return [(finding["kind"], finding["facts"].get("file"), finding["facts"].get("line"))
            for finding in result["findings"] if finding["severity"] != "low"]


def high_kinds(result):
    return [finding["kind"] for finding in result["findings"] if finding["severity"] == "high"]


def missed(site, faults, result, knows_hot_lines=True):
    """Those that are no finding at their line. The preempt engine lacks the line of a loop that calls nothing."""
    def is_found(kind, file, line):
        lines = [line] if knows_hot_lines or kind != "hot_line" else [line, None]
        return any((kind, file, one) in places(result) for one in lines)

    return [fault for fault in faults if not is_found(KINDS[fault], *site.line(fault))]
