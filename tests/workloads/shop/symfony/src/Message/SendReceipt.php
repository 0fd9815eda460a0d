<?php

namespace App\Message;

class SendReceipt
{
    public $id;

    public function __construct(int $id)
    {
        $this->id = $id;
    }
}
