<?php
// Runs each line of its input as code at the top level, and answers with the JSON of its result.
// Between lines it is asleep. hold() answers early, and returns at the next line.

function hold($answer = null): void
{
    echo json_encode($answer), "\n";
    fgets(STDIN);
}

function descend(int $levels): void
{
    if ($levels > 0) {
        descend($levels - 1);
        return;
    }
    // To these frames come <main>, hold() and fgets().
    hold(count(debug_backtrace()) + 3);
}

function spin(float $seconds): void
{
    for ($end = microtime(true) + $seconds; microtime(true) < $end;);
}

ini_set('memory_limit', '-1');
echo "null\n";
while (($line = fgets(STDIN)) !== false) {
    echo json_encode(eval($line)), "\n";
}
