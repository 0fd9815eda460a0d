// Plants secrets in seeded statements and URLs, and looks for them in what is folded.

#include "libcommon/base/scan.h"
#include "libcommon/trace/fold_path.h"
#include "libcommon/trace/fold_sql.h"
#include "tests/unit/check.h"

// Only data has these in it.
#define SECRET "Z"
#define SECRET_DIGIT "7"

#define PICK(choices) (choices)[roll(ARRAY_LENGTH(choices))]

enum {
	STATEMENTS = 1500,
	TOKENS = 20000,
};

static size_t roll(size_t sides)
{
	static uint64_t state = 1;
	state = state * 6364136223846793005 + 1442695040888963407;
	return (size_t)(state >> 33) % sides;
}

static void add(struct buffer *out, const char *text)
{
	buffer_add_str(out, str_from(text));
}

// `escape` is what goes before a quote in it: a backslash, or the quote again.
static void add_string(struct buffer *out, const char *prefix, char quote, char escape)
{
	static const char *const parts[] = {SECRET,       (" " SECRET " "),
	                                    SECRET_DIGIT, "'",
	                                    "\"",         "\\",
	                                    "`",          "-- ",
	                                    "/*",         "*/",
	                                    "#",          "\n",
	                                    "$$",         ")",
	                                    ",",          " "};
	add(out, prefix);
	buffer_add_char(out, quote);
	for (size_t count = roll(6); count > 0; count--) {
		const char *part = PICK(parts);
		if (*part == quote || (*part == '\\' && escape == '\\'))
			buffer_add_char(out, escape);
		add(out, part);
	}
	buffer_add_char(out, quote);
}

static void add_literal(struct buffer *out, enum sql_dialect dialect)
{
	static const char *const numbers[] = {"7", "-77", "7.7", ".7", "7e-7", "0x7f", "X'77'"};
	const bool is_special = roll(3) == 0;
	if (roll(3) == 0)
		add(out, PICK(numbers));
	else if (dialect == SQL_MYSQL)
		add_string(out, roll(4) ? "" : "_utf8", is_special ? '"' : '\'', '\\');
	else if (!is_special)
		add_string(out, "", '\'', '\'');
	else if (dialect == SQL_SQLITE)
		add_string(out, "", '"', '"');
	else if (roll(2))
		add_string(out, "E", '\'', '\\');
	else
		add(out, roll(2) ? "$$ ' " SECRET "$$" : "$t$ $$ " SECRET " $t$");
}

static void add_statement(struct buffer *out, enum sql_dialect dialect)
{
	static const char *const blanks[] = {" ", " ", "\n\t", " /* '" SECRET " */ ",
	                                     " -- \"" SECRET "\n"};
	static const char *const tests[] = {"a = ", "`b`<>", "c LIKE ", "d IN (", "lower(e) = f("};
	add(out, "SELECT a FROM t WHERE");
	for (size_t count = 1 + roll(4); count > 0; count--) {
		add(out, PICK(blanks));
		const char *test = PICK(tests);
		add(out, test);
		add_literal(out, dialect);
		const bool is_list = str_ends_with(str_from(test), STR("("));
		for (size_t items = is_list ? roll(4) : 0; items > 0; items--) {
			add(out, ",");
			add_literal(out, dialect);
		}
		add(out, is_list ? ")" : "");
		add(out, count > 1 ? " AND" : " ORDER BY a");
	}
}

static bool hides(struct str text, struct buffer *folded)
{
	const bool is_hidden = !scan_contains(buffer_str(folded), STR(SECRET)) &&
	                       !scan_contains(buffer_str(folded), STR(SECRET_DIGIT));
	if (!is_hidden)
		fprintf(stderr, "%.*s\n  gave %s\n", (int)text.len, text.data,
		        buffer_cstring(folded));
	folded->len = 0;
	return is_hidden;
}

