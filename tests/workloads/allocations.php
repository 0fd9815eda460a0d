<?php
// Usage: php allocations.php                                  (PHP 7.3 to 8.5)
//
// Keeps memory in each of the ways that PHP allocates it, and prints as JSON by how much
// memory_get_usage() rose in each function.

class Point
{
    public $x;
}

function small_strings(&$kept)
{
    for ($i = 0; $i < 3100; $i += 3) {
        $kept[] = str_repeat('s', $i);
    }
}

function arrays_and_objects(&$kept)
{
    for ($i = 0; $i < 600; $i++) {
        $kept[] = [$i, ['a' => $i], new Point(), function () use ($i) {
        }];
    }
}

function large_strings(&$kept)
{
    for ($i = 0; $i < 100; $i++) {
        $kept[] = str_repeat('l', 3000 + 997 * $i);
    }
}

function huge_strings(&$kept)
{
    for ($i = 0; $i < 3; $i++) {
        $kept[] = str_repeat('h', 2100000 + 999999 * $i);
    }
}

function growing_string(&$kept)
{
    $piece = str_repeat('g', 7);
    for ($text = '', $i = 0; $i < 1500; $i++) {
        $text .= $i < 1000 ? $piece : $GLOBALS['long'];
    }
    $kept[] = $text;
}

function growing_array(&$kept)
{
    for ($list = [], $i = 0; $i < 200000; $i++) {
        $list[] = $i;
    }
    $kept[] = $list;
}

// Each is made with room to spare and then cut, which does not always move it to a smaller slot.
function shrunk_strings(&$kept)
{
    for ($i = 0; $i < 300; $i++) {
        fseek($GLOBALS['file'], $i % 3);
        $kept[] = fread($GLOBALS['file'], 20 + $i % 7);
    }
}

// It leaves free slots of every size, which must not count as its own when they are used again.
function churn(&$kept)
{
    small_strings($dropped);
    large_strings($dropped);
}

// PHP's table of objects is not to grow later, when all of it would count as new.
$objects = array_map(function () {
    return new Point();
}, range(1, 1300));
unset($objects);

$long = str_repeat('g', 10000);
$file = fopen('php://memory', 'w+');
fwrite($file, '123456789');
$kept = [];
$risen = [];
$names = ['churn', 'small_strings', 'arrays_and_objects', 'large_strings', 'huge_strings', 'growing_string',
    'growing_array', 'shrunk_strings'];
foreach ($names as $name) {
    $before = memory_get_usage();
    $name($kept[$name]);
    $risen[$name] = memory_get_usage() - $before;
}
echo json_encode($risen);
