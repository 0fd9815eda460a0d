"""Whether heap-dump --when and php-watch catch their moments, and what the waiting costs."""

import time

import harness
import measure
import moments
from moments import SCRIPT
from watching import Watch

TRIES = 20
CASES = {"endless": ("load", "load()::$rows"), "huge": ("read_whole", "read_whole()::$contents"),
         "fiber": ("load", "load()::$rows")}


def in_test_case(run):
    test = moments.TestCase()
    test.setUp()
    try:
        run(test)
    finally:
        test.doCleanups()


def count_explained(test, attempt, case):
    """attempt() gives what PHP printed, and the path of the dump."""
    count = 0
    for _ in range(TRIES):
        output, path = attempt()
        try:
            test.assert_explains(output, *CASES[case], path)
            count += 1
        except (AssertionError, ValueError) as failure:
            print(f"  {failure}")
    return count


def bench_errors_in_commands(scratch):
    """fatal errors whose variable and line are named, of 20"""
    def run(test):
        for version in [*harness.PHP_VERSIONS, "8.2-zts"]:
            for case in list(CASES)[:3 if version >= "8.1" else 2]:
                command = moments.php(version) + [case]
                count = count_explained(test, lambda: (test.launch("oom", command).stdout.decode(), None), case)
                measure.figure(f"{version}, {case}", count, at_least=TRIES)
    in_test_case(run)


def bench_errors_in_requests(scratch):
    """the same in FPM requests that die within 100 ms"""
    def run(test, version):
        pool = test.pool(version, workers=2, opcache=True)
        started = time.perf_counter()
        pool.get(SCRIPT, QUERY_STRING="endless")
        measure.figure(f"{version}: such a request, unwatched", (time.perf_counter() - started) * 1e3, "ms")

        def by_heap_dump():
            waiter = test.wait_on("oom", "-P", f"-f {pool.name}")
            output = pool.get(SCRIPT, QUERY_STRING=case)
            test.finish(waiter)
            return output, None

        for case in list(CASES)[:3 if version >= "8.1" else 2]:
            measure.figure(f"{version}, {case}: heap-dump", count_explained(test, by_heap_dump, case), at_least=TRIES)
        watch = Watch(test, "-P", f"-f {pool.name}", "--oom", "--cooldown=0", "--max-triggers-per-hour=0", poll_ms=1000)
        count = count_explained(test, lambda: (pool.get(SCRIPT, QUERY_STRING="endless"), watch.next()["dump_path"]),
                                "endless")
        measure.figure(f"{version}, endless: php-watch --oom", count, at_least=TRIES)
        watch.stop()

        watch = Watch(test, "-P", f"-f {pool.name}", "--memory-usage=8M", "--cooldown=0", "--max-triggers-per-hour=0",
                      poll_ms=3600000)
        for _ in range(TRIES):
            pool.get(SCRIPT, QUERY_STRING="hill")
            time.sleep(0.1)
        count = sum("dump_path" in event for event in watch.stop())
        measure.figure(f"{version}, a request that only passes the level: --memory-usage", count, at_least=TRIES)

    for version in ("7.4", "8.2", "8.4"):
        in_test_case(lambda test: run(test, version))


def bench_peak(scratch):
    """the usage in the dump over memory_get_peak_usage(); the lowest of three"""
    def run(test):
        def share(version, case):
            peak = int(test.launch("peak", moments.php(version, moments.LARGE_LIMIT) + [case]).stdout)
            return test.report()["meta"]["memory_get_usage"] / peak

        for version in [*harness.PHP_VERSIONS, "8.2-zts"]:
            for case in ("hill", "spike", "reuse"):
                measure.figure(f"{version}, {case}", min(share(version, case) for _ in range(3)), at_least=0.9)
    in_test_case(run)


def bench_cost_of_waiting(scratch):
    """a script that allocates and frees for half a second, by its own clock; medians"""
    script = scratch / "churn.php"
    script.write_text("""<?php $kept = range(0, 1 << 19); $began = hrtime(true);
        for ($i = 0; $i < 6000000; $i++) $rows[$i & 1023] = ['id' => $i, 'name' => "row $i"];
        fwrite(STDERR, (hrtime(true) - $began) . "\\n");""")

    def timer(*prefix):
        return lambda: int(measure.timed([*prefix, *harness.php(), script]).stderr.split()[0])

    dump = [harness.tool("heap-dump"), "-o", scratch / "a.rdump"]
    times = measure.medians({"alone": timer(), **{when: timer(*dump, f"--when={when}", "--")
                                                  for when in ("oom", "100M", "peak")}}, rounds=7)
    for when in ("oom", "100M", "peak"):
        measure.figure(f"--when={when} / alone", times[when] / times["alone"], "x")
