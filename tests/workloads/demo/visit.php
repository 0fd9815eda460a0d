<?php
// visit.php ADDRESS SECONDS: fills the database of shop.php, and then asks for its pages.

$db = new PDO('sqlite:' . getenv('SHOP_DATABASE'));
$db->exec("
    CREATE TABLE products (id INTEGER PRIMARY KEY, sku TEXT, name TEXT);
    CREATE TABLE items (order_id INTEGER, product INTEGER);
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)
        INSERT INTO products SELECT i, 'sku-' || i, 'Product ' || i FROM n;
    INSERT INTO items SELECT id % 200, id FROM products;
    CREATE INDEX items_of_order ON items (order_id)");

for ($n = 1, $end = microtime(true) + $argv[2]; microtime(true) < $end; $n++) {
    file_get_contents("http://$argv[1]/" . ($n % 4 ? 'products' : 'orders') . '/' . $n % 200);
}
