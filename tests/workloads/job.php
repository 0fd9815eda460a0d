<?php

// What the manual's examples look at. With an argument, it works until it is killed.

namespace App;

class Order
{
    public $lines = [];
}

class Job
{
    public static function run($rounds)
    {
        for ($done = 0; $done < $rounds; $done++) {
            usleep(2000);
            md5(str_repeat('x', 20000));
        }
    }
}

$app = (object) ['pools' => ['db' => (object) ['size' => 8]]];
for ($queue = []; count($queue) < 1001;) {
    $queue[] = new Order();
}
Job::run($argc > 1 ? PHP_INT_MAX : 20);
