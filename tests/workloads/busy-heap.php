<?php
// Usage: php -d memory_limit=-1 busy-heap.php COUNT
//
// Builds the heap of "heap.php objects COUNT", prints "ready", and reads the clock in a tight loop.
// For each line on standard input it prints the longest gap since the last one, in seconds.

class Order { public $id; public $note; public $lines; }

gc_disable();
$orders = [];
for ($i = 0; $i < (int) $argv[1]; $i++) {
    $order = new Order();
    $order->id = $i;
    $order->note = "order number $i";
    $order->lines = [$i, $i + 1];
    $orders[] = $order;
}

stream_set_blocking(STDIN, false);
echo "ready\n";
$worst = 0;
$last = hrtime(true);
while (!feof(STDIN)) {
    $asked = fgets(STDIN) !== false;
    $now = hrtime(true);
    $worst = max($worst, $now - $last);
    $last = $now;
    if ($asked) {
        printf("%.6f\n", $worst / 1e9);
        $worst = 0;
    }
}
