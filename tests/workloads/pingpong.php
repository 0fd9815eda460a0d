<?php
// Usage: php pingpong.php SECONDS WINDOW_SECONDS              (PHP 7.3 to 8.5)
//
// Sends a byte to cat and waits for it to come back, and does nothing else. With
// both on one CPU, each trip is two context switches: one from PHP, one to it.
// Prints {"start", "seconds", "trips"} for each window, as stall.php does.

$cat = proc_open('exec cat 2>/dev/null', [['pipe', 'r'], ['pipe', 'w']], $pipes);
for ($until = hrtime(true) + (int) ($argv[1] * 1e9); ($start = hrtime(true)) < $until;) {
    for ($trips = 0, $end = $start + (int) ($argv[2] * 1e9); ($now = hrtime(true)) < $end; $trips++) {
        fwrite($pipes[0], '.');
        fread($pipes[1], 1);
    }
    echo json_encode(['start' => $start / 1e9, 'seconds' => ($now - $start) / 1e9, 'trips' => $trips]) . "\n";
}
