<?php
// An FPM endpoint that computes for SPIN_US and then waits for WAIT_US. Its stack names the worker
// and the request, so a sample that mixes two shows. Prints its pid and the seconds that it took.

function work(int $spin, int $wait): void
{
    for ($end = hrtime(true) + $spin * 1000; hrtime(true) < $end;);
    usleep($wait);
}

$start = hrtime(true);
$pid = getmypid();
$request = (int) $_SERVER['REQUEST_NUMBER'];
eval("function worker$pid(\$s, \$w) { request$request(\$s, \$w); }
      function request$request(\$s, \$w) { inner$request(\$s, \$w); }
      function inner$request(\$s, \$w) { work(\$s, \$w); }");
("worker$pid")((int) $_SERVER['SPIN_US'], (int) $_SERVER['WAIT_US']);
echo $pid, ' ', (hrtime(true) - $start) / 1e9;
