"""The built-in rows for routes and jobs, on real WordPress, Laravel and Symfony."""

import json
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import harness
import laravel
import recorded
import sampling
import sites
import symfony
import wordpress


class Frameworks(sampling.TestCase):
    def routes(self, site, load, sampler=None):
        """How many requests have each route. One that was never sampled in its framework is left out."""
        recording = recorded.Recording(self, site.pool.workers(), "-H", 2000, sampler=sampler)
        load()
        text = recording.stop()
        for secret in sites.SECRETS.values():
            self.assertNotIn(secret, text)
        routes = recorded.grouped((sample.comments["request"], sample.comments["route"])
                                  for sample in sampling.parse(text) if "route_source" in sample.comments)
        return Counter(route for of_request in routes.values() for route in of_request)

    def check_shop(self, site, worker, jobs):
        uris = [*site.healthy(8), *site.faulty("slow-remote", 2)]
        for sampler in sampling.BPF + ["preempt"]:
            routes = self.routes(site, lambda: site.load(uris), sampler)
            self.assertLessEqual(routes, Counter(map(site.route, uris)))
            self.assertEqual(routes["GET /faults/slow-remote/{id}"], 2)
        self.check_php_ps(site)

        site.enqueue(2)
        text = self.succeed([harness.tool("php-stackwalk"), "-H", 1000, "--", *worker]).stdout
        runs = {(sample.comments["request"], sample.comments["route"])
                for sample in sampling.parse(text) if "route_source" in sample.comments}
        self.assertEqual(Counter(route for _, route in runs), {f"job {name}": 2 for name in jobs})

    def check_php_ps(self, site):
        """Only the framework knows that a word is a parameter."""
        def listed():
            rows = self.succeed([harness.tool("php-ps"), "--json", "-p", *site.pool.workers()]).stdout.splitlines()
            return "GET /categories/{slug}" in [json.loads(row)["route"] for row in rows]

        with ThreadPoolExecutor(1) as client:
            site.database.process.send_signal(signal.SIGSTOP)
            try:
                client.submit(site.get, "/categories/toys")
                harness.wait_for(listed, "php-ps to show the route")
            finally:
                site.database.process.send_signal(signal.SIGCONT)

    def test_laravel(self):
        site = laravel.Site(self, workers=1)
        self.check_shop(site, site.worker(), laravel.JOBS)

    def test_symfony(self):
        site = symfony.Site(self, workers=1)
        self.check_shop(site, site.worker(4), symfony.JOBS)

    def test_wordpress(self):
        site = wordpress.Site(self, workers=1)
        secret = sites.SECRETS["query"]
        expected = {
            "/": "GET /", f"/products/101?ref={secret}": "GET /products/{p}",
            "/category/toys": "GET /category/{category_name}", f"/?s={secret}": "GET /?s={s}",
            "/sample-page/": "GET /sample-page/", "/wp-json/wp/v2/posts/101": "GET /wp-json/wp/v2/posts/{id}"}

        def load():
            for uri in expected:
                site.get(uri)
            site.get(f"/wp-admin/admin-ajax.php?action={secret}", SCRIPT_NAME="/wp-admin/admin-ajax.php",
                     SCRIPT_FILENAME=str(site.root / "wp-admin/admin-ajax.php"))

        self.assertEqual(self.routes(site, load), Counter(expected.values()))
