<?php
// Stands in for the autoloader that Composer writes. tests/support/shop.py writes the two lists.

require __DIR__ . '/composer/ClassLoader.php';

$loader = new Composer\Autoload\ClassLoader(require __DIR__ . '/composer/autoload_classmap.php');
spl_autoload_register([$loader, 'loadClass']);
foreach (require __DIR__ . '/composer/autoload_files.php' as $file) {
    require_once __DIR__ . "/$file";
}
return $loader;
