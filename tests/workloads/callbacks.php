<?php

// C that calls back into PHP, in the way that the argument names. It sleeps there, or keeps busy.

function park()
{
    echo "ready\n";
    sleep(600);
}

function parking_generator()
{
    yield park();
}

function delegating_generator()
{
    yield from parking_generator();
}

function compare($a, $b)
{
    return strcmp(md5($a), md5($b));
}

function drop_local()
{
    $local = new Parker();
}

class Parker
{
    public function __destruct()
    {
        park();
    }
}

function in_usort()
{
    $items = [2, 1];
    usort($items, 'park');
}

function in_built_in_callback()
{
    echo "ready\n";
    array_map('sleep', [600]);
}

function in_destructor()
{
    array_map('drop_local', [1]);
}

function in_generator()
{
    foreach (delegating_generator() as $value) {
        echo $value;
    }
}

function in_include()
{
    eval('array_map("park", [1]);');
}

function in_fiber()
{
    $fiber = new Fiber(function () {
        Fiber::suspend();
        (new Fiber('in_usort'))->start();
    });
    $fiber->start();
    array_map([$fiber, 'resume'], [1]);
}

function in_read()
{
    echo "ready\n";
    [$reader, $writer] = stream_socket_pair(STREAM_PF_UNIX, STREAM_SOCK_STREAM, 0);
    stream_set_timeout($reader, 600);
    fgets($reader);
}

function keep_sorting()
{
    set_time_limit(600);
    $words = array_map('strval', range(1, 200));
    echo "ready\n";
    for (;;) {
        $items = $words;
        usort($items, 'compare');
    }
}

$argv[1]();
