<?php
// Usage: php views.php SHOP FOLDER SECONDS
//
// Renders FOLDER's Blade view `page` for SECONDS, with the Laravel of the folder SHOP.
// A view may call in_1() to in_12(), each of which is busy for a millisecond.

foreach (range(1, 12) as $number) {
    eval("function in_$number() { for (\$end = hrtime(true) + 1000000; hrtime(true) < \$end;); return [1]; }");
}

[, $shop, $folder, $seconds] = $argv;
$app = require "$shop/bootstrap/app.php";
$app->make(Illuminate\Contracts\Console\Kernel::class)->bootstrap();
config(['view.paths' => ["$folder/views"], 'view.compiled' => $folder]);
// Otherwise Blade reads composer.json to learn where the classes of components are.
(function () { $this->namespace = 'Views\\'; })->call($app);
view('page')->render();
echo "ready\n";
for ($until = hrtime(true) + (int) ($seconds * 1e9); hrtime(true) < $until;) {
    view('page')->render();
}
