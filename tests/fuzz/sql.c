// Statements, folded in every dialect.

#include "libcommon/trace/fold_sql.h"
#include "tests/fuzz/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(buffer_free) struct buffer shape = {0};
	buffer_add_char(&shape, '>');
	for (enum sql_dialect dialect = 0; dialect < SQL_DIALECT_COUNT; dialect++) {
		for (int is_cut = 0; is_cut <= 1; is_cut++) {
			shape.len = 1;
			fold_sql(fuzz_str(data, size), is_cut, dialect, &shape);
			FUZZ_CHECK(shape.len >= 1 && shape.len <= 1 + FOLDED_SQL_MAX);
			FUZZ_CHECK(shape.data[0] == '>' && !memchr(shape.data, '\n', shape.len));
			// Only a quoted name may have a quote in it.
			FUZZ_CHECK(!memchr(shape.data, '\'', shape.len) ||
			           memchr(shape.data, '"', shape.len) ||
			           memchr(shape.data, '`', shape.len));
		}
	}
	fuzz_accepted++;
	return 0;
}
