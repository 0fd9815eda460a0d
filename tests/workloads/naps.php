<?php
// Usage: php naps.php SECONDS                                 (PHP 7.3 to 8.5)
//
// Alternates short bursts of work with short waits, as a script that queries a
// database does. A sampler that gets the CPU only when the target gives it up
// reports too much phase_wait. Prints its measured split as split.php does.

function phase_work(int $until): void
{
    while (hrtime(true) < $until) {
        for ($i = 0; $i < 500; $i++);
    }
}

function phase_wait(int $micros): void
{
    usleep($micros);
}

mt_srand(1);
$work = 0;
$start = $now = hrtime(true);
$end = $start + (int) ((float) ($argv[1] ?? 5) * 1e9);
while ($now < $end) {
    phase_work($now + mt_rand(200000, 1200000));
    $work += hrtime(true) - $now;
    phase_wait(mt_rand(100, 400));
    $now = hrtime(true);
}
$share = $work / ($now - $start);
echo json_encode(['split' => ['phase_work' => $share, 'phase_wait' => 1 - $share]]) . "\n";
