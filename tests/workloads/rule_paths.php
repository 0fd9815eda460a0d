<?php
// Each function here sleeps with something in its frame that a row of test_rules.py points to.

namespace App;

class Base
{
    private $hidden = 'of the parent';
    protected static $shared = 'static';
}

#[\AllowDynamicProperties]
class Order extends Base
{
    public $lines = [['sku' => 'first'], ['sku' => 'second']];
    protected $customer;
    private $total = 12;

    public function __construct()
    {
        $this->customer = new Base();
        $this->dynamic = 'added later';
    }

    public function properties()
    {
        nap();
    }

    public function anyMethod()
    {
        nap();
    }

    public function ignored()
    {
        nap();
    }
}

class Invoice
{
    public $total = 12;
    public $lines = 'not the total';
    public $customer = 'not the total';
    public $hidden = 'not the total';
}

function nap()
{
    usleep((int) $GLOBALS['argv'][1]);
}

function arguments($first, &$second, $third = 'default')
{
    nap();
}

function undeclared($first)
{
    $local = 'not an argument';
    nap();
}

function locals()
{
    $Name = 'upper';
    $name = 'lower';
    nap();
    return $Name . $name;
}

function extracted()
{
    extract(['made' => 'by extract']);
    nap();
}

function items($items)
{
    nap();
}

function classes($object, $anonymous)
{
    nap();
}

function total($object)
{
    nap();
}

function guarded($object)
{
    nap();
}

function conditional($flag)
{
    nap();
}

function globals()
{
    nap();
}

function generated($word)
{
    nap();
    yield;
}

$order = new Order();
$reference = 'second';
$order->properties();
$order->anyMethod();
$order->ignored();
arguments('first', $reference);
undeclared('first', 'extra');
locals();
extracted();
// These two keys have one hash.
items(['Ez' => 'collides', 'FY' => 'wanted', 7 => 'seven', -1 => 'negative', 'a b' => 1.5]);
classes($order, new class () {
});
// With this, PHP notes its request's start, so what a row has found can be kept for the next sample.
$start = $_SERVER['REQUEST_TIME'];
total($order);
total(new Invoice());
guarded($order);
conditional(false);
globals();
generated('in a generator')->current();
