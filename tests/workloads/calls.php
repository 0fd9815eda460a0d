<?php
// Calls of every kind. Each case runs in a function of its own, case_NAME, and prints nothing.
// The arguments are a JSON object that says where the servers are, and the cases to run.
// Whatever must not reach a trace has the word "secret" in it.

$at = json_decode($argv[1]);
error_reporting(E_ALL & ~E_DEPRECATED);

const SLOW_SQLITE = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000) "
    . "SELECT count(*) FROM n WHERE 'secret' != i";
const SLOW_MYSQL = 'SELECT SLEEP(0.01), "secret"';
const SLOW_PGSQL = 'SELECT pg_sleep(0.01) AS "Name", $x$secret$x$';

function connection(string $kind)
{
    global $at;
    static $open = [];
    if (!isset($open[$kind])) {
        $open[$kind] = $kind == 'mysqli' ? new mysqli('localhost', 'me', 'secret', 'test', 0, $at->mariadb)
            : ($kind == 'pgsql' ? pg_connect("$at->conninfo password=secret")
            : ($kind == 'sqlite3' ? new SQLite3(':memory:') : new PDO($at->$kind, 'test', 'secret')));
    }
    return $open[$kind];
}

function slow_url(string $path): string
{
    global $at;
    return "http://me:secret@127.0.0.1:$at->http$path?ms=10&key=secret";
}

function slow_handle(string $path)
{
    $handle = curl_init(slow_url($path));
    curl_setopt_array($handle, [CURLOPT_RETURNTRANSFER => true, CURLOPT_REFERER => 'http://secret.invalid/']);
    return $handle;
}

function run_handles(array $handles)
{
    $multi = curl_multi_init();
    foreach ($handles as $handle) {
        curl_multi_add_handle($multi, $handle);
    }
    do {
        curl_multi_exec($multi, $running);
    } while ($running && curl_multi_select($multi) !== false);
}

// Another process holds the file's lock for a while.
function hold_lock(string $path)
{
    $holder = popen('flock ' . escapeshellarg($path) . ' sh -c "echo held; exec sleep 0.03"', 'r');
    fgets($holder);
    return $holder;
}

function case_pdo_query()
{
    connection('sqlite')->query(SLOW_SQLITE);
}

function case_pdo_execute()
{
    connection('mysql')->prepare(SLOW_MYSQL . ', ?')->execute(['secret']);
}

function case_pdo_pgsql()
{
    connection('postgres')->prepare('SELECT pg_sleep(0.01) AS "Name", :word::text')->execute(['word' => 'secret']);
}

function case_pdo_exec()
{
    connection('postgres')->exec(SLOW_PGSQL);
}

function case_pdo_prepare()
{
    connection('sqlite')->prepare('SELECT 1 WHERE 2 IN (' . str_repeat('3, ', 300) . "'secret')");
}

function case_pdo_fetch()
{
    connection('sqlite')->query(str_replace('count(*)', 'i', SLOW_SQLITE))->fetchAll();
}

function case_pdo_commit()
{
    connection('postgres')->beginTransaction();
    connection('postgres')->commit();
}

function case_pdo_connect()
{
    global $at;
    new PDO("$at->postgres;password=secret");
}

function case_mysqli_method()
{
    connection('mysqli')->query(SLOW_MYSQL);
}

function case_mysqli_function()
{
    mysqli_query(connection('mysqli'), SLOW_MYSQL);
}

function case_mysqli_statement()
{
    $statement = connection('mysqli')->prepare(SLOW_MYSQL);
    $statement->execute();
    $statement->get_result();
}

function case_pg_query()
{
    pg_query(connection('pgsql'), SLOW_PGSQL);
}

function case_pg_default_connection()
{
    connection('pgsql');
    pg_query_params('SELECT pg_sleep($1), $2::text', [0.01, 'secret']);
}

function case_pg_execute()
{
    static $count = 0;
    pg_prepare(connection('pgsql'), 'nap_' . ++$count, SLOW_PGSQL);
    pg_execute(connection('pgsql'), "nap_$count", []);
}

function case_sqlite3_query()
{
    connection('sqlite3')->querySingle(SLOW_SQLITE);
}

function case_sqlite3_statement()
{
    connection('sqlite3')->prepare(SLOW_SQLITE)->execute()->fetchArray();
}

