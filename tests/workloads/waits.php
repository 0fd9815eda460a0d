<?php
// Usage: php waits.php SECONDS                                (PHP 7.3 to 8.5)
//
// Waits of three lengths, with a little work straight after each, as a script that asks a cache, a
// database and a service does. A sampler that is right about waiting in all can still favour the
// short wait, or miss phase_woken. Prints its measured split as split.php does.

function spin(int $micros): void
{
    for ($until = hrtime(true) + 1000 * $micros; hrtime(true) < $until;) {
        for ($i = 0; $i < 200; $i++);
    }
}

function phase_woken(): void { spin(mt_rand(100, 200)); }
function phase_work(): void { spin(mt_rand(200, 1000)); }
function phase_short_wait(): void { usleep(mt_rand(50, 150)); }
function phase_medium_wait(): void { usleep(mt_rand(300, 700)); }
function phase_long_wait(): void { usleep(mt_rand(1000, 3000)); }

mt_srand(1);
$spent = [];
$start = $now = hrtime(true);
while ($now < $start + (float) ($argv[1] ?? 5) * 1e9) {
    foreach (['phase_short_wait', 'phase_medium_wait', 'phase_short_wait', 'phase_long_wait'] as $wait) {
        foreach ([$wait, 'phase_woken', 'phase_work'] as $phase) {
            $phase();
            [$then, $now] = [$now, hrtime(true)];
            $spent[$phase] = ($spent[$phase] ?? 0) + $now - $then;
        }
    }
}
echo json_encode(['split' => array_map(function ($ns) use ($start, $now) { return $ns / ($now - $start); }, $spent)]) . "\n";
