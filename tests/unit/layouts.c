// Every built-in table is complete and makes sense. The compiler takes a missing field for 0, so
// the files are also read as --layout would read them. Runs from the top of the source.

#include <glob.h>

#include "libcommon/zend/layout/layout_check.h"
#include "libcommon/zend/layout/layout_file.h"
#include "tests/unit/check.h"

static bool is_named(const struct layout *layout, uint32_t opcode, const char *name)
{
	return strcmp(layout->opcode_names[opcode], name) == 0;
}

static void check_table(const char *path)
{
	AUTO(arena_free) struct arena arena = {0};
	struct error err = {0};
	const struct layout *loaded = layout_load(path, &arena, &err);
	if (!loaded)
		fprintf(stderr, "%s\n", err.message);
	CHECK(loaded);

	char name[32];
	snprintf(name, sizeof(name), "/php%u%u.inc", loaded->major, loaded->minor);
	CHECK(str_ends_with(str_from(path), str_from(name)));

	const struct layout *built_in = layout_find(loaded->major, loaded->minor);
	CHECK(built_in && memcmp(built_in, loaded, LAYOUT_FIELD_COUNT * sizeof(uint32_t)) == 0);
	for (uint32_t i = 0; i <= UINT8_MAX; i++)
		CHECK(loaded->opcode_names[i] ? is_named(built_in, i, loaded->opcode_names[i])
		                              : !built_in->opcode_names[i]);
	CHECK(is_named(built_in, built_in->op_do_fcall, "ZEND_DO_FCALL"));
	CHECK(is_named(built_in, built_in->op_handle_exception, "ZEND_HANDLE_EXCEPTION"));
	CHECK(is_named(built_in, built_in->op_call_trampoline, "ZEND_CALL_TRAMPOLINE"));
}

int main(void)
{
	glob_t tables;
	CHECK(glob("libcommon/zend/layout/tables/*.inc", 0, NULL, &tables) == 0);
	for (size_t i = 0; i < tables.gl_pathc; i++)
		check_table(tables.gl_pathv[i]);
	globfree(&tables);
	return EXIT_SUCCESS;
}
