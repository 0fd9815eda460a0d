<?php
// Usage: php alternate.php SECONDS [MILLISECONDS]
//
// Spins and sleeps in turn, for 50 ms each unless told otherwise.

function spinning(int $ns): void
{
    for ($end = hrtime(true) + $ns; hrtime(true) < $end;);
}

function sleeping(int $ns): void
{
    usleep(intdiv($ns, 1000));
}

$turn = (int) (($argv[2] ?? 50) * 1e6);
for ($end = hrtime(true) + $argv[1] * 1e9; hrtime(true) < $end;) {
    spinning($turn);
    sleeping($turn);
}
