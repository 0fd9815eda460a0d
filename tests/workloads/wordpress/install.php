<?php
// Usage: php install.php tables; php install.php content

$_SERVER['HTTP_HOST'] = 'shop.test';
define('WP_INSTALLING', $argv[1] === 'tables');

// In place of WordPress's own, which sends mail.
function wp_new_blog_notification()
{
}

require __DIR__ . '/wp-load.php';
require ABSPATH . 'wp-admin/includes/upgrade.php';

if (WP_INSTALLING) {
    wp_install('Shop', 'admin', 'admin@shop.test', false, '', 'throwaway-test-1');
    update_option('active_plugins', ['shop/shop.php']);
    update_option('permalink_structure', '/products/%post_id%');
    update_option('category_base', 'category');
    exit;
}

$categories = array_map('wp_create_category', ['tools', 'toys', 'books']);
for ($id = 101; $id <= 160; $id++) {
    wp_insert_post([
        'import_id' => $id,
        'post_title' => "Product $id",
        'post_content' => str_repeat("It's a \"good\" product -- and number $id of its kind.\n\n", 8),
        'post_status' => 'publish',
        'post_author' => 1,
        'post_category' => [$categories[$id % 3]],
        'meta_input' => ['price' => $id % 90],
    ]);
}
// With no index on the post, so that each query of the N+1 takes a while.
$wpdb->query('CREATE TABLE wp_reviews (id INTEGER PRIMARY KEY, post_id INTEGER, stars INTEGER)');
$wpdb->query('INSERT INTO wp_reviews SELECT seq, 101 + seq % 60, 1 + seq % 5 FROM seq_1_to_5000');
flush_rewrite_rules(false);
