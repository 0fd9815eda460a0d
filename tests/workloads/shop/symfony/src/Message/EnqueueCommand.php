<?php

namespace App\Message;

use Symfony\Component\Console\Command\Command;
use Symfony\Component\Console\Input\InputInterface;
use Symfony\Component\Console\Output\OutputInterface;
use Symfony\Component\Messenger\MessageBusInterface;

class EnqueueCommand extends Command
{
    protected static $defaultName = 'shop:enqueue';
    private $bus;

    public function __construct(MessageBusInterface $bus)
    {
        parent::__construct();
        $this->addArgument('count');
        $this->bus = $bus;
    }

    protected function execute(InputInterface $input, OutputInterface $output): int
    {
        for ($id = 1; $id <= $input->getArgument('count'); $id++) {
            $this->bus->dispatch(new SendReceipt($id));
            $this->bus->dispatch(new ResizeImage());
        }
        return 0;
    }
}
