<?php
// Prepended to a workload, samples it with Excimer on the wall clock, at EXCIMER_HZ. The samples
// stay in memory, so what it would cost to write them is not counted.

$excimer = new ExcimerProfiler();
$excimer->setEventType(EXCIMER_REAL);
$excimer->setPeriod(1 / getenv('EXCIMER_HZ'));
$excimer->start();
