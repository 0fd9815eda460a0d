#include <locale.h>
#include <wchar.h>

#include "libcommon/base/byte_reader.h"
#include "libcommon/base/id_cache.h"
#include "libcommon/base/utf8.h"
#include "tests/unit/check.h"

static void utf8_agrees_with_the_c_library(void)
{
	CHECK(setlocale(LC_CTYPE, "C.UTF-8"));
	AUTO(buffer_free) struct buffer ours = {0};
	for (uint32_t code_point = 0; code_point < UTF8_INVALID; code_point++) {
		if (utf8_is_surrogate(code_point))
			continue;
		char bytes[16];
		struct str theirs = {bytes, wcrtomb(bytes, (wchar_t)code_point, &(mbstate_t){0})};
		ours.len = 0;
		utf8_add(&ours, code_point);
		CHECK(str_equal(buffer_str(&ours), theirs));
		CHECK(utf8_next(&theirs) == code_point && theirs.len == 0);
	}
}

static void malformed_utf8_costs_one_byte(void)
{
	const struct str cases[] = {
		STR("\x80"),         STR("\xc0\xaf"),         STR("\xe2\x82"), STR("\xe2\x28\xa1"),
		STR("\xed\xa0\x80"), STR("\xf4\x90\x80\x80"), STR("\xff"),
	};
	for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
		struct str rest = cases[i];
		CHECK(utf8_next(&rest) == UTF8_INVALID && rest.len == cases[i].len - 1);
	}
}

static void varints_of_every_size_read_back_and_never_past_the_end(void)
{
	AUTO(buffer_free) struct buffer bytes = {0};
	for (unsigned bits = 0; bits < 64; bits++) {
		const uint64_t value = (UINT64_C(1) << bits) - 1;
		bytes.len = 0;
		buffer_add_varint(&bytes, value);
		const size_t size = bytes.len;
		CHECK(size == MAX((bits + 6) / 7, 1));
		buffer_add_str(&bytes, STR("\xff\xff\xff"));
		CHECK(count_varints(buffer_str(&bytes)) == 1);

		for (size_t len = 0; len <= bytes.len; len++) {
			struct byte_reader reader = {.rest = {bytes.data, len}};
			CHECK(bytes_varint(&reader) == (len < size ? 0 : value));
			CHECK(reader.fault == (len < size ? BYTES_TOO_FEW : BYTES_OK));
			CHECK(reader.rest.len == (len < size ? 0 : len - size));
		}
	}
}

static void an_id_cache_forgets_even_when_its_rounds_run_out(void)
{
	AUTO(id_cache_free) struct id_cache cache = {0};
	id_cache_put(&cache, 3, 30);
	cache.round = UINT32_MAX - 2;
	for (uint32_t i = 0; i < 4; i++) {
		id_cache_put(&cache, 500, i);
		CHECK(id_cache_get(&cache, 500) == i);
		id_cache_clear(&cache);
		for (uint32_t id = 0; id < 600; id++)
			CHECK(id_cache_get(&cache, id) == ID_CACHE_MISS);
	}
}

int main(void)
{
	utf8_agrees_with_the_c_library();
	malformed_utf8_costs_one_byte();
	varints_of_every_size_read_back_and_never_past_the_end();
	an_id_cache_forgets_even_when_its_rounds_run_out();
	return EXIT_SUCCESS;
}
