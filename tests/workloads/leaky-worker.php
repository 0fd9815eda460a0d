<?php

// A worker that leaks 1 KB a job, under a cache of as many MB as its argument says, which it keeps
// replacing. For each number on its input, it does that many jobs and then prints how much it leaked.

class Audit
{
    public static $trail;
}

function refresh(array &$cache, int $key)
{
    $cache[$key] = str_repeat(chr(65 + $key % 26), 1000); // churn
}

function handle(array &$cache, int $job)
{
    for ($i = 0; $i < 100; $i++) {
        refresh($cache, mt_rand(0, count($cache) - 1));
    }
    $scratch = str_repeat('s', 1000); // freed
    $before = memory_get_usage();
    Audit::$trail[$job] = str_pad("job $job", 1000, $scratch); // leak
    return memory_get_usage() - $before;
}

mt_srand(16);
Audit::$trail = [];
$cache = [];
for ($key = 0; $key < $argv[1] * 820; $key++) {
    refresh($cache, $key);
}
echo "ready\n";
for ($job = 0; $jobs = (int) fgets(STDIN);) {
    for ($leaked = 0; $jobs--;) {
        $leaked += handle($cache, $job++);
    }
    echo "$leaked\n";
}
