<?php

$loader = require __DIR__ . '/vendor/autoload.php';
$loader->applicationFolder = __DIR__ . '/src';
return new App\Kernel('prod', false);
