#include "libcommon/trace/fold_sql.h"

#include "libcommon/base/macros.h"
#include "libcommon/base/scan.h"

enum {
	MAX_NESTING = 32, // deeper brackets are copied, but their rows are not compared
	MAX_KEYWORD = 10,
	SERIAL_DIGITS = 4, // so many digits in one part of a name are a date, a counter or a hash
};

static const char ellipsis[] = " ...";

// What a token says of the one after it.
enum token {
	TOKEN_OTHER,
	TOKEN_OPERAND,  // a name or a closing bracket: a sign after it is an operator
	TOKEN_VALUE,    // the same, and it was written as a placeholder
	TOKEN_OPERATOR, // a value may follow
	TOKEN_OPEN,
	TOKEN_COMMA,
	TOKEN_DOT,
	TOKEN_CLAUSE,    // a keyword that an expression follows
	TOKEN_TABLE,     // one that a table follows
	TOKEN_FROM,      // the same, except in TRIM(a FROM b) and IS DISTINCT FROM
	TOKEN_SAVEPOINT, // one that a numbered name follows
	TOKEN_IS,
	TOKEN_NOT,
	TOKEN_BETWEEN,
	TOKEN_AND,
	TOKEN_DISTINCT,
	TOKEN_IDENTIFIED,
	TOKEN_BY,
	TOKEN_BOOLEAN,
	TOKEN_NULL,
	TOKEN_VALUES,
	TOKEN_PRAGMA,
};

struct bracket {
	size_t start;      // in the output
	size_t row_start;  // of the brackets that ended just before ", " and this one
	bool follows_row;  // there are such brackets
	bool holds_values; // of VALUES, IN or a function
};

struct folder {
	const char *at, *end;
	enum sql_dialect dialect;
	struct buffer *out;
	size_t start; // of the shape in `out`
	enum token last, before_last;
	bool wants_space, is_in_between, is_in_values;
	bool is_in_pragma; // whose value, such as a database's key, may be a bare word
	bool is_stopped;
	// Where the output stood after the first literal whose end depends on a server's settings.
	size_t doubt;
	size_t depth;
	struct bracket brackets[MAX_NESTING];
	size_t closed_start, closed_end; // of the last brackets to close
	size_t value_end;                // of the last value that started an item of a list
};

enum sql_dialect sql_dialect_named(struct str driver)
{
	if (str_equal(driver, STR("mysql")))
		return SQL_MYSQL;
	if (str_equal(driver, STR("pgsql")))
		return SQL_POSTGRESQL;
	return str_equal(driver, STR("sqlite")) ? SQL_SQLITE : SQL_UNKNOWN;
}

static bool starts_word(char byte)
{
	return (uint8_t)((byte | 0x20) - 'a') < 26 || byte == '_' || (uint8_t)byte >= 0x80;
}

static bool is_in_word(char byte)
{
	return starts_word(byte) || scan_is_digit(byte) || byte == '$';
}

static bool is_blank(char byte)
{
	return (uint8_t)byte <= ' ' || byte == 0x7f;
}

static char peek(const struct folder *f, size_t ahead)
{
	return (char)((size_t)(f->end - f->at) > ahead ? f->at[ahead] : '\0');
}

