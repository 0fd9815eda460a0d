<?php

// Waits in a deep stack of every kind of frame, with a heap of every kind of structure.

class Order
{
    public $id = 1;
    public $lines = [1.5, 'text'];
    private $owner;

    public function __construct($owner)
    {
        $this->owner = $owner;
    }

    public function __call($name, $arguments)
    {
        return array_map($arguments[0], [$name]);
    }
}

class Registry extends ArrayObject
{
    public static $kept;
}

function park($value)
{
    static $kept = [];
    $kept[] = &$value;
    extract(['dynamic' => str_repeat('x', 5000)]);
    fgets(STDIN);
    fwrite(STDOUT, memory_get_usage() . "\n");
    fgets(STDIN);
}

function inner($value)
{
    yield eval('park($value);');
}

function outer($value)
{
    yield from inner($value);
}

gc_disable();
for ($subject = []; count($subject) < 20;) {
    $subject[] = new Order(end($subject));
}
$lost = new stdClass();
$lost->self = $lost;
$lost = outer(1);
Registry::$kept = new Registry([new SplObjectStorage(), new SplQueue(), new SplMinHeap(), new SplFixedArray(3)]);
Registry::$kept[0][$subject[0]] = new DateTime();
Registry::$kept[1][] = WeakReference::create($subject[1]);
Registry::$kept[2]->insert(fopen('php://memory', 'r+'));
register_shutdown_function([$subject[2], 'missing']);
ob_start();
$run = function () use ($subject) {
    $subject[3]->missing(function ($name) use ($subject) {
        outer([$name => $subject[4]])->current();
    });
};
if (class_exists('Fiber')) {
    $weak = new WeakMap();
    $weak[$subject[5]] = $waiting = new Fiber('Fiber::suspend');
    $waiting->start();
    (new Fiber($run))->start();
} else {
    $run();
}
