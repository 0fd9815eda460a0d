"""A shop on Debian's Symfony 5.4: its kernel and container, routing, sessions, Twig, HttpClient, Doctrine DBAL, and
Messenger with the Doctrine transport.

sites.py says how to use it, and its code is in tests/workloads/shop/symfony. For the queue:

    site.enqueue(10)                 # 10 each of the messages in JOBS
    self.start(site.worker(20))      # bin/console messenger:consume, which ends after 20 messages
"""

import servers
import shop
import sites

JOBS = ["App\\Message\\SendReceipt", "App\\Message\\ResizeImage"]  # a remote call of 40 ms; some 30 ms of CPU time


def warm_cache(root):
    servers.checked([*sites.php(), root / "bin/console.php", "cache:warmup"])


class Site(shop.Site):
    OWN_FOLDERS = ["src", "templates"]

    def __init__(self, test, **options):
        super().__init__(test, shop.prepared("symfony", warm_cache), **options)

    def enqueue(self, count):
        servers.checked(self.command("bin/console.php", "shop:enqueue", count))

    def worker(self, limit):
        return self.command("bin/console.php", "messenger:consume", "async", f"--limit={limit}", "--quiet")