static enum token keyword_token(struct str word)
{
	static const struct {
		char name[MAX_KEYWORD + 1];
		uint8_t token;
	} keywords[] = {
		{"and", TOKEN_AND},
		{"between", TOKEN_BETWEEN},
		{"by", TOKEN_BY},
		{"deallocate", TOKEN_SAVEPOINT},
		{"default", TOKEN_NULL},
		{"distinct", TOKEN_DISTINCT},
		{"else", TOKEN_OPERATOR},
		{"escape", TOKEN_OPERATOR},
		{"exists", TOKEN_TABLE},
		{"false", TOKEN_BOOLEAN},
		{"from", TOKEN_FROM},
		{"glob", TOKEN_OPERATOR},
		{"having", TOKEN_CLAUSE},
		{"identified", TOKEN_IDENTIFIED},
		{"in", TOKEN_OPERATOR},
		{"interval", TOKEN_OPERATOR},
		{"into", TOKEN_TABLE},
		{"is", TOKEN_IS},
		{"join", TOKEN_TABLE},
		{"like", TOKEN_OPERATOR},
		{"limit", TOKEN_OPERATOR},
		{"match", TOKEN_OPERATOR},
		{"not", TOKEN_NOT},
		{"null", TOKEN_NULL},
		{"offset", TOKEN_OPERATOR},
		{"on", TOKEN_CLAUSE},
		{"or", TOKEN_CLAUSE},
		{"pragma", TOKEN_PRAGMA},
		{"regexp", TOKEN_OPERATOR},
		{"release", TOKEN_SAVEPOINT},
		{"savepoint", TOKEN_SAVEPOINT},
		{"select", TOKEN_CLAUSE},
		{"table", TOKEN_TABLE},
		{"then", TOKEN_OPERATOR},
		{"to", TOKEN_SAVEPOINT},
		{"true", TOKEN_BOOLEAN},
		{"update", TOKEN_TABLE},
		{"values", TOKEN_VALUES},
		{"when", TOKEN_OPERATOR},
		{"where", TOKEN_CLAUSE},
	};
	if (word.len > MAX_KEYWORD)
		return TOKEN_OPERAND;
	char lower[MAX_KEYWORD + 1] = {0};
	for (size_t i = 0; i < word.len; i++)
		lower[i] = ascii_lower(word.data[i]);
	for (size_t i = 0; i < ARRAY_LENGTH(keywords) && keywords[i].name[0] <= lower[0]; i++)
		if (keywords[i].name[0] == lower[0] &&
		    memcmp(keywords[i].name, lower, sizeof(lower)) == 0)
			return keywords[i].token;
	return TOKEN_OPERAND;
}

static void begin_token(struct folder *f, enum token token)
{
	if ((f->wants_space || f->last == TOKEN_COMMA) && f->last != TOKEN_OPEN &&
	    f->out->len > f->start)
		buffer_add_char(f->out, ' ');
	f->wants_space = false;
	f->before_last = f->last;
	f->last = token;
}

static bool starts_item(const struct folder *f)
{
	return f->depth > 0 && (f->last == TOKEN_OPEN || f->last == TOKEN_COMMA);
}

// Whether a comma or a closing bracket comes next, or nothing.
static bool ends_item(const struct folder *f)
{
	const char *at = f->at;
	while (at < f->end && is_blank(*at))
		at++;
	return at == f->end || *at == ',' || *at == ')' || *at == ']';
}

static void add_value(struct folder *f, struct str text)
{
	const bool is_item = starts_item(f);
	begin_token(f, TOKEN_VALUE);
	if (is_item && f->value_end && f->value_end + 2 == f->out->len && ends_item(f)) {
		f->out->len = f->value_end;
		return;
	}
	buffer_add_str(f->out, text);
	f->value_end = is_item ? f->out->len : 0;
}

// The text makes no sense as it was read, so what followed a doubtful quote may have been data.
static void stop(struct folder *f)
{
	f->is_stopped = true;
	if (f->doubt && f->doubt < f->out->len) {
		f->out->len = f->doubt;
		f->depth = 0;
	}
}

// Passes over quoted text. False if it has no end.
static bool skip_quoted(struct folder *f, bool has_escapes, bool *is_doubtful)
{
	const char quote = *f->at++;
	for (const char *found; (found = memchr(f->at, quote, (size_t)(f->end - f->at)));) {
		size_t backslashes = 0;
		while (found - backslashes > f->at && *(found - backslashes - 1) == '\\')
			backslashes++;
		f->at = found + 1;
		*is_doubtful |= backslashes % 2;
		if (backslashes % 2 && has_escapes)
			continue;
		if (peek(f, 0) != quote)
			return true;
		f->at++;
	}
	f->at = f->end;
	return false;
}

