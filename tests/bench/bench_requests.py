"""What php-stackwalk and rbt-report say of the requests of real applications, against FPM's access log."""

import contextlib
import math
import re
import time
from collections import defaultdict

import harness
import laravel
import pools
import recorded
import sampling
import servers
import sites
import symfony
import wordpress
from measure import figure

PERIOD_US = 10101
FAULTS = {"slow-query": 80, "slow-remote": 40}


def route_of(site, uri):
    """WordPress names its parameters otherwise, and has one rule for all faults."""
    if not isinstance(site, wordpress.Site):
        return site.route(uri)
    route = site.route(uri).replace("/products/{id}", "/products/{p}").replace("{slug}", "{category_name}")
    return re.sub(r"/category/\w+", "/category/{category_name}", re.sub("/faults/.*", "/faults/{fault}/{item}", route))


def p95(values):
    return sorted(values)[math.ceil(len(values) * 0.95) - 1]


def compare(site, sampler):
    site.forget()
    recording = recorded.Recording(site.test, site.pool.workers(), sampler=sampler)
    site.load(site.healthy(160) + [uri for fault, count in FAULTS.items() for uri in site.faulty(fault, count)], 4)
    logged = defaultdict(list)
    for access in site.access_log():
        logged[route_of(site, access.uri)].append(access.duration_us)
    time.sleep(0.1)
    text = recording.stop()
    reported = {row["route"]: row for row in recording.report()["routes"]}
    slow = [route for route, times in logged.items() if min(times) >= 5 * PERIOD_US]
    totals = {route: sum(times) for route, times in logged.items()}
    # Sampling cannot order two routes whose times are nearly equal.
    swapped = sum(reported[a]["total_us"] <= reported[b]["total_us"]
                  for a in totals for b in totals if totals[a] > 1.25 * totals[b])
    figure(f"{sampler}: pairs of routes in the wrong order", swapped, at_most=0)
    figure(f"{sampler}: worst count of a slow route is off by",
           max(abs(reported[route]["count"] / len(logged[route]) - 1) for route in slow) * 100, "%", at_most=5)
    figure(f"{sampler}: worst p95 is off by",
           max(abs(reported[route]["p95_us"] / p95(logged[route]) - 1) for route in slow) * 100, "%", at_most=5)
    figure(f"{sampler}: time under any other route",
           sum(row["total_us"] for route, row in reported.items() if route not in logged)
           / sum(totals.values()) * 100, "%", at_most=1)
    figure(f"{sampler}: secrets in the trace", sum(text.count(secret) for secret in sites.SECRETS.values()), at_most=0)


def compare_all(application):
    with servers.outside_a_test() as test:
        site = application.Site(test, workers=3)
        site.warm_up(FAULTS)
        for sampler in recorded.SAMPLERS:
            compare(site, sampler)


def bench_wordpress(scratch):
    """routes, counts and p95 on WordPress, with each engine"""
    compare_all(wordpress)


def bench_laravel(scratch):
    """the same on Laravel"""
    compare_all(laravel)


def bench_symfony(scratch):
    """the same on Symfony"""
    compare_all(symfony)


REQUEST_SECONDS = 0.0002
ENDLESS = """
    function handle($uri, $pattern) { route($pattern); }
    function route($pattern) { for ($end = hrtime(true) + 200000; hrtime(true) < $end;); }
    for ($i = 0;; $i++) { $word = strtr($i, '0123456789', 'ghijklmnop'); handle("/$word/$i", "/$word/{id}"); }"""


def bench_memory(scratch):
    """the sampler's peak memory, while thousands of requests a second each have a route of their own"""
    rules = scratch / "endless.rules"
    rules.write_text('request handle method="GET" uri=$uri\nroute route pattern=$pattern\n')
    for engine in sampling.BPF + ["preempt"]:
        with contextlib.ExitStack() as stack:
            php = stack.enter_context(sampling.running(harness.php() + ["-r", ENDLESS]))
            sampler = stack.enter_context(sampling.running([
                harness.tool("php-stackwalk"), "-q", "-p", php.pid, "-H", 4000, "--engine", engine, "--rules", rules,
                "-o", "/dev/null"]))
            time.sleep(10)
            early_kb, early_s = sampling.peak_resident_kb(sampler.pid), pools.cpu_seconds(php.pid)
            time.sleep(20)
            late_kb, late_s = sampling.peak_resident_kb(sampler.pid), pools.cpu_seconds(php.pid)
        figure(f"{engine}: peak", late_kb / 1e3, "MB")
        # Buffers still reach a new height now and then. To keep a request would take some 300 bytes.
        figure(f"{engine}: growth for each further request",
               (late_kb - early_kb) * 1024 / ((late_s - early_s) / REQUEST_SECONDS), "bytes", at_most=30)
