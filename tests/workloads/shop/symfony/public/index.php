<?php

$kernel = require __DIR__ . '/../bootstrap.php';
$request = Symfony\Component\HttpFoundation\Request::createFromGlobals();
$response = $kernel->handle($request);
$response->send();
$kernel->terminate($request, $response);