static void read_string(struct folder *f, bool has_escapes)
{
	bool is_doubtful = false;
	const bool is_whole = skip_quoted(f, has_escapes, &is_doubtful);
	add_value(f, STR("?"));
	if (is_doubtful && !f->doubt && f->dialect != SQL_SQLITE)
		f->doubt = f->out->len;
	// A word right after a quote is how a string looks whose start was taken for an end.
	const bool is_glued = is_in_word(peek(f, 0));
	if (!is_whole || (f->doubt && (is_glued || f->dialect == SQL_UNKNOWN)))
		stop(f);
}

// Adds a name without the numbers that tell tables or savepoints of one kind apart.
static void add_name(struct folder *f, struct str name, enum token before)
{
	const bool is_table = before == TOKEN_TABLE || before == TOKEN_FROM;
	for (size_t from = 0, to = 0; from < name.len; from = to) {
		size_t digits = 0;
		for (; to < name.len && name.data[to] != '_'; to++)
			digits += scan_is_digit(name.data[to]);
		struct str part = {name.data + from, to - from};
		const bool is_number = digits > 0 && digits == part.len && from > 0;
		size_t kept = part.len;
		if (digits >= SERIAL_DIGITS || (digits && before == TOKEN_SAVEPOINT)) {
			for (kept = 0; !scan_is_digit(part.data[kept]);)
				kept++;
			// The letters before the first digit of a hash are part of it.
			if (kept + digits < part.len && from > 0)
				kept = 0;
		} else if (is_number && (is_table || to + 1 < name.len)) {
			kept = 0;
		}
		char *text = buffer_reserve(f->out, part.len + 2);
		for (size_t i = 0; i < kept; i++)
			text[i] = (char)(is_blank(part.data[i]) ? ' ' : part.data[i]);
		f->out->len += kept;
		if (kept < part.len)
			buffer_add_char(f->out, '?');
		if (to < name.len)
			buffer_add_char(f->out, name.data[to++]);
	}
}

static bool is_plain_name(struct str name)
{
	for (size_t i = 0; i < name.len; i++)
		if (!is_in_word(name.data[i]) && name.data[i] != '?')
			return false;
	return name.len > 0 && !scan_is_digit(name.data[0]);
}

// MySQL takes double quotes for a string unless told otherwise, and SQLite does if no column has
// that name. So there the place decides. `f->at` is after the closing quote.
static bool is_quoted_name(const struct folder *f, struct str name)
{
	if (f->dialect == SQL_POSTGRESQL)
		return true;
	if (!is_plain_name(name))
		return false;
	if (f->last == TOKEN_DOT || (peek(f, 0) == '.' && peek(f, 1) != '.') ||
	    f->last == TOKEN_TABLE)
		return true;
	if (f->last == TOKEN_FROM)
		return f->before_last != TOKEN_DISTINCT &&
		       (f->depth == 0 || f->dialect == SQL_SQLITE);
	if (f->dialect != SQL_SQLITE || f->last == TOKEN_OPERATOR || f->last == TOKEN_IS ||
	    f->last == TOKEN_BETWEEN || (f->last == TOKEN_NOT && f->before_last == TOKEN_IS))
		return false;
	return !starts_item(f) ||
	       (f->depth <= MAX_NESTING && !f->brackets[f->depth - 1].holds_values);
}

static void read_quoted(struct folder *f)
{
	const char *open = f->at;
	bool is_doubtful = false;
	const bool is_whole = skip_quoted(f, false, &is_doubtful);
	const struct str name = {open + 1, is_whole ? (size_t)(f->at - open) - 2 : 0};
	if (*open == '"' && f->dialect != SQL_POSTGRESQL && !is_quoted_name(f, name)) {
		f->at = open;
		read_string(f, f->dialect != SQL_SQLITE);
	} else if (!is_whole) {
		stop(f);
	} else {
		begin_token(f, TOKEN_OPERAND);
		buffer_add_char(f->out, *open);
		add_name(f, name, f->before_last);
		buffer_add_char(f->out, *open);
	}
}

