<?php

namespace Composer\Autoload;

class ClassLoader
{
    public $applicationFolder;
    private $classes;

    public function __construct(array $classes)
    {
        $this->classes = $classes;
    }

    // Symfony looks here for classes with annotations, and ours have none.
    public function getClassMap(): array
    {
        return [];
    }

    // And here for what to suggest when a class is missing.
    public function getPrefixes(): array
    {
        return [];
    }

    public function getPrefixesPsr4(): array
    {
        return [];
    }

    public function findFile(string $class)
    {
        if (strncmp($class, 'App\\', 4) === 0) {
            return $this->applicationFolder . strtr(substr($class, 3), '\\', '/') . '.php';
        }
        $path = $this->classes[strtolower($class)] ?? null;
        return $path ? dirname(__DIR__) . "/$path" : false;
    }

    public function loadClass(string $class): void
    {
        if ($file = $this->findFile($class)) {
            require $file;
        }
    }
}
