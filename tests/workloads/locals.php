<?php

// Parks under frames of several kinds. First it prints, as one line of JSON, its backtrace and the
// variables that PHP itself sees in each frame.

class Order
{
    private $id = 7;

    public function ship($carrier, ...$notes)
    {
        $gone = 1;
        unset($gone);
        $alias = &$carrier;
        $step = function ($item) use ($carrier) {
            $price = 1.5;
            note(get_defined_vars());
            foreach (labels() as $label) {
                $neverSet = $label;
            }
        };
        note(get_defined_vars() + ['this' => $this]);
        array_map($step, [['sku' => "a\e[2J\xff"]]);
    }
}

function labels()
{
    extract(['madeAtRunTime' => true]);
    note(get_defined_vars());
    yield park();
}

function note(array $variables)
{
    $GLOBALS['seen'][] = array_map(function ($value) {
        return is_scalar($value) ? $value : gettype($value);
    }, $variables);
}

function park()
{
    $long = str_repeat('x', 1000);
    $many = range(1, 1000);
    echo json_encode(['seen' => array_reverse($GLOBALS['seen']), 'trace' => debug_backtrace(2)]), "\n";
    sleep(600);
}

$password = 'hunter2';
(new Order())->ship('post', 'fragile');