static struct str take_word(struct folder *f)
{
	const char *from = f->at++;
	while (f->at < f->end && (is_in_word(*f->at) || *f->at == '?'))
		f->at++;
	return (struct str){from, (size_t)(f->at - from)};
}

// N'', E'', X'', B'', _utf8'' and U&''. False if the word is no such prefix.
static bool read_prefixed_string(struct folder *f, struct str word)
{
	const char letter = (char)(word.len == 1 ? ascii_lower(word.data[0]) : '\0');
	if (letter == 'u' && peek(f, 0) == '&' && peek(f, 1) == '\'')
		f->at++;
	if (peek(f, 0) != '\'')
		return false;
	if (letter == 'q' || str_equal_but_for_case(word, STR("nq"))) {
		// Oracle's q'[...]' may hold bare quotes.
		add_value(f, STR("?"));
		stop(f);
		return true;
	}
	if (word.data[0] != '_' && !(letter && strchr("nexbu", letter)))
		return false;
	read_string(f, f->dialect == SQL_MYSQL || (letter == 'e' && f->dialect != SQL_SQLITE));
	return true;
}

static void read_word(struct folder *f)
{
	const struct str word = take_word(f);
	if (read_prefixed_string(f, word))
		return;
	enum token token = f->last == TOKEN_DOT ? TOKEN_OPERAND : keyword_token(word);
	const bool is_password =
		(f->last == TOKEN_BY && f->before_last == TOKEN_IDENTIFIED) ||
		(f->is_in_pragma && (f->last == TOKEN_OPERATOR || f->last == TOKEN_OPEN));
	f->is_in_pragma |= token == TOKEN_PRAGMA && f->out->len == f->start;
	if (is_password || (token == TOKEN_NULL && starts_item(f) && ends_item(f)) ||
	    (token == TOKEN_BOOLEAN && f->last != TOKEN_IS && f->last != TOKEN_NOT)) {
		add_value(f, STR("?"));
		return;
	}
	if (token == TOKEN_AND)
		token = f->is_in_between ? TOKEN_OPERATOR : TOKEN_CLAUSE;
	if (token == TOKEN_BETWEEN || token == TOKEN_OPERATOR)
		f->is_in_between = token == TOKEN_BETWEEN;
	if (f->depth == 0)
		f->is_in_values = token == TOKEN_VALUES;
	begin_token(f, token);
	add_name(f, word, f->before_last);
}

static bool starts_number(const struct folder *f, size_t ahead)
{
	return scan_is_digit(peek(f, ahead)) ||
	       (peek(f, ahead) == '.' && scan_is_digit(peek(f, ahead + 1)));
}

static void read_number(struct folder *f)
{
	const bool is_hex = ascii_lower(peek(f, 1)) == 'x';
	for (f->at++; f->at < f->end; f->at++) {
		const bool is_exponent_sign = (*f->at == '-' || *f->at == '+') && !is_hex &&
		                              ascii_lower(f->at[-1]) == 'e' &&
		                              scan_is_digit(peek(f, 1));
		if (!is_in_word(*f->at) && *f->at != '.' && !is_exponent_sign)
			break;
	}
	add_value(f, STR("?"));
}

// :name, which stays unless it is one of :id0, :id1 and so on.
static void read_named_placeholder(struct folder *f)
{
	const struct str name = take_word(f);
	bool has_digit = false;
	for (size_t i = 0; i < name.len; i++)
		has_digit |= scan_is_digit(name.data[i]);
	add_value(f, has_digit ? STR("?") : name);
}

