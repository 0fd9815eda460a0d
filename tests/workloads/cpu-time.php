<?php
// Usage: php cpu-time.php SECONDS [NAP_US]                    (PHP 7.3 to 8.5)
//
// Spins, with a nap after about each millisecond if one is given. Prints {"seconds", "cpu_seconds"}
// as JSON on exit, the second from getrusage().

function cpu_seconds(): float
{
    $usage = getrusage();
    return $usage['ru_utime.tv_sec'] + $usage['ru_stime.tv_sec']
        + ($usage['ru_utime.tv_usec'] + $usage['ru_stime.tv_usec']) / 1e6;
}

function spin(int $until): void
{
    while (hrtime(true) < $until);
}

mt_srand(1);
$before = cpu_seconds();
$start = hrtime(true);
while (hrtime(true) < $start + $argv[1] * 1e9) {
    spin(hrtime(true) + mt_rand(500000, 1500000));
    empty($argv[2]) || usleep((int) $argv[2]);
}
echo json_encode(['seconds' => (hrtime(true) - $start) / 1e9, 'cpu_seconds' => cpu_seconds() - $before]) . "\n";
