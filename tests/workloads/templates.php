<?php
// Usage: php templates.php TWIG FOLDER CACHE NAME SECONDS          (PHP 7.3 to 8.5)
//
// Renders FOLDER's template NAME for SECONDS, at least once. TWIG is Twig's autoloader, and CACHE the
// folder for compiled templates, or "none". Under FPM the arguments are the lines of ARGUMENTS.
// A template may call usleep(), and the functions below, each of which is busy for a millisecond.

function spin(): void
{
    for ($until = hrtime(true) + 1000000; hrtime(true) < $until;);
}

function in_layout() { spin(); }
function in_block() { spin(); }
function in_loop() { spin(); }
function in_macro() { spin(); }
function in_arrow() { spin(); return true; }
function in_include() { spin(); }
function in_embed() { spin(); }
function in_string() { spin(); }
function in_old() { spin(); }
function in_new() { spin(); }

[$autoloader, $folder, $cache, $name, $seconds] = isset($_SERVER['ARGUMENTS'])
    ? explode("\n", $_SERVER['ARGUMENTS']) : array_slice($argv, 1);
require $autoloader;

$twig = new Twig\Environment(
    new Twig\Loader\FilesystemLoader($folder),
    ['cache' => $cache === 'none' ? false : $cache, 'auto_reload' => true]
);
foreach (array_merge(['usleep'], preg_grep('/^in_/', get_defined_functions()['user'])) as $function) {
    $twig->addFunction(new Twig\TwigFunction($function, $function));
}
$string = $twig->createTemplate("hunter2\n{{ in_string() }}");
$until = hrtime(true) + (int) ($seconds * 1e9);
do {
    $twig->render($name, ['string' => $string]);
} while (hrtime(true) < $until);
echo 'done';
