"""What a pool costs, and how completely it is sampled."""

import os
import re
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fpm
import harness
import kernel_bpf
import pools
from bench_sampler import peak_memory_mb
from measure import figure

RATE = 99


class Fixture(harness.TestCase):
    """A test's scratch folder and clean-up, outside any test."""

    def __enter__(self):
        self.setUp()
        return self

    def __exit__(self, *_):
        self.doCleanups()


def resident_kb(pid):
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()).group(1))


def large_pools():
    """Yields a name, a fixture, a pool of 256 workers, and a function that keeps 8 busy beside a process.

    That returns the percentages of a core that the process and its BPF programs took, and the workers' seconds.
    """
    for busy, spin_us, wait_us in ("waiting", 1000, 50000), ("computing", 50000, 0):
        with Fixture() as test:
            pool = fpm.Pool(test, workers=256)

            def under_load(pid):
                time.sleep(1)  # for it to attach to every worker
                clocks = pools.cpu_seconds, kernel_bpf.program_seconds
                before, started = [clock(pid) for clock in clocks], time.monotonic()
                spent = pools.load(pool, 8, seconds=5, spin_us=spin_us, wait_us=wait_us)
                seconds = time.monotonic() - started
                return *((clock(pid) - was) / seconds * 100 for clock, was in zip(clocks, before)), sum(spent.values())

            yield busy, test, pool, under_load


def print_coverage(name, recording, seconds):
    figure(f"{name}: samples, of those expected", len(recording.stop()) / seconds / RATE * 100, "%", at_least=95)


def bench_large_pool_bpf(scratch):
    """256 FPM workers at 99 Hz, 8 of them busy. The programs' time is the kernel's count, in whichever process"""
    for busy, test, pool, under_load in large_pools():
        with kernel_bpf.timing_programs():
            recording = pools.Recording(test, "--engine=bpf", "-P", f"-f {pool.name}")
            cpu, programs, seconds = under_load(recording.process.pid)
        figure(f"{busy}: our own CPU, of one core", cpu, "%")
        figure(f"{busy}: our programs in the kernel", programs, "%")
        figure(f"{busy}: both", cpu + programs, "%", at_most=1.5)
        figure(f"{busy}: peak resident, with the maps", peak_memory_mb(recording.process.pid), "MB", at_most=16)
        print_coverage(busy, recording, seconds)


def bench_large_pool_preempt(scratch):
    """the same for preempt"""
    for busy, test, pool, under_load in large_pools():
        recording = pools.Recording(test, "--engine=preempt", "-P", f"-f {pool.name}")
        cpu, _, seconds = under_load(recording.process.pid)
        figure(f"{busy}: CPU, of one core", cpu, "%", at_most=10)
        figure(f"{busy}: peak resident", peak_memory_mb(recording.process.pid), "MB")
        print_coverage(busy, recording, seconds)

        address = harness.run([harness.tool("php-eg-addr"), "-p", pool.master.pid]).stdout.decode().strip()
        floor = test.start([harness.build() / "tests/bench/pool-floor", RATE, address, *pool.workers()])
        figure(f"{busy}: CPU of the floor, one read for each worker", under_load(floor.pid)[0], "%")


def bench_pool_coverage(scratch):
    """32 busy FPM workers at 99 Hz for ten seconds: samples, of what their own clocks lead one to expect"""
    peer = os.environ.get("PHPSPY")
    for name, settings, goal in ("lasting", "", 95), ("pm.max_requests=10", "pm.max_requests=10", 90):
        with Fixture() as test:
            pool = fpm.Pool(test, workers=32, settings=settings)
            recording = pools.Recording(test, "-P", f"-f {pool.name}")
            spent = pools.load(pool, 32, seconds=10)
            counts = pools.by_pid(recording.stop())
            figure(f"{name}: all workers", sum(counts.values()) / sum(spent.values()) / RATE * 100, "%", at_least=goal)
            if not settings:
                figure(f"{name}: the least seen", min(counts[pid] / spent[pid] for pid in spent) / RATE * 100, "%",
                       at_least=goal)
            if peer:
                with open(test.dir / "peer", "wb") as trace:
                    phpspy = test.start([peer, "-q", "-P", f"-f '{pool.name[:-1]}[{pool.name[-1]}]'"], stdout=trace)
                time.sleep(3)
                spent = pools.load(pool, 32, seconds=10)
                harness.stop(phpspy)
                taken = (test.dir / "peer").read_bytes().count(b"\n\n")
                figure(f"{name}: phpspy", taken / sum(spent.values()) / RATE * 100, "%")


def bench_worker_restarts(scratch):
    """memory and descriptors across 10,000 restarts of FPM workers, after 4,000 to settle"""
    if harness.is_sanitized():
        raise unittest.SkipTest("the sanitizers keep freed memory")
    with Fixture() as test:
        pool = fpm.Pool(test, workers=8, settings="pm.max_requests=1")
        recording = pools.Recording(test, "-P", f"-f {pool.name}")
        pid = recording.process.pid

        def after(restarts):
            with ThreadPoolExecutor(1) as thread:
                loading = thread.submit(pools.load, pool, 8, requests=restarts, spin_us=0, wait_us=12000)
                peak = 0
                while not loading.done():
                    peak = max(peak, resident_kb(pid))
                    time.sleep(0.05)
                loading.result()
            time.sleep(1)
            return peak, pools.descriptor_count(pid)

        (memory, descriptors), (memory_later, descriptors_later) = after(4000), after(10000)
        figure("workers that were sampled", len(pools.by_pid(recording.stop())), at_least=13000)
        figure("peak resident at first", memory / 1024, "MB")
        figure("its growth", (memory_later - memory) / 1024, "MB", at_most=1)
        figure("growth in descriptors", descriptors_later - descriptors, at_most=0)
