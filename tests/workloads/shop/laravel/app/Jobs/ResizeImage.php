<?php

namespace App\Jobs;

use Illuminate\Contracts\Queue\ShouldQueue;

class ResizeImage implements ShouldQueue
{
    public function handle()
    {
        for ($i = $sum = 0; $i < 8000000; $i++) { $sum = ($sum * 31 + $i) % 1009; } // fault: job-loop
    }
}
