<?php

namespace App\Message;

use Symfony\Component\Messenger\Bridge\Doctrine\Transport\Connection;
use Symfony\Component\Messenger\Bridge\Doctrine\Transport\DoctrineTransport;
use Symfony\Component\Messenger\Transport\Serialization\SerializerInterface;
use Symfony\Component\Messenger\Transport\TransportFactoryInterface;
use Symfony\Component\Messenger\Transport\TransportInterface;

// Messenger's own factory for this transport needs DoctrineBundle.
class TransportFactory implements TransportFactoryInterface
{
    private $db;

    public function __construct(\Doctrine\DBAL\Connection $db)
    {
        $this->db = $db;
    }

    public function createTransport(string $dsn, array $options, SerializerInterface $serializer): TransportInterface
    {
        return new DoctrineTransport(new Connection([], $this->db), $serializer);
    }

    public function supports(string $dsn, array $options): bool
    {
        return $dsn === 'shop://';
    }
}
