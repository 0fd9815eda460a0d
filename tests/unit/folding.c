#include "libcommon/base/macros.h"
#include "libcommon/trace/fold_path.h"
#include "libcommon/trace/fold_sql.h"
#include "tests/unit/check.h"

typedef void fold_function(struct str text, bool is_cut, struct buffer *out);

static bool is_as_expected(const char *text, struct buffer *folded, const char *expected)
{
	const bool is_right = str_equal(buffer_str(folded), str_from(expected));
	if (!is_right)
		fprintf(stderr, "%s\n  gave %s\n   not %s\n", text, buffer_cstring(folded),
		        expected);
	return is_right;
}

static void statements_lose_their_data_and_keep_their_shape(void)
{
	static const struct {
		enum sql_dialect dialect;
		const char *sql, *shape;
	} cases[] = {
		{SQL_MYSQL, "  SELECT *\n\tFROM items WHERE id = 7 ",
	         "SELECT * FROM items WHERE id = ?"},
		{SQL_MYSQL, "SELECT -1, a-1, a - -1.5e-3, .5, 0xFF, 0b01, 1e9 LIMIT 0,10",
	         "SELECT ?, a-?, a - ?, ?, ?, ?, ? LIMIT ?, ?"},
		{SQL_MYSQL, "a IN ( 1,-2 , 'x', NULL ) AND b IN (3)", "a IN (?) AND b IN (?)"},
		{SQL_MYSQL, "INSERT INTO t (a, b) VALUES (1, NOW()),(2, NOW()), (3, NOW())",
	         "INSERT INTO t (a, b) VALUES (?, NOW())"},
		{SQL_MYSQL, "(a, b) IN ((1, 2), (3, 4))", "(a, b) IN ((?))"},
		{SQL_MYSQL, "f(1, 2 + a)", "f(?, ? + a)"},
		{SQL_MYSQL, "a = 'it\\'s' AND b = \"x\\\"y\" AND `c` = 'd''e\\\\'",
	         "a = ? AND b = ? AND `c` = ?"},
		{SQL_MYSQL, "SELECT N'a', x'0f', _utf8mb4'b', b'1'", "SELECT ?, ?, ?, ?"},
		{SQL_MYSQL, "SELECT /* it's */ a # don't\n, b -- \"\nFROM t", "SELECT a, b FROM t"},
		{SQL_MYSQL, "a = 'x\\' AND b = 'hidden' AND c = 'y\\''", "a = ? ..."},
		{SQL_MYSQL, "a = 'never ends", "a = ? ..."},
		{SQL_MYSQL, "a IS NOT NULL AND b IS TRUE AND c = false",
	         "a IS NOT NULL AND b IS TRUE AND c = ?"},
		{SQL_MYSQL, "SAVEPOINT trans2", "SAVEPOINT trans?"},
		{SQL_MYSQL,
	         "SELECT wp_2_posts.ID, t0.id AS id_1, sha1(a) FROM `log_2026_01` JOIN part_7",
	         "SELECT wp_?_posts.ID, t0.id AS id_1, sha1(a) FROM `log_?_?` JOIN part_?"},
		{SQL_MYSQL, "a = :id AND b IN (:p0, :p1) AND @c := ?",
	         "a = :id AND b IN (?) AND @c := ?"},
		{SQL_POSTGRESQL,
	         "SELECT \"a b\", E'x\\'y', 'z\\', $$it's$$, $t$ $$ $t$, U&'d' FROM \"t\"",
	         "SELECT \"a b\", ?, ?, ?, ?, ? FROM \"t\""},
		{SQL_POSTGRESQL,
	         "a #>> '{b}' = $12::text /* x /* y */ 'z */ AND c = ANY(ARRAY[1,2])",
	         "a #>> ? = ?::text AND c = ANY(ARRAY[?])"},
		{SQL_POSTGRESQL, "DEALLOCATE pdo_stmt_0000000a", "DEALLOCATE pdo_stmt_?"},
		{SQL_SQLITE,
	         "select \"a\" from \"t\" where \"t\".\"b\" = \"u\".\"c\" and \"d\" = \"text\"",
	         "select \"a\" from \"t\" where \"t\".\"b\" = \"u\".\"c\" and \"d\" = ?"},
		{SQL_SQLITE, "insert into \"t\" (\"a\", \"b\") values (\"x\", 'y\\'), (\"z\", 1)",
	         "insert into \"t\" (\"a\", \"b\") values (?)"},
		{SQL_SQLITE, "\"a\" between \"x\" and \"y\" and \"b\" in (\"z\")",
	         "\"a\" between ? and ? and \"b\" in (?)"},
		{SQL_UNKNOWN, "select \"x\" from \"t\" where \"t\".\"a\" = \"y\"",
	         "select ? from \"t\" where \"t\".\"a\" = ?"},
		{SQL_UNKNOWN, "a = 'x\\' AND b = ' hidden '", "a = ? ..."},
		{SQL_UNKNOWN, "a = q'[it's hidden]'", "a = ? ..."},
		{SQL_UNKNOWN, "ALTER USER a IDENTIFIED BY hidden", "ALTER USER a IDENTIFIED BY ?"},
		{SQL_SQLITE, "PRAGMA main.key = hidden", "PRAGMA main.key = ?"},
	};
	bool is_right = true;
	for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
		AUTO(buffer_free) struct buffer out = {0};
		fold_sql(str_from(cases[i].sql), false, cases[i].dialect, &out);
		is_right &= is_as_expected(cases[i].sql, &out, cases[i].shape);
	}
	CHECK(is_right);
}