function case_curl()
{
    curl_exec(slow_handle('/users/17'));
}

function case_curl_multi()
{
    run_handles([slow_handle('/b/1'), slow_handle('/a'), slow_handle('/b/2')]);
}

function case_http_stream()
{
    file_get_contents(slow_url('/orders/42'));
}

function case_phpredis()
{
    global $at;
    $redis = new Redis();
    $redis->connect($at->redis);
    $redis->rawCommand('DEBUG', 'SLEEP', '0.002');
    for ($i = 0; $i < 100; $i++) {
        $redis->hGet('secret', 'secret');
    }
}

function case_predis()
{
    global $at;
    require_once "$at->libraries/Predis/autoload.php";
    (new Predis\Client("unix:$at->redis"))->executeRaw(['debug', 'sleep', '0.01']);
}

function case_memcached()
{
    global $at;
    $cache = new Memcached();
    $cache->addServer($at->memcached, 0);
    for ($i = 0; $i < 100; $i++) {
        $cache->get('secret');
    }
}

function case_file()
{
    global $at;
    file_put_contents("$at->folder/17/data.bin", str_repeat('secret', 200000));
}

function case_stream()
{
    global $at;
    $file = fopen("$at->folder/lines.txt", 'w');
    for ($i = 0; $i < 2000; $i++) {
        fwrite($file, "secret\n");
    }
}

function case_memory_stream()
{
    $file = fopen('php://memory', 'w');
    for ($i = 0; $i < 20; $i++) {
        fwrite($file, str_repeat('secret', 10000));
    }
}

function case_flock()
{
    global $at;
    $holder = hold_lock("$at->folder/app.lock");
    $file = fopen("$at->folder/app.lock", 'c');
    flock($file, LOCK_EX);
}

function case_locked_write()
{
    global $at;
    $holder = hold_lock("$at->folder/app.log");
    file_put_contents("$at->folder/app.log", 'secret', LOCK_EX);
}

function case_session()
{
    global $at;
    $holder = hold_lock("$at->folder/sess_secret");
    session_id('secret');
    session_start(['save_path' => $at->folder, 'use_cookies' => 0, 'cache_limiter' => '']);
    session_abort();
}

function case_dns()
{
    gethostbyname('localhost');
}

function case_sleep()
{
    usleep(10000);
}

function case_exec()
{
    exec('TOKEN=secret /bin/sleep 0.01 # secret');
}

function case_proc_close()
{
    proc_close(proc_open('sleep 0.01 # secret', [], $pipes));
}

function case_pipe()
{
    $child = popen('sleep 0.01', 'r');
    fread($child, 1);
}

function case_socket_stream()
{
    global $at;
    $socket = stream_socket_client("tcp://127.0.0.1:$at->http");
    fwrite($socket, "GET /secret?ms=10 HTTP/1.0\r\n\r\n");
    fgets($socket);
}

// No row knows this extension. Each socket has the descriptor that the last one had.
function case_tcp_socket()
{
    global $at;
    $socket = socket_create(AF_INET, SOCK_STREAM, 0);
    socket_connect($socket, '127.0.0.1', $at->http);
    socket_write($socket, "GET /secret?ms=5 HTTP/1.0\r\n\r\n");
    socket_read($socket, 100);
}

function case_unix_socket()
{
    global $at;
    $socket = socket_create(AF_UNIX, SOCK_STREAM, 0);
    socket_connect($socket, $at->redis);
    socket_write($socket, "DEBUG SLEEP 0.005\r\n");
    socket_read($socket, 100);
}

// Both ports are ephemeral.
function case_accepted_socket()
{
    $server = stream_socket_server('tcp://127.0.0.2:0');
    $client = stream_socket_client(stream_socket_get_name($server, false));
    $accepted = stream_socket_accept($server);
    stream_set_timeout($accepted, 0, 10000);
    fread($accepted, 1);
}

function run_cases(array $names, float $seconds)
{
    foreach ($names as $name) {
        $end = microtime(true) + $seconds;
        for ($turns = 0; $turns < 3 || microtime(true) < $end; $turns++) {
            ("case_$name")();
        }
    }
}

// Without a name, it only defines the cases.
run_cases(array_slice($argv, 2), $at->seconds);
