"""The exports as their real consumers see them."""

import os
import re
import unittest
from collections import Counter, namedtuple

import browser
import harness

# Each is a Counter by function, without zeros.
Costs = namedtuple("Costs", "self total")


def pprof_program():
    program = browser.CONSUMERS / "bin" / "pprof"
    if not program.exists():
        raise unittest.SkipTest(f"{program} is missing; contrib/test-consumers builds it with micromamba")
    return program


def pprof(path, *options):
    result = harness.run([pprof_program(), *options, path],
                         env={**os.environ, "PPROF_TMPDIR": str(path.parent), "TZ": "UTC"})
    if result.returncode != 0 or re.sub(rb"tagfocus:Interpreted .* as range.*\n", b"", result.stderr):
        raise AssertionError(f"pprof ended with status {result.returncode}: {result.stderr}")
    return result.stdout.decode()


def pprof_costs(path, *options):
    table = pprof(path, "-top", "-nodefraction=0", "-nodecount=100000", *options)
    costs = Costs(Counter(), Counter())
    for flat, cumulative, name in re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+%  (.*)$", table, re.M):
        costs.self[name] += int(flat)
        costs.total[name] += int(cumulative)
    return Costs(+costs.self, +costs.total)


def callgrind_annotate(path, *options):
    # It mistakes files that are under its working directory.
    result = harness.run([harness.need("callgrind_annotate"), "--threshold=100", "--show-percs=no", *options, path],
                         cwd=path.parent)
    if result.returncode != 0 or result.stderr:
        raise AssertionError(f"callgrind_annotate ended with status {result.returncode}: {result.stderr}")
    return result.stdout.decode()


def callgrind_costs(path, event="Samples"):
    """By FILE:FUNCTION. The sum of all is under PROGRAM TOTALS."""
    def table(inclusive):
        output = callgrind_annotate(path, "--auto=no", f"--show={event}", f"--inclusive={inclusive}")
        return +Counter({name: int(cost.replace(",", ""))
                         for cost, name in re.findall(r"^ *([\d,]+) +(.*)$", output, re.M)})
    return Costs(table("no"), table("yes"))


def speedscope_schema_errors(*paths):
    script = """const [schema, ...files] = process.argv.slice(1);
        const check = new (require("ajv"))({strict: false}).compile(require(schema));
        for (const file of files) if (!check(require(file))) console.log(file, check.errors);"""
    schema = browser.npm_package("speedscope") / "dist" / "release" / "file-format-schema.json"
    browser.npm_package("ajv")
    result = harness.run([harness.need("node"), "-e", script, schema, *paths],
                         env={**os.environ, "NODE_PATH": str(browser.NODE_MODULES)})
    return (result.stdout + result.stderr).decode()


def speedscope_open(page, path, title):
    page.open(browser.npm_package("speedscope") / "dist" / "release" / "index.html")
    page.call("setInputFiles", "#file", path)
    page.wait_for(f"document.title === '{title} - speedscope'")


def speedscope_table(page):
    """The rows of the Sandwich view that fit the window, as {name: (total, self)} in its words."""
    page.call("click", "text=Sandwich")
    page.wait_for("document.querySelector('tr td')")
    rows = page.evaluate("[...document.querySelectorAll('tr')].map(row => [...row.cells].map(c => c.textContent))")
    return {name: (total.split(" (")[0], own.split(" (")[0]) for total, own, name in rows if "%" in total}
