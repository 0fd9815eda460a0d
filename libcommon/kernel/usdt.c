#include "libcommon/kernel/usdt.h"

#include <stdlib.h>

#include "libcommon/base/scan.h"
#include "libcommon/space/image.h"
#include "libcommon/space/space.h"

enum {
	NOTE_TYPE_PROBE = 3,
	NOTE_SEMAPHORE = 16,
	NOTE_TEXTS = 24,
};

// Three addresses, and then the provider, the probe and its operands as C strings.
static bool parse_note(struct str body, const char *provider, struct usdt_note *note)
{
	const struct str nul = {"", 1};
	if (body.len <= NOTE_TEXTS || !str_ends_with(body, nul))
		return false;
	struct str texts = scan_skip(body, NOTE_TEXTS);
	if (!str_equal(scan_field(&texts, nul), str_from(provider)))
		return false;
	note->name = scan_field(&texts, nul);
	note->operands = texts.data;
	note->addr = field_u64(body.data, 0);
	note->semaphore = field_u64(body.data, NOTE_SEMAPHORE);
	return texts.len > 0;
}

void usdt_visit_notes(Elf *elf, const char *provider, usdt_visit_fn *visit, void *context)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_NOTE)
			continue;
		const Elf_Data *data = elf_rawdata(section, NULL);
		struct str notes = {data ? data->d_buf : NULL, data ? data->d_size : 0};
		struct usdt_note probe;
		for (struct elf_note note; elf_note_next(&notes, &note);)
			if (note.type == NOTE_TYPE_PROBE &&
			    str_starts_with(note.owner, STR("stapsdt")) &&
			    parse_note(note.body, provider, &probe))
				visit(context, probe);
	}
}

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

bool usdt_parse_operand(const char **text, struct operand *operand)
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
