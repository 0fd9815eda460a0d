<?php

// Values that hold memory outside PHP's heap. Usage: outside.php KIND=COUNT...
// It makes them in $kept[KIND], and then runs each line of its input as code. After each step it
// prints what malloc itself says. That needs FFI, and glibc 2.33 or later.

const MAKERS = [
    'dom' => 'make_document', 'element' => 'make_element', 'simplexml' => 'make_simplexml', 'gd' => 'make_image',
    'sqlite' => 'make_sqlite', 'pdo' => 'make_pdo', 'curl' => 'make_curl',
];

function markup()
{
    return '<html><body>' . str_repeat('<p class="a">some words</p>', getenv('PARAGRAPHS') ?: 100) . '</body></html>';
}

function make_document()
{
    $page = new DOMDocument();
    $page->loadHTML(markup());
    return $page;
}

function make_element()
{
    return make_document()->getElementsByTagName('p')->item(7);
}

function make_simplexml()
{
    return simplexml_load_string(markup());
}

function make_image()
{
    $image = imagecreatetruecolor(500, 400);
    imagefilledrectangle($image, 0, 0, 499, 399, 0x336699);
    return $image;
}

function fill_database($database)
{
    $database->exec('CREATE TABLE t AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000)
        SELECT i, hex(zeroblob(200)) FROM n');
    return $database;
}

function make_sqlite()
{
    return fill_database(new SQLite3(':memory:'));
}

function make_pdo()
{
    return fill_database(new PDO('sqlite::memory:'));
}

function make_curl()
{
    $handle = curl_init('file://' . __FILE__);
    curl_setopt_array($handle, [CURLOPT_RETURNTRANSFER => true, CURLOPT_POSTFIELDS => str_repeat('a', 50000)]);
    curl_exec($handle);
    return $handle;
}

function say_figures($c)
{
    preg_match_all('/^Rss(\w+):\s+(\d+)/m', file_get_contents('/proc/self/status'), $rows);
    $figures = array_combine($rows[1], array_map(fn ($kib) => $kib * 1024, $rows[2]));
    $info = $c->mallinfo2();
    echo json_encode($figures + ['used' => $info->uordblks + $info->hblkhd, 'free' => $info->fordblks]), "\n";
}

$c = FFI::cdef('
    typedef struct {
        size_t arena, ordblks, smblks, hblks, hblkhd, usmblks, fsmblks, uordblks, fordblks, keepcost;
    } info;
    info mallinfo2(void);
    int malloc_trim(size_t);
    void *malloc(size_t);
    void free(void *);
    void *memset(void *, int, size_t);
    int pthread_create(unsigned long *, void *, void *, size_t);
    int pthread_join(unsigned long, void **);
    void *dlsym(void *, const char *);');

// In turns, so that the blocks of different kinds lie among each other.
parse_str(implode('&', array_slice($argv, 1)), $counts);
$kept = [];
for ($i = 0; $i < max([0, ...array_values($counts)]); $i++) {
    foreach ($counts as $kind => $count) {
        if ($i < $count) {
            $kept[$kind][] = MAKERS[$kind]();
        }
    }
}
say_figures($c);
while (($line = fgets(STDIN)) !== false) {
    eval($line);
    say_figures($c);
}
