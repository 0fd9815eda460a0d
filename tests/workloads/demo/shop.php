<?php
// A small shop for `php -S`, with one mistake: an order's page runs a query for each of its items.

function order_page(PDO $db, int $order): void
{
    foreach ($db->query("SELECT product FROM items WHERE order_id = $order")->fetchAll() as $item) {
        echo $db->query("SELECT name FROM products WHERE sku = 'sku-$item[product]'")->fetchColumn(), "\n";
    }
}

function product_page(PDO $db, int $product): void
{
    echo $db->query("SELECT name FROM products WHERE id = $product")->fetchColumn(), "\n";
    foreach ($db->query("SELECT name FROM products WHERE id > $product LIMIT 2000") as $related) {
        echo htmlspecialchars($related['name']), "\n";
    }
}

$db = new PDO('sqlite:' . getenv('SHOP_DATABASE'));
[, $page, $id] = explode('/', $_SERVER['REQUEST_URI']);
if ($page === 'orders') {
    order_page($db, (int) $id);
} else {
    product_page($db, (int) $id);
}