// PostgreSQL's $tag$...$tag$. False if none starts here.
static bool read_dollar_string(struct folder *f)
{
	size_t len = 1;
	while (starts_word(peek(f, len)) || scan_is_digit(peek(f, len)))
		len++;
	if (peek(f, len++) != '$' || f->dialect == SQL_MYSQL || f->dialect == SQL_SQLITE)
		return false;
	const char *close = memmem(f->at + len, (size_t)(f->end - f->at) - len, f->at, len);
	f->at = close ? close + len : f->end;
	add_value(f, STR("?"));
	if (!close)
		stop(f);
	return true;
}

static void skip_line_comment(struct folder *f, bool is_certain)
{
	for (; f->at < f->end && *f->at != '\n'; f->at++)
		// If this is no comment, a literal may start in it and go on in the next line.
		if (!is_certain &&
		    (*f->at == '\'' || *f->at == '"' || *f->at == '$' || *f->at == '*'))
			stop(f);
	f->wants_space = true;
}

static void skip_block_comment(struct folder *f)
{
	// MySQL runs what is in /*! */, so a string in there can hold the comment's end.
	const bool is_code = peek(f, 2) == '!' || (peek(f, 2) == 'M' && peek(f, 3) == '!');
	f->at += 2;
	for (size_t depth = 1; depth > 0;) {
		const bool opens = peek(f, 0) == '/' && peek(f, 1) == '*';
		if (f->at == f->end || (opens && f->dialect == SQL_UNKNOWN) ||
		    (is_code && (*f->at == '\'' || *f->at == '"'))) {
			stop(f);
			return;
		}
		const bool nests = opens && f->dialect == SQL_POSTGRESQL;
		const bool closes = *f->at == '*' && peek(f, 1) == '/';
		depth = depth + nests - closes;
		f->at += nests || closes ? 2 : 1;
	}
	f->wants_space = true;
}

static bool skip_comment(struct folder *f)
{
	const bool may_be_mysql = f->dialect == SQL_MYSQL || f->dialect == SQL_UNKNOWN;
	const bool has_dashes = *f->at == '-' && peek(f, 1) == '-';
	if (*f->at == '/' && peek(f, 1) == '*')
		skip_block_comment(f);
	else if (has_dashes && (is_blank(peek(f, 2)) || !may_be_mysql))
		skip_line_comment(f, true);
	else if ((*f->at == '#' && may_be_mysql) || (has_dashes && f->dialect == SQL_UNKNOWN))
		skip_line_comment(f, f->dialect == SQL_MYSQL);
	else
		return false;
	return true;
}

static void open_bracket(struct folder *f)
{
	const bool follows_row = f->last == TOKEN_COMMA && f->closed_end + 1 == f->out->len &&
	                         f->closed_end > f->closed_start;
	// After INTO and a table come its columns.
	const bool is_call = f->last == TOKEN_OPERAND && f->before_last != TOKEN_TABLE;
	const bool holds_values = is_call || f->last == TOKEN_OPERATOR || f->is_in_values ||
	                          (starts_item(f) && f->depth <= MAX_NESTING &&
	                           f->brackets[f->depth - 1].holds_values);
	begin_token(f, TOKEN_OPEN);
	if (f->depth < MAX_NESTING)
		f->brackets[f->depth] =
			(struct bracket){f->out->len, f->closed_start, follows_row, holds_values};
	f->depth++;
	buffer_add_char(f->out, *f->at++);
}

// Removes the text from the bracket on, if it repeats the row before as far as it goes.
static bool drop_repeated_row(struct folder *f, const struct bracket *bracket)
{
	if (!bracket->follows_row)
		return false;
	const struct str row = {f->out->data + bracket->start, f->out->len - bracket->start};
	const struct str before = {f->out->data + bracket->row_start,
	                           bracket->start - 2 - bracket->row_start};
	if (!str_starts_with(before, row))
		return false;
	f->out->len = bracket->start - 2;
	f->doubt = MIN(f->doubt, f->out->len);
	return true;
}

