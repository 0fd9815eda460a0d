<?php

// Work whose stack spells its number in binary, so that a sample tells which request it was taken in.
// As a page, it serves the request that the header X-Work describes: "NUMBER SPIN_US SLEEP_US".

function zero($bits, $spinUs, $sleepUs)
{
    spell($bits, $spinUs, $sleepUs);
}

function one($bits, $spinUs, $sleepUs)
{
    spell($bits, $spinUs, $sleepUs);
}

function spell($bits, $spinUs, $sleepUs)
{
    if ($bits === '') {
        spelt($spinUs, $sleepUs);
    } elseif ($bits[0] === '1') {
        one((string) substr($bits, 1), $spinUs, $sleepUs);
    } else {
        zero((string) substr($bits, 1), $spinUs, $sleepUs);
    }
}

function spelt($spinUs, $sleepUs)
{
    $end = hrtime(true) + $spinUs * 1000;
    while (hrtime(true) < $end) {
        continue;
    }
    if ($sleepUs > 0) {
        usleep($sleepUs);
    }
}

function work($number, $spinUs, $sleepUs = 0)
{
    spell(decbin($number), $spinUs, $sleepUs);
}

if (isset($_SERVER['HTTP_X_WORK'])) {
    work(...array_map('intval', explode(' ', $_SERVER['HTTP_X_WORK'])));
}
