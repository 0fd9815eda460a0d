<?php
// Dies at memory_limit in the way that $argv[1] or $_SERVER['WAY'] names. Just before, on the same
// line, it prints PHP's own backtrace as [function, line] pairs, innermost first.

require __DIR__ . '/../../contrib/sidecar/HeapSidecar.php';
Pipespy\HeapSidecar::configure((string) getenv('SOCKET'), (float) (getenv('PATIENCE') ?: 100));
Pipespy\HeapSidecar::register();
set_error_handler(function ($type, $message) {
    throw new ErrorException($message);
});
register_shutdown_function(function () {
    echo "\nlater: ", substr(error_get_last()['message'], 0, 19), ' | ', Pipespy\HeapSidecar::lastError(), "\n";
});
ini_set('display_errors', '0');
ini_set('log_errors', '0');
ini_set('memory_limit', $_SERVER['LIMIT'] ?? '6M');

function tell()
{
    $trace = debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS);
    $pairs = [];
    foreach ($trace as $i => $call) {
        $owner = $trace[$i + 1] ?? ['function' => '<main>'];
        $pairs[] = [(isset($owner['class']) ? "$owner[class]::" : '') . $owner['function'], $call['line'] ?? -1];
    }
    echo json_encode($pairs);
    return true;
}

function fill()
{
    $rows = [];
    for (tell(); true; $rows[] = str_repeat('x', 4000) . count($rows));
}

function fill_global()
{
    for (tell(); true; $GLOBALS['cache'][] = str_repeat('x', 4000));
}

function huge($size)
{
    return tell() ? str_repeat('x', $size) : '';
}

function rows()
{
    yield 1;
    $kept = [];
    for (tell(); true; $kept[] = str_repeat('x', 4000));
}

function relay()
{
    yield from rows();
}

function drain($generator)
{
    foreach ($generator as $value) {
        yield $value;
    }
}

function consume($generator)
{
    foreach ($generator as $value) {
        $last = $value;
    }
}

function pair($a, $b)
{
    return [$a, $b];
}

// With a frame of this size, what is left of the last page has room for a shutdown function.
function descend($n, $a = 0, $b = 0, $c = 0, $d = 0, $e = 0, $f = 0, $g = 0, $h = 0, $i = 0, $j = 0, $k = 0,
    $l = 0, $m = 0)
{
    return descend($n + 1) + 1;
}

function deepen($n)
{
    return $n ? deepen($n - 1) + 1 : fill();
}

class Magic
{
    public function __call($name, $arguments)
    {
        return pair(1, $this->missing);
    }

    public function __get($name)
    {
        fill();
    }

    public function __destruct()
    {
        if (isset($GLOBALS['armed'])) {
            fill();
        }
    }
}

function leave()
{
    $GLOBALS['armed'] = true;
    $magic = new Magic();
}

function scatter()
{
    for ($i = 0; $i < 2500; $i++) {
        $rows[] = str_repeat('x', 4000);
    }
    return array_column(array_chunk($rows, 100), 0);
}

function run($way)
{
    $idle = rows();
    $idle->current();
    if ($way === 'local') {
        fill();
    } elseif ($way === 'global') {
        fill_global();
    } elseif ($way === 'built-in') {
        huge(1 << 30);
    } elseif ($way === 'generator') {
        consume(drain(relay()));
    } elseif ($way === 'pending') {
        pair(pair(1, 2), pair(3, fill()));
    } elseif ($way === 'callback') {
        array_map('fill', [1]);
    } elseif ($way === 'magic') {
        (new Magic())->anything(1, 2, 3, 4, 5, 6, 7);
    } elseif ($way === 'destructor') {
        leave();
    } elseif ($way === 'deep') {
        deepen(5000);
    } elseif ($way === 'recursion') {
        descend(0);
    } elseif ($way === 'scattered') {
        $survivors = scatter();
        huge(5 << 20);
    } elseif ($way === 'after-a-peak') {
        huge(strlen(str_repeat('x', 12 << 20)) + (3 << 20));
    } elseif ($way === 'output') {
        for (ob_start(); true; print str_repeat('x', 400000));
    } elseif ($way === 'fiber') {
        (new Fiber('fill'))->start();
    }
}

run($argv[1] ?? $_SERVER['WAY']);
