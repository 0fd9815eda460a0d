// The shape of an SQL statement: its text without the data in it.
//
// Every literal and numbered placeholder becomes `?`, and so does a run of them in brackets.
// Repeated rows become one, comments go, and white space becomes single spaces. The numbers of
// savepoints and of tables (`wp_2_posts`, `log_2026_01`) become `?` too. Where the text could be
// read in two ways and one of them would show data, the shape ends there with "...".
#pragma once

#include "libcommon/base/buffer.h"

// They differ in what a double quote, a backslash, `#` and `$$` mean.
enum sql_dialect {
	SQL_UNKNOWN, // hides whatever is data in any dialect, and so most names in double quotes
	SQL_MYSQL,
	SQL_POSTGRESQL,
	SQL_SQLITE,
	SQL_DIALECT_COUNT,
};

enum {
	FOLDED_SQL_MAX = 2048,
};

// The dialect of a PDO driver, such as "mysql", "pgsql" or "sqlite".
enum sql_dialect sql_dialect_named(struct str driver);

// Adds at most FOLDED_SQL_MAX bytes. `is_cut` says that `sql` is only the start of the statement.
void fold_sql(struct str sql, bool is_cut, enum sql_dialect dialect, struct buffer *out);
