<?php

// Keeps replacing strings, each of which starts with the number of the line that made it. The lines
// make the same sizes, small, large and huge, so that each takes over the others' addresses.

function make(int $size)
{
    switch (mt_rand(0, 3)) {
        case 0:
            return str_pad('line ' . __LINE__ . ' ', $size);
        case 1:
            return substr(str_repeat('line ' . __LINE__ . ' ', $size >> 2), 0, $size);
        case 2:
            return sprintf("%-{$size}s", 'line ' . __LINE__ . ' ');
        default:
            $text = str_pad('', 8);
            $text = ltrim($text . 'line ' . __LINE__ . ' ' . str_repeat('.', $size));
            return $text;
    }
}

mt_srand(16);
for ($i = 0; $i < 300; $i++) {
    $old[] = str_pad("old $i", 100);
}
echo "ready\n";
for ($turn = 0; $turn < ($argv[1] ?? PHP_INT_MAX); $turn++) {
    $sizes = $turn % 500 ? [20, 100, 100, 1000, 9000] : [3 << 20];
    $kept[$turn % 500 ? mt_rand(1, 400) : 0] = make($sizes[array_rand($sizes)]);
}
