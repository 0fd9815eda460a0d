<?php

// Spends its time in code that has no name, in this file and in a copy that it includes.
// Usage: nameless.php [COPY]

namespace App;

$closure = function () {
    usleep(40000);
};
$object = new class {
    public function work()
    {
        usleep(40000);
    }
};
$closure();
$object->work();
usleep(40000);
if (isset($argv[1])) {
    require array_splice($argv, 1)[0];
}
