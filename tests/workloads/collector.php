<?php
// Makes cycles and has them collected, on request and by itself, and times both.
// Usage: collector.php SECONDS REPORT. The report has each one's share of the whole run.

function litter(int $count)
{
    for ($i = 0; $i < $count; $i++) {
        $node = new stdClass;
        $node->self = $node;
        $node->others = [new stdClass, new stdClass];
    }
}

function on_request(): int
{
    litter(8000);
    $start = hrtime(true);
    gc_collect_cycles();
    return hrtime(true) - $start;
}

// A batch is short beside a collection, so one that had a collection counts whole.
function automatic(): int
{
    $runs = gc_status()['runs'];
    do {
        $start = hrtime(true);
        litter(50);
        $spent = hrtime(true) - $start;
    } while (gc_status()['runs'] == $runs);
    return $spent;
}

$spent = ['on_request' => 0, 'automatic' => 0];
$start = hrtime(true);
do {
    $spent['on_request'] += on_request();
    $spent['automatic'] += automatic();
    $total = hrtime(true) - $start;
} while ($total < $argv[1] * 1e9);
file_put_contents($argv[2], json_encode(array_map(function ($ns) use ($total) {
    return $ns / $total;
}, $spent)));
