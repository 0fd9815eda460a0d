<?php

// The client of heap-sidecar(1). It needs PHP 7.0 or later, and no extension.
//
//     require 'HeapSidecar.php';
//     Pipespy\HeapSidecar::register();              // first, before other shutdown functions
//     Pipespy\HeapSidecar::snapshot('after-import'); // at any time

declare(strict_types=1);

namespace Pipespy;

final class HeapSidecar
{
    // A new page of PHP's call stack takes 256 KiB of it.
    const DEFAULT_RESERVE_BYTES = 384 * 1024;
    const DEFAULT_TIMEOUT_SECONDS = 30.0;

    // The path and the message come first in a reply, and the rest is not kept.
    const KEPT_REPLY_BYTES = 8192;

    /** @var string */
    private static $socket = '';
    /** @var float */
    private static $timeout = self::DEFAULT_TIMEOUT_SECONDS;
    /** @var array<string, scalar|null> */
    private static $metadata = [];
    /** @var bool */
    private static $isRegistered = false;
    /** @var string */
    private static $lastError = '';
    /** @var string */
    private static $loggedError = '';

    /**
     * @param string $socket '' for the environment's, or the default
     * @param float $timeout in seconds, for all of one request
     * @param array<string, scalar|null> $metadata for every dump's .meta.json
     * @return void
     */
    public static function configure(
        string $socket = '',
        float $timeout = self::DEFAULT_TIMEOUT_SECONDS,
        array $metadata = []
    ) {
        self::$socket = $socket;
        self::$timeout = $timeout;
        self::$metadata = $metadata;
    }

    /**
     * Asks for a dump if the script dies at memory_limit.
     *
     * @return void
     */
    public static function register(int $reserveBytes = self::DEFAULT_RESERVE_BYTES)
    {
        if (self::$isRegistered) {
            return;
        }
        self::$isRegistered = true;
        // After a runaway recursion even a call may find no room, and a built-in's needs the least.
        $reserve = new \SplStack();
        $reserve->push(str_repeat("\0", max($reserveBytes, 0)));
        register_shutdown_function([$reserve, 'pop']);
        register_shutdown_function([self::class, 'onShutdown']);
    }

    /**
     * Asks for a dump now, and waits for it. It neither throws nor warns: a failure goes to
     * PHP's error log.
     *
     * @param array<string, scalar|null> $metadata
     * @return string the dump's path on the sidecar's side, or '', and then see lastError()
     */
    public static function snapshot(string $label = '', array $metadata = []): string
    {
        return self::request(['label' => $label], $metadata);
    }

    /** Why the last request gave no dump, or ''. */
    public static function lastError(): string
    {
        return self::$lastError;
    }

    /**
     * @internal
     * @return void
     */
    public static function onShutdown()
    {
        $error = error_get_last();
        if ($error === null || $error['type'] !== E_ERROR) {
            return;
        }
        $sizes = sscanf($error['message'], 'Allowed memory size of %d bytes exhausted (tried to allocate %d');
        if (isset($sizes[0])) {
            self::request(['file' => $error['file'], 'line' => $error['line'], 'requested_bytes' => $sizes[1]], []);
        }
    }

    /**
     * Keeps a warning from the application's handler, and from error_get_last(). A closure would
     * be an object, for which there may be no room.
     *
     * @internal
     */
    public static function ignoreWarning(): bool
    {
        return true;
    }

    /**
     * @param array<string, scalar|null> $fields
     * @param array<string, scalar|null> $metadata
     */
    private static function request(array $fields, array $metadata): string
    {
        self::$lastError = '';
        set_error_handler([self::class, 'ignoreWarning']);
        try {
            $fields += ['command' => 'dump', 'pid' => function_exists('getmypid') ? getmypid() : null];
            if (PHP_ZTS) {
                $fields['tid'] = (int) basename((string) readlink('/proc/thread-self'));
            }
            $fields['metadata'] = $metadata + self::$metadata;
            $reply = self::exchange(self::encode($fields) . "\n");
            if (self::member($reply, 'status') === 'ok') {
                return self::member($reply, 'path');
            }
            return self::fail(self::member($reply, 'message') ?: 'the reply is not a sidecar\'s');
        } catch (\Throwable $thrown) {
            return self::fail($thrown->getMessage());
        } finally {
            self::logFailure();
            restore_error_handler();
        }
    }

