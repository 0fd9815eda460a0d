<?php

// Parks with fibers and generators in every state. First it prints, as one line of JSON, what
// reflection says of each suspended fiber. With an argument, it goes on to resume them for ever.

function lines()
{
    yield 1; // first
    yield 2; // second
    return time();
}

function pages()
{
    yield from lines(); // delegating
    return time();
}

function advanced(Generator $generator, $steps)
{
    for ($generator->current(); $steps > 0; $steps--) {
        $generator->next();
    }
    return $generator;
}

function query()
{
    Fiber::suspend();
}

function cache()
{
    Fiber::suspend();
}

function rows()
{
    yield query();
}

function handle()
{
    while (true) {
        query();
        array_map('cache', [1]);
    }
}

function started(callable $body)
{
    $fiber = new Fiber($body);
    $fiber->start();
    return $fiber;
}

function park(array $fibers)
{
    $traces = array_map(function ($fiber) {
        return (new ReflectionFiber($fiber))->getTrace(DEBUG_BACKTRACE_IGNORE_ARGS);
    }, $fibers);
    echo json_encode($traces), "\n";
    while ($GLOBALS['argc'] > 1) {
        foreach (array_slice($fibers, 0, 40) as $fiber) {
            $fiber->resume();
        }
    }
    yield sleep(600);
}

$generators = $fibers = [];
for ($i = 0; $i < 30; $i++) {
    $generators[] = advanced(lines(), $i % 3); // a third have finished
    $generators[] = advanced(pages(), 0);
}
$freed = [advanced(lines(), 0), advanced(lines(), 0)];
if (!class_exists('Fiber')) {
    $freed = null;
    park([])->current();
}

for ($i = 0; $i < 40; $i++) {
    $fibers[] = started('handle');
    if ($i % 4 == 0) {
        $fibers[$i]->resume();
    }
}
$fibers[] = started(function () {
    rows()->current();
});
$notStarted = new Fiber('handle');
$finished = started('time');
$freed[] = started('handle');
// Neither the running fiber nor the one that started it is suspended.
started(function () use ($fibers, &$freed) {
    started(function () use ($fibers, &$freed) {
        $parked = park($fibers);
        $freed = null;
        $parked->current();
    });
});
