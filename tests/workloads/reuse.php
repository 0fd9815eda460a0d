<?php
// Usage: php reuse.php KIND SECONDS FOLDER                    (PHP 7.3 to 8.5)
//
// Makes PHP put different code at the same addresses, over and over. via_1,
// via_2 and via_3 take turns. Each makes code of the given KIND that spins, and
// frees it again. Whatever via_N makes carries N, in its name, its file or its
// line, so a stack that joins via_N to another number shows a stale name.
//     closure   a closure declared on line N of an eval, spinning there
//     eval      the top level of an eval, spinning on line N
//     nested    an eval inside an eval, whose file name ends in line N of that
//     include   the file FOLDER/code_N.php
//     callable  the method Worker::work_N, through a closure made from it
//     call      the same, through Closure::call(), which runs a copy of it

function spin(): void
{
    $until = hrtime(true) + 300000;
    while (hrtime(true) < $until);
}

class Worker
{
    public function work_1() { spin(); }
    public function work_2() { spin(); }
    public function work_3() { spin(); }
}

function make(int $n): void
{
    global $kind, $folder;
    $lines = str_repeat("\n", $n - 1) . '%s' . str_repeat("\n", 3 - $n);
    if ($kind === 'closure') {
        (eval(sprintf($lines, 'return function () { spin(); };')))();
    } elseif ($kind === 'eval') {
        eval(sprintf($lines, 'spin();'));
    } elseif ($kind === 'nested') {
        eval(sprintf($lines, 'eval("spin();");'));
    } elseif ($kind === 'include') {
        include "$folder/code_$n.php";
    } elseif ($kind === 'callable') {
        Closure::fromCallable([new Worker(), "work_$n"])();
    } else {
        Closure::fromCallable([new Worker(), "work_$n"])->call(new Worker());
    }
}

function via_1() { make(1); }
function via_2() { make(2); }
function via_3() { make(3); }

[, $kind, $seconds, $folder] = $argv;
foreach ([1, 2, 3] as $n) {
    file_put_contents("$folder/code_$n.php", '<?php spin();');
}
for ($until = hrtime(true) + (int) ($seconds * 1e9); hrtime(true) < $until;) {
    via_1();
    via_2();
    via_3();
}
