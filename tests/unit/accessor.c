// Machine code that compilers made of such functions, against the addresses that objdump gives.

#include "libcommon/zend/accessor.h"

#include "tests/unit/check.h"

#define ARM(addr, ...)                                                              \
	accessor_decode(INSTRUCTIONS_AARCH64,                                       \
	                (struct str){(const char *)(const uint32_t[]){__VA_ARGS__}, \
	                             sizeof((const uint32_t[]){__VA_ARGS__})},      \
	                addr)
#define X86(addr, bytes) accessor_decode(INSTRUCTIONS_X86_64, STR(bytes), addr)

static void x86_code_names_its_variable(void)
{
	CHECK(X86(0x379770, "\x0f\xb6\x05\x93\x65\x20\x00\xc3").first_byte == 0x57fd0a);
	CHECK(X86(0x3dd070, "\xf3\x0f\x1e\xfa\x0f\xb6\x05\xcf\x86\x21\x00\xc3").first_byte ==
	      0x5f574a);

	const struct accessor_loads threaded =
		X86(0x33d9db, "\x48\x8b\x05\x76\x0f\x22\x00\x64\x48\x8b\x10"
	                      "\x48\x8b\x05\x1b\xac\x23\x00\x0f\xb6\x44\x02\x0a\xc3");
	CHECK(!threaded.first_byte && threaded.word_count == 2 && threaded.words[1] == 0x578608);
}

static void aarch64_code_names_its_variable(void)
{
	CHECK(ARM(0x37dfa0, 0xb0000fe0, 0x3958a800, 0xd65f03c0).first_byte == 0x57a000 + 1578);
	CHECK(ARM(0x620, 0xd503245f, 0x90000100, 0x3940a800, 0xd65f03c0).first_byte == 0x2002a);

	const struct accessor_loads by_offset =
		ARM(0x630, 0xd503245f, 0xf00000e0, 0xf947ec00, 0xd53bd041, 0x90000102, 0xf9401842,
	            0xf8606820, 0x8b020000, 0x39402800, 0xd65f03c0);
	CHECK(!by_offset.first_byte && by_offset.word_count == 2 && by_offset.words[1] == 0x20030);

	const struct accessor_loads by_number = ARM(0x670, 0x90000100, 0x928000e3, 0xb9403800);
	CHECK(by_number.word_count == 1 && by_number.words[0] == 0x20038);
}

static void other_code_names_nothing(void)
{
	CHECK(!X86(0x379770, "\x0f\xb6\x05\x93\x65\x20").first_byte);
	CHECK(!X86(0x37dfa0, "\xe0\x0f\x00\xb0\x00\xa8\x58\x39\xc0\x03\x5f\xd6").first_byte);
	CHECK(!ARM(0x620, 0xd65f03c0, 0x90000100, 0x3940a800).first_byte);
}

static void a_small_constant_is_found_past_a_stack_protector(void)
{
	CHECK(accessor_small_constant(INSTRUCTIONS_X86_64,
	                              STR("\xf3\x0f\x1e\xfa\xb8\x05\0\0\0\xc3")) == 5);
	CHECK(accessor_small_constant(INSTRUCTIONS_X86_64,
	                              STR("\xb8\x28\0\0\0\x64\x48\x8b\x10\xb8\x04\0\0\0")) == 4);
	CHECK(accessor_small_constant(INSTRUCTIONS_AARCH64,
	                              STR("\x80\0\x80\x52\xc0\x03\x5f\xd6")) == 4);
	CHECK(accessor_small_constant(INSTRUCTIONS_X86_64, STR("\xb8\x04\0\0")) == 0);
}

int main(void)
{
	x86_code_names_its_variable();
	aarch64_code_names_its_variable();
	other_code_names_nothing();
	a_small_constant_is_found_past_a_stack_protector();
	return EXIT_SUCCESS;
}
