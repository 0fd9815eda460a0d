<?php

// Calls in known numbers: aggregate 5, convert 200, read 400, and 500 inside assert().

function read(int $n): int
{
    return $n * 3 + $GLOBALS['argc'];
}

function convert(int $n): int
{
    return read($n) + read($n + 1);
}

function aggregate(): int
{
    $sum = 0;
    for ($n = 0; $n < 40; $n++) {
        $sum += convert($n);
    }
    return $sum;
}

function is_sound(int $n): bool
{
    return $n < 500;
}

function keep(): void
{
    $GLOBALS['kept'] = range(1, 10000);
}

for ($i = 0; $i < 5; $i++) {
    aggregate();
}
for ($i = 0; $i < 500; $i++) {
    assert(is_sound($i));
}
$kept = null;
$before = memory_get_usage();
keep();
$after = memory_get_usage();
echo 'kept ', $after - $before, "\n";
