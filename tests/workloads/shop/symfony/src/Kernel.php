<?php

namespace App;

use Doctrine\DBAL\Connection;
use Doctrine\DBAL\DriverManager;
use Symfony\Bundle\FrameworkBundle\FrameworkBundle;
use Symfony\Bundle\FrameworkBundle\Kernel\MicroKernelTrait;
use Symfony\Bundle\TwigBundle\TwigBundle;
use Symfony\Component\DependencyInjection\Loader\Configurator\ContainerConfigurator;
use Symfony\Component\Routing\Loader\Configurator\RoutingConfigurator;

class Kernel extends \Symfony\Component\HttpKernel\Kernel
{
    use MicroKernelTrait;

    public static function connect(): Connection
    {
        $place = getenv('SHOP_DATABASE');
        return DriverManager::getConnection(getenv('SHOP_DRIVER') === 'mysql'
            ? ['driver' => 'pdo_mysql', 'unix_socket' => $place, 'dbname' => 'test', 'password' => 'hunter2-password']
            : ['driver' => 'pdo_sqlite', 'path' => $place]);
    }

    public function registerBundles(): iterable
    {
        return [new FrameworkBundle(), new TwigBundle()];
    }

    public function getProjectDir(): string
    {
        return dirname(__DIR__);
    }

    protected function configureContainer(ContainerConfigurator $container): void
    {
        $container->extension('framework', [
            'secret' => 'throwaway',
            'router' => ['utf8' => true],
            'session' => ['handler_id' => null, 'storage_factory_id' => 'session.storage.factory.native'],
            'messenger' => [
                'transports' => ['async' => 'shop://'],
                'routing' => [Message\SendReceipt::class => 'async', Message\ResizeImage::class => 'async'],
            ],
        ]);
        $services = $container->services()->defaults()->autowire()->autoconfigure();
        $services->set(Connection::class)->factory([self::class, 'connect']);
        $services->set(Controller\ProductController::class)->tag('controller.service_arguments');
        $services->set(Controller\FaultController::class)->tag('controller.service_arguments');
        $services->set(Message\Handler::class);
        $services->set(Message\TransportFactory::class);
        $services->set(Message\EnqueueCommand::class);
    }

    protected function configureRoutes(RoutingConfigurator $routes): void
    {
        $products = Controller\ProductController::class;
        $routes->add('home', '/')->controller([$products, 'home']);
        $routes->add('product_show', '/products/{id}')->controller([$products, 'show']);
        $routes->add('category_show', '/categories/{slug}')->controller([$products, 'category']);
        $faults = ['n-plus-one', 'slow-query', 'slow-remote', 'session-lock', 'hot-loop', 'slow-template', 'outlier'];
        foreach ($faults as $fault) {
            $method = lcfirst(str_replace('-', '', ucwords($fault, '-')));
            $routes->add('fault_' . strtr($fault, '-', '_'), "/faults/$fault/{id}")
                ->controller([Controller\FaultController::class, $method]);
        }
    }
}
