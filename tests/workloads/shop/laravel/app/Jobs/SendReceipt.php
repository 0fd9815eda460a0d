<?php

namespace App\Jobs;

use Illuminate\Contracts\Queue\ShouldQueue;
use Illuminate\Support\Facades\Http;

class SendReceipt implements ShouldQueue
{
    public $id;

    public function __construct(int $id)
    {
        $this->id = $id;
    }

    public function handle()
    {
        Http::post(getenv('SHOP_REMOTE') . "/receipts/$this->id?ms=40")->throw(); // fault: job-remote
    }
}
