<?php
// Usage: php regression.php SECONDS PERCENT                   (PHP 7.3 to 8.5)
//
// Spends PERCENT of its time in suspect() and the rest in steady(), in rounds
// of a random length so that no sampling rate locks onto them.

function spin(int $nanoseconds): void
{
    $until = hrtime(true) + $nanoseconds;
    do {
        for ($i = 0; $i < 200; $i++) {
        }
    } while (hrtime(true) < $until);
}

function suspect(int $nanoseconds): void
{
    spin($nanoseconds);
}

function steady(int $nanoseconds): void
{
    spin($nanoseconds);
}

$percent = (int) $argv[2];
$end = hrtime(true) + (int) ((float) $argv[1] * 1e9);
while (hrtime(true) < $end) {
    $hundredth = mt_rand(2000, 6000);
    suspect($percent * $hundredth);
    steady((100 - $percent) * $hundredth);
}
