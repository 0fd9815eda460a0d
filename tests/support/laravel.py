"""A shop on Debian's Laravel 8: its HTTP kernel, router, Eloquent, Blade, HTTP client and database queue.

sites.py says how to use it, and its code is in tests/workloads/shop/laravel. For the queue:

    site.enqueue(10)                 # 10 each of the jobs in JOBS
    self.start(site.worker())        # artisan queue:work, which ends when the queue is empty
"""

import servers
import shop
import sites

JOBS = ["App\\Jobs\\SendReceipt", "App\\Jobs\\ResizeImage"]  # a remote call of 40 ms; some 30 ms of CPU time


def compile_views(root):
    """Workers that compile a view at once can run it half written."""
    (root / "bootstrap/cache").mkdir()
    (root / "storage/framework/views").mkdir(parents=True)
    servers.checked([*sites.php(), root / "artisan", "view:cache"])


class Site(shop.Site):
    OWN_FOLDERS = ["app", "resources"]

    def __init__(self, test, **options):
        super().__init__(test, shop.prepared("laravel", compile_views), **options)

    def enqueue(self, count):
        servers.checked(self.command("artisan", "shop:enqueue", count))

    def worker(self):
        return self.command("artisan", "queue:work", "--stop-when-empty", "--sleep=0", "--quiet")
