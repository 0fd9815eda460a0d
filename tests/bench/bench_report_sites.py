"""rbt-report's findings on WordPress, Laravel and Symfony under FPM, and the size of their traces."""

import itertools
import subprocess

import harness
import laravel
import rbt_format
import servers
import site_reports
import symfony
import wordpress
from measure import figure
from site_reports import loads_of, missed, record, report

WAYS = ["--engine=bpf", "--engine=preempt", "--exact"]


def check_findings(application):
    with servers.outside_a_test() as test:
        site = application.Site(test, workers=3)
        site.warm_up(site.FAULTS)
        for way in WAYS:
            healthy = report(record(site, (site.healthy(100), 2), options=[way]))
            figure(f"{way}: high findings when healthy", len(site_reports.high_kinds(healthy)), at_most=0)
            loads = [loads_of(site, fault, 10) for fault in site.FAULTS]
            knows = way != "--engine=preempt"
            alone = [name for fault, load in zip(site.FAULTS, loads)
                     for name in missed(site, [fault], report(record(site, load, options=[way])), knows)]
            mixed = report(record(site, (site.healthy(40), 1), *loads, options=[way]))
            together = missed(site, site.FAULTS, mixed, knows)
            for name, faults in ("alone", alone), ("together", together):
                figure(f"{way}: faults missed {name} {' '.join(faults)}", len(faults), at_most=0)


def bench_findings_wordpress(scratch):
    """each planted fault is a finding at its line, at the default rate"""
    check_findings(wordpress)


def bench_findings_laravel(scratch):
    """the same on Laravel"""
    check_findings(laravel)


def bench_findings_symfony(scratch):
    """the same on Symfony"""
    check_findings(symfony)


def bytes_a_sample(trace):
    data = subprocess.check_output([harness.tool("rbt-encode"), trace])
    events = list(rbt_format.events(data))
    definitions = rbt_format.STRING_DEF, rbt_format.FRAME_DEF, rbt_format.STACK_DEF
    size = sum(event.end - before.end for before, event in itertools.pairwise(events) if event.type not in definitions)
    result = report(trace)
    samples = result["time"]["total_us"] / result["period_us"]
    return size / samples, samples / sum(route["count"] for route in result["routes"])


def bench_size(scratch):
    """the .rbt of 8 busy workers, apart from its frames and stacks"""
    for application in wordpress, laravel, symfony:
        with servers.outside_a_test() as test:
            site = application.Site(test, workers=8)
            site.warm_up()
            size, length = bytes_a_sample(record(site, (site.healthy(200), 8, 4)))
            figure(f"{application.__name__}, whose requests have {length:.1f} samples", size, "bytes", at_most=10)
