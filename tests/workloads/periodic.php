<?php
// Usage: php periodic.php SECONDS PERIOD_MS WORK_MS [spin]    (PHP 7.3 to 8.5)
//
// A loop on an absolute schedule, which a sampler with evenly spaced ticks keeps step with. It works
// at the start of each period, and sleeps or spins for the rest. Prints its measured split as
// split.php does.

function phase_work(int $until): void
{
    while (hrtime(true) < $until);
}

function phase_rest(int $until, bool $spins): void
{
    while (($left = $until - hrtime(true)) > 0) {
        $spins || time_nanosleep(intdiv($left, 1000000000), $left % 1000000000);
    }
}

$work = 0;
$period = (int) ($argv[2] * 1e6);
$start = hrtime(true);
for ($due = $start; $due < $start + $argv[1] * 1e9; $due += $period) {
    $began = hrtime(true);
    phase_work($due + (int) ($argv[3] * 1e6));
    $work += hrtime(true) - $began;
    phase_rest($due + $period, isset($argv[4]));
}
$share = $work / (hrtime(true) - $start);
echo json_encode(['split' => ['phase_work' => $share, 'phase_rest' => 1 - $share]]) . "\n";
