<?php

namespace App\Console;

use App\Jobs\ResizeImage;
use App\Jobs\SendReceipt;

class Kernel extends \Illuminate\Foundation\Console\Kernel
{
    protected function commands()
    {
        $this->command('shop:enqueue {count}', function ($count) {
            for ($id = 1; $id <= $count; $id++) {
                dispatch(new SendReceipt($id));
                dispatch(new ResizeImage());
            }
        });
    }
}
