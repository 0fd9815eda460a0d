<?php

// Parks with a variable of every kind. First it prints, as one line of JSON, what PHP itself sees
// behind each expression, in the shape of `php-peek --json`.

namespace App;

class Base
{
    public static $shared = 'initial';
    public static $untouched = [1, 2];
    private $secret = 'base';
    private $onlyInBase = 1.5;
    protected $guarded = [true, false, null];

    public static function count()
    {
        static $calls = 0;
        return ++$calls;
    }
}

#[\AllowDynamicProperties]
class Child extends Base
{
    private $secret = 'child';
    public $gone = 1;
    public $open;

    public function run($argument)
    {
        $local = ['depth' => $argument];
        $alias = &$local['depth'];
        if ($argument < 2) {
            return $this->run($argument + 1);
        }
        $captured = 'by value';
        $closure = function () use ($captured) {
            park();
        };
        expect('local::App\Child::run()$argument', $argument);
        expect('local::app\child::RUN()$local', $local);
        expect('local::\App\Child::run()$alias', $alias);
        expect('local::App\Child::run()$this->secret', $this->secret);
        $closure();
    }
}

class Idle
{
    public static $neverUsed = 'default';
}

function describe($value)
{
    $types = ['integer' => 'long', 'boolean' => 'bool', 'NULL' => 'null'];
    $found = ['type' => $types[gettype($value)] ?? gettype($value), 'value' => null, 'array_count' => null];
    if (is_scalar($value) || is_resource($value)) {
        return ['value' => is_resource($value) ? (int) $value : $value] + $found;
    }
    if ($value instanceof \UnitEnum) {
        return ['type' => 'enum', 'value' => get_class($value) . '::' . $value->name] + $found;
    }
    if (is_array($value)) {
        $found = ['array_count' => count($value), 'items' => []] + $found;
    } elseif (is_object($value)) {
        $found += ['class' => strtok(get_class($value), "\0"), 'id' => spl_object_id($value), 'items' => []];
    }
    foreach ((array) $value as $key => $item) {
        $entry = ['key' => $key];
        if (is_object($value)) {
            $parts = explode("\0", (string) $key);
            $hidden = ($parts[1] ?? '') === '*' ? 'protected' : 'private';
            $entry = ['key' => end($parts), 'visibility' => count($parts) > 1 ? $hidden : 'public'];
        }
        $found['items'][] = $entry + describe($item);
    }
    return $found;
}

function expect($expression, $value)
{
    $GLOBALS['expected'][$expression] = describe($value);
}

function tally($add)
{
    static $seen = [];
    $seen[] = $add;
    return $seen;
}

function park()
{
    echo json_encode($GLOBALS['expected']), "\n";
    sleep(600);
}

$scalars = [0, -1, PHP_INT_MAX, PHP_INT_MIN, 0.1, 1 / 3, 1e300, '', "a\0b\n\"é😀", true, false, null, STDIN];
$literal = ['db' => ['size' => 8, 'hosts' => ['a', 'b']], 'none' => []];
$holes = range(0, 299);
for ($i = 0; $i < 290; $i++) {
    unset($holes[$i]);
}
$keys = [-5 => 'negative', 1 << 40 => 'large', '07' => 'padded', '-0' => 'zero', '' => 'empty', 'Ez' => 1, 'FY' => 2,
    'two words' => 3, 'é' => 4, 'ключ подлиннее' => 5];
$target = 'referred to';
$references = ['to' => &$target];
$object = new Child();
unset($object->gone);
$object->open = (object) ['list' => [1, 2]];
$object->added = 'later';
$anonymous = new class {
    private $inside = 7;
};
${'made' . 'by name'[0]} = 'no slot';
Base::$shared = ['changed'];
Base::count();

foreach (['scalars', 'literal', 'holes', 'keys', 'target', 'references', 'object', 'anonymous', 'madeb'] as $name) {
    expect("global::\$$name", $$name);
}
foreach ($keys as $key => $value) {
    expect("global::\$keys[$key]", $value);
}
expect('global::$holes[295]', $holes[295]);
expect('global::$literal[db][hosts][1]', $literal['db']['hosts'][1]);
expect('global::$references[to]', $target);
expect('global::$object->open->list[0]', $object->open->list[0]);
expect('global::$object->added', $object->added);
expect('global::$object->onlyInBase', ((array) $object)["\0App\\Base\0onlyInBase"]);
expect('global::$_SERVER[argv]', $_SERVER['argv']);
expect('local::<main>()$target', $target);
expect('static::App\Base::$shared', Base::$shared);
expect('static::App\Child::$shared[0]', Base::$shared[0]);
expect('static::App\Base::$untouched', Base::$untouched);
expect('static::App\Idle::$neverUsed', 'default');
expect('func_static::App\Base::count()$calls', Base::count());
tally('first');
expect('func_static::App\tally()$seen', tally('second'));

if (PHP_VERSION_ID >= 70400) {
    eval('class Typed { public int $set = 3; public string $unset; private ?array $nothing = null; }');
    $typed = new \Typed();
    $bound = &$typed->set;
    expect('global::$typed', $typed);
}
if (PHP_VERSION_ID >= 80100) {
    eval('enum Suit: string { case Hearts = "H"; }');
    $cards = [\Suit::Hearts];
    expect('global::$cards', $cards);
    expect('global::$cards[0]->value', $cards[0]->value);
}
if (PHP_VERSION_ID >= 80400) {
    eval('class Hooked { public int $virtual { get => 1; } public int $backed = 2 { get => $this->backed; } }');
    $hooked = new \Hooked();
    expect('global::$hooked', $hooked);
}

$missing = ['global::$nothing', 'global::$holes[5]', 'global::$holes[300]', 'global::$holes[x]', 'global::$keys[7]',
    'global::$object->gone', 'global::$object->shared', 'global::$object[0]', 'global::$target->x',
    'global::$typed->unset', 'global::$hooked->virtual', 'local::App\tally()$add', 'local::sleep()$seconds',
    'static::Nowhere::$x', 'static::App\Child::$open', 'func_static::strlen()$x', 'func_static::App\park()$x'];
$expected += array_fill_keys($missing, null);
$object->run(0);
