#include "libcommon/base/buffer.h"
#include "libcommon/trace/frame.h"
#include "tests/unit/check.h"

static void numbers_print_as_printf_prints_them(void)
{
	const int64_t values[] = {0, 9, 10, -1, 99999, 100000, INT64_MAX, INT64_MIN};
	for (size_t i = 0; i < ARRAY_LENGTH(values); i++) {
		char expected[32];
		snprintf(expected, sizeof(expected), "%lld", (long long)values[i]);
		AUTO(buffer_free) struct buffer text = {0};
		buffer_add_int(&text, values[i]);
		CHECK(str_equal(buffer_str(&text), str_from(expected)));
	}
}

static void a_table_keeps_items_whose_hashes_collide(void)
{
	AUTO(table_free) struct table table = {0};
	int items[1000];
	for (size_t i = 0; i < ARRAY_LENGTH(items); i++)
		table_add(&table, i % 10, &items[i]);

	size_t found = 0;
	struct table_probe probe = table_probe(&table, 7);
	for (const int *item; (item = table_next(&probe)); found++)
		CHECK((item - items) % 10 == 7);
	CHECK(found == 100);

	table_clear(&table);
	probe = table_probe(&table, 7);
	CHECK(!table_next(&probe));
}

static void frames_keep_their_address_as_the_table_grows(void)
{
	AUTO(frame_table_free) struct frame_table table = {0};
	struct frame wanted = {.function = STR("f"), .file = STR("/a.php")};
	const struct frame *first = frame_table_intern(&table, &wanted);
	for (wanted.line = 1; wanted.line < 50000; wanted.line++)
		CHECK(frame_table_intern(&table, &wanted)->id == wanted.line);

	wanted.line = 0;
	CHECK(frame_table_intern(&table, &wanted) == first);
	wanted.opcode = STR("ZEND_ECHO");
	CHECK(frame_table_intern(&table, &wanted) != first);

	frame_table_reset(&table);
	CHECK(table.generation == 1 && frame_table_bytes(&table) == 0);
}

int main(void)
{
	numbers_print_as_printf_prints_them();
	a_table_keeps_items_whose_hashes_collide();
	frames_keep_their_address_as_the_table_grows();
	return EXIT_SUCCESS;
}