static void paths_lose_what_varies_and_keep_their_words(void)
{
	static const struct {
		fold_function *fold;
		const char *text, *folded;
	} cases[] = {
		{fold_url_path, "/", "/"},
		{fold_url_path, "/products/17?page=2#top", "/products/{id}"},
		{fold_url_path, "/api/v2/oauth2/getUserProfile/i18n/",
	         "/api/v2/oauth2/getUserProfile/i18n/"},
		{fold_url_path, "/wp-admin/admin-ajax.php", "/wp-admin/admin-ajax.php"},
		{fold_url_path, "/xmlrpc.php", "/xmlrpc.php"},
		{fold_url_path, "/o/123e4567-e89b-12d3-a456-426614174000.json", "/o/{id}.json"},
		{fold_url_path, "/p/17-blue-shirt/post-12", "/p/{id}/post-{id}"},
		{fold_url_path, "/u/ann.lee@example.com/bo%40example.org", "/u/{email}/{email}"},
		{fold_url_path, "/day/2026-12-31;jsessionid=abc/x", "/day/{date}/x"},
		{fold_url_path, "/search/two%20words", "/search/{id}"},
		{fold_url_path, "http://me:pw@example.com/a/1", "/a/{id}"},
		{fold_url, "https://me:p@w@example.com:8443/users/7?key=k",
	         "example.com:8443/users/{id}"},
		{fold_url, "https://me:p/w?x@example.com/a", "example.com/a"},
		{fold_url, "example.com?key=a@b", "example.com"},
		{fold_url, "http://[::1]:80/bot123:AAHdqTcvCH1vGWJx/send", "[::1]:80/{id}/send"},
		{fold_url, "data:text/plain,hidden", "data:"},
		{fold_file_path, "/var/lib/php/sessions/sess_abcdefabcdef",
	         "/var/lib/php/sessions/sess_{id}"},
		{fold_file_path, "/tmp/phpaBcdef", "/tmp/php{id}"},
		{fold_file_path, "/tmp/report.lock", "/tmp/report.lock"},
		{fold_file_path, "/app/vendor/psr/XMLHttpRequestFactory.php",
	         "/app/vendor/psr/XMLHttpRequestFactory.php"},
		{fold_file_path, "cache/3f/ab/3fab54c1d2e3f4a5b6c7d8e9", "cache/{id}/{id}/{id}"},
		{fold_file_path, "logs/laravel-2026-12-31.log", "logs/laravel-{date}.log"},
		{fold_file_path, "compress.zlib://ftp://me:pw@host/a?b",
	         "compress.zlib://ftp://host/a"},
		{fold_file_path, "php://filter/resource=ftp://me:pw@host/", "php://filter/..."},
		{fold_file_path, "/etc/php/8.2/fpm/php.ini", "/etc/php/8.2/fpm/php.ini"},
		{fold_file_path, "/run/php/php8.2-fpm.sock", "/run/php/php8.2-fpm.sock"},
		{fold_file_path, "/opt/node-v20.1.0/bin", "/opt/node-v20.1.0/bin"},
		{fold_file_path, "/bans/10.0.0.7/17/1.2345/12.50.txt",
	         "/bans/{id}/{id}/{id}/{id}.txt"},
		{fold_file_path, "php://input", "php://input"},
		{fold_file_path, "data://text/plain,hidden", "data:"},
		{fold_name, "wp_enqueue_scripts", "wp_enqueue_scripts"},
		{fold_name, "acf/load_field", "acf/load_field"},
		{fold_name, "save_post_17", "save_post_{id}"},
		{fold_name, "transient_feed_9a0364b9e99bb480dd25e1f0284c8555",
	         "transient_feed_{id}"},
		{fold_command, "LANG=C KEY='a b' /usr/bin/convert a.png", "convert"},
		{fold_command, "cd '/a b' && exec 'git' pull", "git"},
		{fold_command, "sudo -p hidden ls", "sudo"},
		{fold_command, "KEY=$(echo hidden) ls", ""},
		{fold_command, "KEY=$'a\\' hidden ' ls", ""},
		{fold_command, "sleep 1", "sleep"},
	};
	bool is_right = true;
	for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
		AUTO(buffer_free) struct buffer out = {0};
		cases[i].fold(str_from(cases[i].text), false, &out);
		is_right &= is_as_expected(cases[i].text, &out, cases[i].folded);
	}
	CHECK(is_right);
}

int main(void)
{
	paths_lose_what_varies_and_keep_their_words();
	statements_lose_their_data_and_keep_their_shape();
	return EXIT_SUCCESS;
}