    /**
     * After a memory_limit error, nobody is there to ask lastError(). A failure that repeats is
     * logged once, so that a loop cannot flood the log.
     *
     * @return void
     */
    private static function logFailure()
    {
        $isNew = self::$lastError !== '' && self::$lastError !== self::$loggedError;
        self::$loggedError = self::$lastError;
        if ($isNew && function_exists('error_log')) {
            error_log('HeapSidecar: no heap dump was taken: ' . addcslashes(self::$lastError, "\0..\37\177"));
        }
    }

    /** Keeps the first cause. */
    private static function fail(string $cause): string
    {
        self::$lastError = self::$lastError ?: $cause;
        return '';
    }

    private static function socketPath(): string
    {
        $named = self::$socket ?: getenv('PIPESPY_SIDECAR_SOCKET') ?: getenv('RELI_SIDECAR_SOCKET');
        if ($named) {
            return $named;
        }
        $folder = getenv('XDG_RUNTIME_DIR');
        $name = '/pipespy/sidecar.sock';
        return $folder && file_exists($folder . $name) ? $folder . $name : '/run' . $name;
    }

    private static function exchange(string $line): string
    {
        $deadline = microtime(true) + self::$timeout;
        $path = self::socketPath();
        $stream = stream_socket_client("unix://$path", $code, $cause, max(self::$timeout, 0.0));
        if ($stream === false) {
            return self::fail("cannot connect to $path: $cause");
        }
        $reply = '';
        // A refusal may come before all of the request has gone, so a failed write is not the end.
        $isOpen = self::limitWait($stream, $deadline);
        if ($isOpen) {
            fwrite($stream, $line);
        }
        while ($isOpen && self::limitWait($stream, $deadline)) {
            $piece = (string) fread($stream, self::KEPT_REPLY_BYTES);
            $reply = substr($reply . $piece, 0, self::KEPT_REPLY_BYTES);
            $isOpen = strpos($piece, "\n") === false && !stream_get_meta_data($stream)['eof'];
        }
        fclose($stream);
        if ($isOpen) {
            return self::fail("$path gave no reply in " . self::$timeout . ' s');
        }
        return (string) $reply;
    }

    /**
     * @param resource $stream
     * @return bool whether any time is left
     */
    private static function limitWait($stream, float $deadline): bool
    {
        $left = min($deadline - microtime(true), 86400.0);
        return $left > 0 && stream_set_timeout($stream, (int) $left, (int) (fmod($left, 1.0) * 1e6));
    }

    /**
     * Before PHP 8 the json extension may be missing.
     *
     * @param mixed $value
     */
    private static function encode($value, int $depth = 0): string
    {
        if (is_array($value) && $depth < 2) {
            $members = [];
            foreach ($value as $key => $item) {
                $members[] = self::quote((string) $key) . ':' . self::encode($item, $depth + 1);
            }
            return '{' . implode(',', $members) . '}';
        }
        if (is_string($value)) {
            return self::quote($value);
        }
        $isPlain = is_int($value) || is_bool($value) || (is_float($value) && is_finite($value));
        return $isPlain ? var_export($value, true) : 'null';
    }

    private static function quote(string $text): string
    {
        $quoted = '';
        $isUtf8 = $text === '' || htmlspecialchars($text, ENT_NOQUOTES, 'UTF-8') !== '';
        for ($i = 0, $length = strlen($text); $i < $length; $i++) {
            $byte = $text[$i];
            if (ord($byte) < 0x20 || $byte === '"' || $byte === '\\') {
                $byte = sprintf('\u%04x', ord($byte));
            } elseif (ord($byte) >= 0x80 && !$isUtf8) {
                $byte = '?';
            }
            $quoted .= $byte;
        }
        return '"' . $quoted . '"';
    }

    /** The first string of that name in a reply, or ''. */
    private static function member(string $json, string $key): string
    {
        $opening = '"' . $key . '":"';
        $start = strpos($json, $opening);
        if ($start === false) {
            return '';
        }
        $start += strlen($opening);
        $end = $start;
        while ($end < strlen($json) && $json[$end] !== '"') {
            $end += $json[$end] === '\\' ? 2 : 1;
        }
        return stripcslashes((string) substr($json, $start, $end - $start));
    }
}
