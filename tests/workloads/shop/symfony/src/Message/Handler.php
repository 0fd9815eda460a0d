<?php

namespace App\Message;

use Symfony\Component\Messenger\Handler\MessageSubscriberInterface;
use Symfony\Contracts\HttpClient\HttpClientInterface;

class Handler implements MessageSubscriberInterface
{
    private $client;

    public function __construct(HttpClientInterface $client)
    {
        $this->client = $client;
    }

    public static function getHandledMessages(): iterable
    {
        return [SendReceipt::class => 'sendReceipt', ResizeImage::class => 'resizeImage'];
    }

    public function sendReceipt(SendReceipt $message)
    {
        $url = getenv('SHOP_REMOTE') . "/receipts/$message->id?ms=40";
        $this->client->request('POST', $url)->getContent(); // fault: job-remote
    }

    public function resizeImage(ResizeImage $message)
    {
        for ($i = $sum = 0; $i < 8000000; $i++) { $sum = ($sum * 31 + $i) % 1009; } // fault: job-loop
    }
}
