<?php

use Illuminate\Contracts;
use Illuminate\Foundation;

$loader = require __DIR__ . '/../vendor/autoload.php';
$loader->applicationFolder = dirname(__DIR__) . '/app';

$app = new Foundation\Application(dirname(__DIR__));
$app->useStoragePath(getenv('SHOP_STATE') ?: sys_get_temp_dir());
$app->singleton(Contracts\Http\Kernel::class, Foundation\Http\Kernel::class);
$app->singleton(Contracts\Console\Kernel::class, App\Console\Kernel::class);
$app->singleton(Contracts\Debug\ExceptionHandler::class, Foundation\Exceptions\Handler::class);
$app->booted(function ($app) {
    require $app->basePath('routes/web.php');
});
return $app;
