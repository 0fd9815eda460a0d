<?php
// Usage: php switches.php SECONDS                             (PHP 7.3 to 8.5)
//
// Does little but enter and leave generators and, from 8.1 on, fibers, so that
// many samples land while PHP is relinking their frames.

function inner() { yield 1; }
function middle() { yield from inner(); yield from inner(); }
function outer() { yield from middle(); }
function iterate() { foreach (outer() as $_); }

function body() { for ($i = 0; $i < 20; $i++) { Fiber::suspend(); } }
function alternate()
{
    $fiber = new Fiber('body');
    for ($fiber->start(); !$fiber->isTerminated(); $fiber->resume());
}

for ($until = hrtime(true) + (int) ($argv[1] * 1e9); hrtime(true) < $until;) {
    for ($i = 0; $i < 30; $i++) {
        iterate();
    }
    if (PHP_VERSION_ID >= 80100) {
        alternate();
    }
}
