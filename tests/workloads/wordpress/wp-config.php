<?php

define('DB_NAME', 'test');
define('DB_USER', 'shop');
define('DB_PASSWORD', 'hunter2-password');
define('DB_HOST', 'localhost:' . getenv('SHOP_DATABASE'));
define('DB_CHARSET', 'utf8mb4');
define('WP_HOME', 'http://shop.test');
define('WP_SITEURL', WP_HOME);
define('WP_DEFAULT_THEME', 'shop');
define('DISABLE_WP_CRON', true);
define('AUTOMATIC_UPDATER_DISABLED', true);
$table_prefix = 'wp_';

// WordPress takes hooks that are here before it starts. This one refuses all hosts but the test's own server.
$GLOBALS['wp_filter']['pre_http_request'][10][] = ['accepted_args' => 3, 'function' => function ($answer, $_, $url) {
    $allowed = getenv('SHOP_REMOTE');
    return $allowed && strpos($url, "$allowed/") === 0 ? $answer : new WP_Error('blocked', 'No outbound requests');
}];

require_once ABSPATH . 'wp-settings.php';
