#include "cmd/php-probe/operand.h"

#include <stdlib.h>

#include "libcommon/base/macros.h"
#include "libcommon/base/str.h"

static bool skip(const char **text, const char *prefix)
{
	const bool is_there = str_starts_with(str_from(*text), str_from(prefix));
	*text += is_there ? strlen(prefix) : 0;
	return is_there;
}

static bool take_number(const char **text, __s64 *value)
{
	char *end;
	*value = strtoll(*text, &end, 0);
	const bool is_there = end != *text;
	*text = end;
	return is_there;
}

#ifdef __aarch64__

static bool take_register(const char **text, struct operand *operand)
{
	__s64 number = 31;
	if (!skip(text, "sp") &&
	    !((skip(text, "x") || skip(text, "w")) && take_number(text, &number)))
		return false;
	operand->register_offset = (__u16)(number * 8);
	return number >= 0 && number <= 31;
}

static bool take_place(const char **text, struct operand *operand)
{
	if (take_number(text, &operand->value))
		return true;
	operand->kind = skip(text, "[") ? OPERAND_MEMORY : OPERAND_REGISTER;
	return take_register(text, operand) &&
	       (operand->kind == OPERAND_REGISTER ||
	        ((!skip(text, ",") || take_number(text, &operand->value)) && skip(text, "]")));
}

#else

static bool take_register(const char **text, struct operand *operand)
{
	// In the order of struct pt_regs.
	static const char *const names[][2] = {
		{"r15d", "r15"}, {"r14d", "r14"}, {"r13d", "r13"}, {"r12d", "r12"},
		{"ebp", "rbp"},  {"ebx", "rbx"},  {"r11d", "r11"}, {"r10d", "r10"},
		{"r9d", "r9"},   {"r8d", "r8"},   {"eax", "rax"},  {"ecx", "rcx"},
		{"edx", "rdx"},  {"esi", "rsi"},  {"edi", "rdi"},  [19] = {"esp", "rsp"},
	};
	if (!skip(text, "%"))
		return false;
	for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
		if (names[i][0] && (skip(text, names[i][0]) || skip(text, names[i][1]))) {
			operand->register_offset = (__u16)(i * 8);
			return true;
		}
	}
	return false;
}

static bool take_place(const char **text, struct operand *operand)
{
	if (skip(text, "$"))
		return take_number(text, &operand->value);
	operand->kind = **text == '%' ? OPERAND_REGISTER : OPERAND_MEMORY;
	if (operand->kind == OPERAND_REGISTER)
		return take_register(text, operand);
	take_number(text, &operand->value);
	return skip(text, "(") && take_register(text, operand) && skip(text, ")");
}

#endif

bool operand_parse(const char **text, struct operand *operand)
{
	__s64 size;
	*operand = (struct operand){.kind = OPERAND_CONSTANT};
	skip(text, "-");
	if (!take_number(text, &size) || (size != 4 && size != 8) || !skip(text, "@") ||
	    !take_place(text, operand))
		return false;
	operand->size = (__u8)size;
	return skip(text, " ") || !**text;
}
