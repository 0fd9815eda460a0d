<?php
// lines.php SECONDS: two loops of arithmetic, whose instructions store no position under opcache.
// Prints the share of the time that each loop's line took.
function work(int $n, array &$spent): float
{
    $x = 1.0;
    $start = hrtime(true);
    for ($i = 0; $i < $n; $i++) $x = $x * 1.0000001 + 1.0;
    $middle = hrtime(true);
    for ($i = 0; $i < 3 * $n; $i++) $x = $x * 0.9999999 + 1.0;
    $spent[__LINE__ - 1] += hrtime(true) - $middle;
    $spent[__LINE__ - 4] += $middle - $start;
    return $x;
}

$spent = [8 => 0, 10 => 0];
for ($end = hrtime(true) + $argv[1] * 1e9; hrtime(true) < $end;) {
    work(mt_rand(20000, 60000), $spent);
}
fwrite(STDERR, json_encode([8 => $spent[8] / array_sum($spent), 10 => $spent[10] / array_sum($spent)]) . "\n");
