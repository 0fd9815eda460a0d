<?php

return [
    'default' => getenv('SHOP_DRIVER') ?: 'sqlite',
    'migrations' => 'migrations',
    'connections' => [
        'sqlite' => ['driver' => 'sqlite', 'database' => getenv('SHOP_DATABASE')],
        'mysql' => [
            'driver' => 'mysql',
            'unix_socket' => getenv('SHOP_DATABASE'),
            'database' => 'test',
            'username' => 'shop',
            'password' => 'hunter2-password',
            'charset' => 'utf8mb4',
        ],
    ],
];
