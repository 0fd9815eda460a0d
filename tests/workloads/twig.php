<?php
// Usage: php twig.php SECONDS                                 (PHP 7.3 to 8.5)
//
// A real library's call pattern: compiles and renders distinct Twig templates
// for SECONDS. Needs Debian's php-twig.

require '/usr/share/php/Twig/autoload.php';

$until = hrtime(true) + (int) ((float) ($argv[1] ?? 5) * 1e9);
$items = [];
for ($i = 0; $i < 20; $i++) {
    $items[] = ['name' => "item <$i>", 'price' => $i * 1.5];
}
for ($round = 0; hrtime(true) < $until; $round++) {
    $twig = new Twig\Environment(new Twig\Loader\ArrayLoader());
    for ($i = 0; $i < 20; $i++) {
        $twig->createTemplate(
            "<h1>$round.$i {{ title }}</h1>{% for item in items %}{% if item.price > 3 and not loop.last %}"
            . '<li>{{ item.name }}: {{ item.price|round(1) }}</li>{% else %}-{% endif %}{% endfor %}'
        )->render(['title' => 'Shop', 'items' => $items]);
    }
}
