<?php

// Ways to use memory, for heap-dump --when. The case is the argument, or the query string.
// With a second argument, the script first waits for a line of input.

function load(int $count): array
{
    $rows = [];
    for ($i = 0; $i < $count; $i++) {
        $rows[] = ['id' => $i, 'name' => str_repeat('x', 100) . $i];
    }
    return $rows;
}

function read_whole(int $size): int
{
    $kept = load(2000);
    $contents = str_repeat('x', $size);
    return strlen($contents) + count(array_keys($kept));
}

function descend(int $depth): int
{
    return descend($depth + 1) + 1;
}

function fill(int $count, int $size): array
{
    $strings = new SplFixedArray($count);
    for ($i = 0; $i < $count; $i++) {
        $strings[$i] = str_repeat('x', $size);
    }
    return [$strings];
}

// The peak comes from slots that were used before, so PHP takes nothing from the system for it.
function reuse(): void
{
    fill(40000, 200);
    $other = fill(20000, 350);
    $again = fill(40000, 200);
}

if (isset($argv[2])) {
    echo "ready\n";
    fgets(STDIN);
}
$case = $argv[1] ?? $_SERVER['QUERY_STRING'];
if ($case === 'endless') {
    load(PHP_INT_MAX);
} elseif ($case === 'huge') {
    read_whole(1 << 30);
} elseif ($case === 'fiber') {
    (new Fiber('load'))->start(PHP_INT_MAX);
} elseif ($case === 'recursion') {
    descend(0);
} elseif ($case === 'hill') {
    load(25000);
} elseif ($case === 'spike') {
    read_whole(20 << 20);
} elseif ($case === 'reuse') {
    reuse();
} elseif ($case === 'slow') {
    $rows = load(25000);
    sleep(60);
} elseif ($case === 'fork' && pcntl_fork() === 0) {
    load(PHP_INT_MAX);
} elseif ($case === 'fork') {
    pcntl_wait($status);
}
$survivor = load(3000);
echo memory_get_peak_usage(), "\n";
exit((int) getenv('STATUS'));