static void close_bracket(struct folder *f)
{
	f->wants_space = false;
	begin_token(f, TOKEN_OPERAND);
	buffer_add_char(f->out, *f->at++);
	f->value_end = 0;
	if (f->depth == 0 || --f->depth >= MAX_NESTING)
		return;
	const struct bracket *bracket = &f->brackets[f->depth];
	f->closed_start = drop_repeated_row(f, bracket) ? bracket->row_start : bracket->start;
	f->closed_end = f->out->len;
}

static void read_punctuation(struct folder *f)
{
	const char byte = *f->at;
	const bool follows_operand = f->last == TOKEN_OPERAND || f->last == TOKEN_VALUE;
	if ((byte == '-' || byte == '+') && !follows_operand && starts_number(f, 1)) {
		f->at++;
		read_number(f);
		return;
	}
	if (byte == ',')
		f->wants_space = false;
	begin_token(f, byte == ',' ? TOKEN_COMMA : byte == '.' ? TOKEN_DOT : TOKEN_OPERATOR);
	const size_t len = byte == ':' && peek(f, 1) == ':' ? 2 : 1;
	buffer_add(f->out, f->at, len);
	f->at += len;
	if (byte == '\\' && f->doubt)
		stop(f);
}

static void read_token(struct folder *f)
{
	const char byte = *f->at;
	if (is_blank(byte)) {
		f->wants_space = true;
		f->at++;
	} else if (starts_word(byte)) {
		read_word(f);
	} else if (starts_number(f, 0)) {
		read_number(f);
	} else if (byte == '\'') {
		read_string(f, f->dialect == SQL_MYSQL);
	} else if (byte == '"' || byte == '`') {
		read_quoted(f);
	} else if (byte == '(' || byte == '[') {
		open_bracket(f);
	} else if (byte == ')' || byte == ']') {
		close_bracket(f);
	} else if (byte == '$' && read_dollar_string(f)) {
		return;
	} else if (byte == '?' || (byte == '$' && scan_is_digit(peek(f, 1)))) {
		for (f->at++; scan_is_digit(peek(f, 0));)
			f->at++;
		add_value(f, STR("?"));
	} else if (byte == ':' && starts_word(peek(f, 1))) {
		read_named_placeholder(f);
	} else if (!skip_comment(f)) {
		read_punctuation(f);
	}
}

// Ends a shape that is not whole, in a way that depends little on where a list was cut.
static void add_ellipsis(struct folder *f)
{
	struct buffer *out = f->out;
	for (size_t depth = MIN(f->depth, MAX_NESTING); depth > 0; depth--)
		if (f->brackets[depth - 1].start < out->len)
			drop_repeated_row(f, &f->brackets[depth - 1]);
	const size_t limit = f->start + FOLDED_SQL_MAX - strlen(ellipsis);
	if (out->len > limit)
		for (out->len = limit; out->len > f->start && out->data[out->len] != ' ';)
			out->len--;
	while (out->len > f->start && strchr(", ", out->data[out->len - 1]))
		out->len--;
	buffer_add_str(out, str_from(out->len > f->start ? ellipsis : ellipsis + 1));
}

void fold_sql(struct str sql, bool is_cut, enum sql_dialect dialect, struct buffer *out)
{
	if (sql.len == 0)
		return;
	// The last word may be the start of a literal: a prefix, a dollar quote's tag, or a sign.
	while (is_cut && sql.len > 0 &&
	       (is_in_word(sql.data[sql.len - 1]) || sql.data[sql.len - 1] == '-'))
		sql.len--;
	struct folder f = {.at = sql.data,
	                   .end = sql.data + sql.len,
	                   .dialect = dialect,
	                   .out = out,
	                   .start = out->len};
	while (f.at < f.end && !f.is_stopped) {
		read_token(&f);
		if (out->len - f.start > FOLDED_SQL_MAX)
			stop(&f);
	}
	// Without the end of the text, nothing confirms how a doubtful quote was read.
	if (is_cut)
		stop(&f);
	if (f.is_stopped)
		add_ellipsis(&f);
}
