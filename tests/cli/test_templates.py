"""Twig's templates, Blade's views and WordPress's hooks, by name in php-stackwalk's frames.

Each template calls functions of its own, so a sample's callee says which line it must show.
"""

import json
import os
import re
import shutil
import subprocess
import time
from collections import Counter, defaultdict

import exact
import fpm
import harness
import laravel
import pools
import sampling
import servers
import shop
import sites
import symfony
import wordpress
from sampling import Frame

ENGINES = ["preempt", *sampling.BPF]
ALL_ENGINES = [*ENGINES, "pause"]
CALLED_FROM_A_LINE = r" %s .*\n\d+ (?!__Twig).*:\d+\n"
TWIG = {
    "layout.twig": "<html>\n{# two\n   lines #}\n{{ in_layout() }}\n{% block body %}{% endblock %}\n",
    "shop/page.twig": """{% extends 'layout.twig' %}
        {% block body %}
            {% import 'macros.twig' as macros %}
            {{ in_block() }}
            {% for item in [1] %}
                <p>
                {{ in_loop() }}
            {% endfor %}
            {{ macros.price() }}
            {{ [1]|filter(item => in_arrow())|length }}
            {% include 'row.twig' %}
            {% embed 'row.twig' %}
                {% block cell %}{{ in_embed() }}{% endblock %}
            {% endembed %}
            {% include string %}
        {% endblock %}""",
    "macros.twig": "\n{% macro price() %}\n\n{{ in_macro() }}\n{% endmacro %}",
    "row.twig": "<tr>\n{{ in_include() }}{% block cell %}{% endblock %}",
}
BLADE = {
    "page.blade.php": """@extends('layout')
        {{-- {{ in_1()[0] }} is in a comment
             of two lines --}}
        @section('content')
            {{ in_1()[0] }}
            {!! in_2()[0] !!}
            @if (in_3())
                @foreach (in_4() as $item)
                    @include('shop.row', ['cells' => in_5()])
                @endforeach
            @endif
            @php
                $total = 0;
                in_6();
            @endphp
            {{ count(
                in_7()
            ) }}
            <?php array_map(function () {
                in_8();
            }, [1]); ?>
            @if (false) {{ in_9()[0] }} @endif
            {{ in_9()[0] }}
            <x-badge :cells="in_12()" />
        @endsection""",
    "layout.blade.php": "<html>\n{{ 1 }}\n{{ in_10()[0] }}\n@yield('content')\n",
    "shop/row.blade.php": "{{--\n--}}\n{{ in_11()[0] }}\n",
    "components/badge.blade.php": "@props(['cells'])\n",
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
        # Both engines compile a template again if it is no older than its compiled file.
        os.utime(folder / name, (1, 1))


def place_of(folder, files, callee):
    """The file and the last line that call it."""
    return [(str(folder / name), number) for name, text in files.items()
            for number, line in enumerate(text.split("\n"), 1) if f"{callee}(" in line][-1]


def callers(samples):
    """By function in_*, the frames that were seen to call it."""
    found = defaultdict(set)
    for sample in samples:
        for callee, caller in zip(sample.frames, sample.frames[1:]):
            if re.fullmatch(r"in_\w+", callee.function) and callee.function != "in_array":
                found[callee.function].add(caller)
    return found


class TestCase(pools.TestCase):
    def record_until(self, callees, *options, work=lambda: time.sleep(0.02), pattern=" %s "):
        recording = pools.Recording(self, "-H", "999", *options)
        self.work_until(recording, callees, work, pattern)
        return recording.stop()

    def work_until(self, recording, callees, work, pattern=" %s "):
        def has_all():
            work()
            text = recording.path.read_text()
            return all(re.search(pattern % re.escape(callee), text) for callee in callees)

        harness.wait_for(has_all, f"samples of {callees}")

    def check_exact_place(self, command, expected):
        php = self.start(command, stdout=subprocess.DEVNULL)
        recording = pools.Recording(self, "--exact", "-p", php.pid)
        harness.wait_for(lambda: f"# file = {expected.file}\n" in recording.path.read_text(), "a call's record")
        recording.stop()
        self.assertEqual({Frame(record["function"], record["file"], int(record["line"]))
                          for record in sampling.records(recording.path.read_bytes(), "calls")
                          if record.get("call", "").startswith("sleep")}, {expected})

    def unsampled_places(self, *arguments):
        """Of the sleeps of a command, at a rate at which it will hardly be sampled in one."""
        exact.need_probes()
        return self.sleep_places(self.succeed([harness.tool("php-stackwalk"), "--exact", "-H", 1, *arguments]).stdout)

    def sleep_places(self, trace):
        return {Frame(record["function"], record["file"], int(record.get("line", -1)))
                for record in sampling.records(trace, "calls") if record["call"].startswith("sleep")}

    def check_php_ps(self, php, expected):
        seen = set()

        def has_several():
            frames = json.loads(self.succeed([harness.tool("php-ps"), "--json", "-p", php.pid]).stdout)["frames"]
            for callee, caller in zip(frames or [], (frames or [])[1:]):
                if callee["function"] in expected:
                    seen.add(callee["function"])
                    self.assertEqual({Frame(caller["function"], caller["file"], caller["line"] or -1)},
                                     expected[callee["function"]])
            return len(seen) >= 3

        harness.wait_for(has_several, "php-ps to show three templates' calls")


@harness.per_version
class Twig(TestCase):
    NAMES = {"in_layout": "layout.twig", "in_block": "shop/page.twig::block_body",
             "in_loop": "shop/page.twig::block_body", "in_macro": "macros.twig::macro_price",
             "in_arrow": "shop/page.twig::{closure:10}", "in_include": "row.twig",
             "in_embed": "shop/page.twig::block_cell"}

    def setUp(self):
        super().setUp()
        self.folder = self.dir / "templates"
        write(self.folder, TWIG)
        self.expected = {callee: {Frame(name, *place_of(self.folder, TWIG, callee))}
                         for callee, name in self.NAMES.items()}
        self.expected["in_string"] = {Frame("<string>", "<string>", 2)}

    def arguments(self, is_cached, name="shop/page.twig", seconds=0):
        twig = harness.php_file("8.2", "root/usr/share/php/Twig/autoload.php")
        return [twig, str(self.folder), str(self.dir / "cache") if is_cached else "none", name, str(seconds)]

    def start_script(self, version="8.2", opcache=False, is_cached=True):
        # PHP 8.4 finds much in this Twig deprecated.
        return self.start(harness.php(version, opcache=opcache, extensions=["mbstring"])
                          + ["-derror_reporting=E_ALL&~E_DEPRECATED", harness.workload("templates.php"),
                             *self.arguments(is_cached, seconds=600)])

    def get(self, pool, *arguments):
        body = pool.get(harness.workload("templates.php"), ARGUMENTS="\n".join(self.arguments(*arguments)))
        self.assertEqual(body, "done")

    def assert_never_wrong(self, found, expected):
        """A request may end before its template is checked, which leaves a sample without a line or a name."""
        for callee, frames in expected.items():
            self.assertEqual({frame for frame in found[callee] if frame.line > 0 and "__Twig" not in frame.function},
                             frames)

    @harness.for_each_php
    def test_a_script_shows_templates_and_their_lines(self, version):
        turn = harness.PHP_VERSIONS.index(version)
        php = self.start_script(version, opcache=turn % 2 == 0, is_cached=turn % 3 != 1)
        engine = ALL_ENGINES[turn // 2 % len(ALL_ENGINES)]
        samples = self.record_until(self.expected, "-p", php.pid, f"--engine={engine}")
        self.assertEqual(callers(samples), self.expected)

    def test_php_ps_shows_them(self):
        self.check_php_ps(self.start_script(), self.expected)

    def test_short_requests_show_them_however_they_were_compiled(self):
        for engine, opcache, is_cached in [(ENGINES[-1], True, True), (ENGINES[-1], False, True),
                                           ("preempt", True, False)]:
            with self.subTest(engine=engine, opcache=opcache, is_cached=is_cached), servers.outside_a_test() as owner:
                pool = fpm.Pool(owner, opcache=opcache, extensions=["mbstring"])
                samples = self.record_until(self.expected, "-P", f"-f {pool.name}", f"--engine={engine}",
                                            work=lambda: self.get(pool, is_cached), pattern=CALLED_FROM_A_LINE)
                self.assert_never_wrong(callers(samples), self.expected)

    def test_an_edited_template_never_shows_its_old_lines(self):
        for engine, opcache in (ENGINES[-1], True), ("preempt", False):
            with self.subTest(engine=engine, opcache=opcache), servers.outside_a_test() as owner:
                pool = fpm.Pool(owner, opcache=opcache, extensions=["mbstring"],
                                settings="php_admin_value[opcache.revalidate_freq]=0")
                recording = pools.Recording(self, "-H", "999", "-P", f"-f {pool.name}", f"--engine={engine}")
                name = f"{engine}{opcache}.twig"
                # The two compile to the same instructions, on the same lines.
                for callee, text in ("in_old", "{# #}{{ in_old() }}"), ("in_new", "{#\n\n#}{{ in_new() }}"):
                    (self.folder / name).write_text(text + "{{ %s() }}" % callee * 5)
                    for compiled in (self.dir / "cache").rglob("*.php"):
                        os.utime(compiled, (1, 1))
                    self.work_until(recording, [callee], lambda: self.get(pool, True, name), CALLED_FROM_A_LINE)
                self.assert_never_wrong(callers(recording.stop()), {
                    "in_old": {Frame(name, str(self.folder / name), 1)},
                    "in_new": {Frame(name, str(self.folder / name), 3)}})

    def test_exact_counts_a_call_at_the_template_s_line(self):
        exact.need_probes()
        (self.folder / "naps.twig").write_text("{#\n\n#}{% block body %}\n{{ usleep(50000) }}{% endblock %}")
        self.check_exact_place([*harness.php(extensions=["mbstring"]), harness.workload("templates.php"),
                                *self.arguments(True, "naps.twig", 600)],
                               Frame("naps.twig::block_body", str(self.folder / "naps.twig"), 4))

    def test_exact_gives_no_old_line_to_a_template_that_was_edited_unseen(self):
        exact.need_probes()
        pool = fpm.Pool(self, extensions=["mbstring"])
        template = self.folder / "naps.twig"
        template.write_text("{# #}{{ usleep(300000) }}")
        recording = exact.Recording(self, "-H", 20, "-p", pool.workers()[0])
        self.get(pool, True, "naps.twig")
        harness.wait_for(lambda: b"# record = request" in os.pread(recording.trace.fileno(), 1 << 20, 0), "its end")
        template.write_text("{#\n\n#}{{ usleep(1) }}")
        for compiled in (self.dir / "cache").rglob("*.php"):
            compiled.unlink()
        self.get(pool, True, "naps.twig")
        exact.wait_until_idle(pool.workers())
        lines = [record.get("line") for record in sampling.records(recording.stop(), "calls")
                 if record["call"] == "sleep usleep"]
        self.assertIn(lines, (["1", None], ["1", "3"]))

    def test_exact_names_a_template_that_no_sample_fell_in(self):
        write(self.folder, {"a$b.twig": "\n{{ usleep(1) }}\n{% include 'x/vendor/a/b/row.twig' %}",
                            "x/vendor/a/b/row.twig": "{{ usleep(1) }}"})
        self.assertEqual(self.unsampled_places("--", *harness.php(extensions=["mbstring"]),
                                               harness.workload("templates.php"), *self.arguments(True, "a$b.twig")),
                         {Frame("a$b.twig", str(self.folder / "a$b.twig"), line) for line in (2, 3)})

    def test_exact_gives_an_unsampled_template_no_line_of_another_version(self):
        exact.need_probes()
        pool = fpm.Pool(self, opcache=True, extensions=["mbstring"],
                        settings="php_admin_value[opcache.validate_timestamps]=0\n"
                                 "php_admin_value[opcache.file_update_protection]=0")
        write(self.folder, {"naps.twig": "{{ usleep(1) }}"})
        self.get(pool, True, "naps.twig")
        write(self.folder, {"naps.twig": "\n\n{{ usleep(1) }}"})
        shutil.rmtree(self.dir / "cache")
        self.succeed([*harness.php(extensions=["mbstring"]), harness.workload("templates.php"),
                      *self.arguments(True, "naps.twig")])
        recording = exact.Recording(self, "-H", 1, "-p", *pool.workers())
        self.get(pool, True, "naps.twig")
        exact.wait_until_idle(pool.workers())
        (place,) = self.sleep_places(recording.stop())
        self.assertIn(place, {Frame("naps.twig", str(self.folder / "naps.twig"), line) for line in (1, -1)})

    def test_bare_and_phpspy_keep_the_compiled_code(self):
        php = self.start_script()
        for option in "--bare", "--phpspy":
            recording = pools.Recording(self, option, "-p", php.pid)
            self.work_until(recording, ["in_layout"], lambda: time.sleep(0.02))
            self.assertIn(" __TwigTemplate_", recording.path.read_text())
            self.assertNotIn(".twig", recording.path.read_text())


class Blade(TestCase):
    CALLEES = [f"in_{number}" for number in range(1, 13)]

    def start_views(self, views=BLADE, opcache=False):
        self.folder = self.dir / "views"
        write(self.folder, views)
        command = [*harness.php(opcache=opcache, extensions=sites.EXTENSIONS), "-dopcache.validate_timestamps=0",
                   "-dopcache.file_update_protection=0", harness.workload("views.php")]
        php = self.start(command + [shop.prepared("laravel", laravel.compile_views), self.dir, 600],
                         stdout=subprocess.PIPE)
        self.assertEqual(php.stdout.readline(), b"ready\n")
        return php

    def test_views_have_their_names_and_only_their_own_lines(self):
        self.check_views(self.start_views(), ALL_ENGINES)

    def test_under_opcache_too(self):
        self.check_views(self.start_views(opcache=True), ENGINES[-1:])

    def test_an_earlier_version_that_opcache_runs_has_no_lines(self):
        php = self.start_views({"page.blade.php": "{{ in_1()[0] }}\n{{ in_2()[0] }}\n"}, opcache=True)
        for file in *self.dir.glob("*.php"), self.folder / "page.blade.php":
            edited = self.dir / "edited"
            edited.write_text(re.sub(r"in_(\d)\(", lambda call: f"in_{3 - int(call[1])}(", file.read_text()))
            os.utime(edited, ns=(file.stat().st_mtime_ns,) * 2)
            edited.rename(file)
        found = callers(self.record_until(["in_1", "in_2"], "-p", php.pid))
        self.assertEqual(found["in_1"] | found["in_2"], {Frame(file.name, str(file), -1)})

    def check_views(self, php, engines):
        expected = {}
        for callee in self.CALLEES:
            file, line = place_of(self.folder, BLADE, callee)
            name = os.path.relpath(file, self.folder) + ("::{closure:19}" if callee == "in_8" else "")
            # A component's tag is compiled to many lines, none of which has its text.
            expected[callee] = {Frame(name, file, -1 if callee == "in_12" else line)}
        for engine in engines:
            with self.subTest(engine=engine):
                self.assertEqual(callers(self.record_until(expected, "-p", php.pid, f"--engine={engine}")), expected)
        self.check_php_ps(php, expected)

    def test_exact_counts_a_call_at_the_view_s_line(self):
        exact.need_probes()
        write(self.dir / "views", {"page.blade.php": "{{--\n\n--}}\n{{ usleep(50000) }}"})
        self.check_exact_place([*sites.php(), harness.workload("views.php"),
                                shop.prepared("laravel", laravel.compile_views), self.dir, 600],
                               Frame("page.blade.php", str(self.dir / "views/page.blade.php"), 4))

    def test_exact_names_a_view_that_no_sample_fell_in(self):
        write(self.dir / "views", {"page.blade.php": "{{--\n\n--}}\n{{ usleep(1) }}"})
        self.assertEqual(self.unsampled_places("--", *sites.php(), harness.workload("views.php"),
                                               shop.prepared("laravel", laravel.compile_views), self.dir, 0),
                         {Frame("page.blade.php", str(self.dir / "views/page.blade.php"), 4)})

    def test_a_view_that_is_a_pipe_or_a_link_is_named_but_not_read(self):
        php = self.start_views()
        layout, row = self.folder / "layout.blade.php", self.folder / "shop/row.blade.php"
        os.mkfifo(self.dir / "pipe")
        os.utime(self.dir / "pipe", (1, 1))
        os.rename(self.dir / "pipe", layout)
        os.link(row, self.dir / "elsewhere")
        os.symlink(self.dir / "elsewhere", self.dir / "link")
        os.rename(self.dir / "link", row)
        found = callers(self.record_until(["in_10", "in_11"], "-p", php.pid))
        self.assertEqual(found["in_10"], {Frame("layout.blade.php", str(layout), -1)})
        self.assertEqual(found["in_11"], {Frame("shop/row.blade.php", str(row), -1)})


class WordPress(TestCase):
    needs_full_speed = True

    def test_hooks_have_their_names_without_ids(self):
        site = wordpress.Site(self, workers=1)
        for engine in ENGINES:
            samples = self.record_until(["shop_recount"], "-P", f"-f {site.pool.name}", f"--engine={engine}",
                                        work=lambda: site.load(site.faulty("slow-hook", 2), clients=1))
            hooks = {tuple(name for name in sampling.names(sample) if name.startswith("do_action"))
                     for sample in samples if sample.frames[0].function == "shop_recount"}
            self.assertEqual(hooks, {("do_action(shop_recount_{id})", "do_action(shop_fault_slow-hook)",
                                      "do_action(template_redirect)")}, engine)


class Shops(TestCase):
    needs_full_speed = True

    def check_slow_template(self, site, name):
        site.warm_up(["slow-template"])
        file, line = site.line("slow-template")
        samples = self.record_until([name], "-P", f"-f {site.pool.name}",
                                    work=lambda: site.page(site.faulty("slow-template", 1)[0]))
        frames = Counter(frame for sample in samples for frame in sample.frames[:3] if frame.file == file)
        self.assertEqual(frames.most_common(1)[0][0], Frame(name, file, line))

    def test_symfony_s_slow_template_has_its_line(self):
        self.check_slow_template(symfony.Site(self, workers=1), "products/table.html.twig::block_content")

    def test_laravel_s_slow_view_has_its_line(self):
        self.check_slow_template(laravel.Site(self, workers=1), "products/table.blade.php")