static void no_literal_shows_wherever_a_statement_is_cut(enum sql_dialect dialect)
{
	AUTO(buffer_free) struct buffer sql = {0};
	AUTO(buffer_free) struct buffer shape = {0};
	AUTO(buffer_free) struct buffer again = {0};
	for (int i = 0; i < STATEMENTS; i++) {
		sql.len = again.len = 0;
		add_statement(&sql, dialect);
		fold_sql(buffer_str(&sql), false, dialect, &shape);
		CHECK(str_ends_with(buffer_str(&shape), STR(" ORDER BY a")));
		fold_sql(buffer_str(&shape), false, dialect, &again);
		CHECK(str_equal(buffer_str(&shape), buffer_str(&again)));
		CHECK(hides(buffer_str(&sql), &shape));
		for (struct str cut = buffer_str(&sql); cut.len > 0; cut.len--) {
			fold_sql(cut, cut.len < sql.len, dialect, &shape);
			CHECK(hides(cut, &shape));
			fold_sql(cut, cut.len < sql.len, SQL_UNKNOWN, &shape);
			CHECK(hides(cut, &shape));
		}
	}
}

static void no_credential_shows_wherever_a_url_is_cut(void)
{
	static const char *const schemes[] = {"http://", "ftp://", "HTTPS://"};
	static const char *const users[] = {"",
	                                    SECRET "@",
	                                    "me:" SECRET "@",
	                                    SECRET ":77@",
	                                    "me:" SECRET "@" SECRET "@",
	                                    "me:" SECRET "/" SECRET "@",
	                                    "me:" SECRET "#?" SECRET "@"};
	static const char *const rests[] = {"",
	                                    "/",
	                                    "/a/77",
	                                    "/a?k=" SECRET,
	                                    "?" SECRET "@" SECRET "/",
	                                    "/a#" SECRET,
	                                    "/a;s=" SECRET "/b",
	                                    "/" SECRET "@b.example/c"};
	AUTO(buffer_free) struct buffer url = {0};
	AUTO(buffer_free) struct buffer folded = {0};
	for (int i = 0; i < STATEMENTS; i++) {
		url.len = 0;
		add(&url, PICK(schemes));
		add(&url, PICK(users));
		add(&url, roll(2) ? "host" : "host:80");
		add(&url, PICK(rests));
		fold_url(buffer_str(&url), false, &folded);
		CHECK(str_starts_with(buffer_str(&folded), STR("host")));
		for (struct str cut = buffer_str(&url); cut.len > 0; cut.len--) {
			fold_url(cut, cut.len < url.len, &folded);
			fold_url_path(cut, cut.len < url.len, &folded);
			fold_file_path(cut, cut.len < url.len, &folded);
			CHECK(hides(cut, &folded));
		}
	}
}

static size_t count_tokens_kept(const char *alphabet, size_t len)
{
	AUTO(buffer_free) struct buffer path = {0};
	AUTO(buffer_free) struct buffer folded = {0};
	size_t kept = 0;
	for (int i = 0; i < TOKENS; i++) {
		path.len = folded.len = 0;
		add(&path, "/reset/");
		for (size_t at = 0; at < len; at++)
			buffer_add_char(&path, alphabet[roll(strlen(alphabet))]);
		fold_url_path(buffer_str(&path), false, &folded);
		kept += !str_equal(buffer_str(&folded), STR("/reset/{id}"));
	}
	return kept;
}

// Chance can spell words, but not for as long as a credential is.
static void random_tokens_become_ids(void)
{
#define LOWER "abcdefghijklmnopqrstuvwxyz0123456789"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	CHECK(count_tokens_kept("0123456789abcdef", 8) == 0);
	CHECK(count_tokens_kept(LOWER, 26) == 0);
	CHECK(count_tokens_kept(LOWER UPPER, 20) == 0);
	CHECK(count_tokens_kept(LOWER UPPER "-_", 22) == 0);
	CHECK(count_tokens_kept(LOWER UPPER, 10) < TOKENS / 100);
}

int main(void)
{
	no_literal_shows_wherever_a_statement_is_cut(SQL_MYSQL);
	no_literal_shows_wherever_a_statement_is_cut(SQL_POSTGRESQL);
	no_literal_shows_wherever_a_statement_is_cut(SQL_SQLITE);
	no_credential_shows_wherever_a_url_is_cut();
	random_tokens_become_ids();
	return EXIT_SUCCESS;
}
