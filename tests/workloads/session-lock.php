<?php

// Takes the session's lock, and then keeps it for as long as the file $_SERVER['GATE'] is locked.

function report()
{
    $rows = range(1, 100000);
    file_put_contents($_SERVER['GATE'] . '.new', json_encode([getmypid(), memory_get_usage()]));
    rename($_SERVER['GATE'] . '.new', $_SERVER['GATE'] . '.holder');
    flock(fopen($_SERVER['GATE'], 'r'), LOCK_SH); // holding
}

session_start(); // waiting
report();
