#include "libcommon/native/cfi.h"

#include "optional.h"

#if HAVE_LIBDW

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdlib.h>

#define LIBDW_NAME "libdw.so.1"

enum {
	MAX_TERMS = 8,
	TERM_CONSTANT = FORMULA_UNKNOWN + 1,
};

static struct {
	typeof(dwarf_getcfi_elf) *getcfi_elf;
	typeof(dwarf_cfi_end) *cfi_end;
	typeof(dwarf_cfi_addrframe) *cfi_addrframe;
	typeof(dwarf_frame_info) *frame_info;
	typeof(dwarf_frame_cfa) *frame_cfa;
	typeof(dwarf_frame_register) *frame_register;
} libdw;

bool cfi_load_library(struct error *err)
{
#ifdef LIBDW_IS_LINKED // a static program cannot load a library
	(void)err;
	libdw = (typeof(libdw)){dwarf_getcfi_elf, dwarf_cfi_end,   dwarf_cfi_addrframe,
	                        dwarf_frame_info, dwarf_frame_cfa, dwarf_frame_register};
	return true;
#else
	void *library = dlopen(LIBDW_NAME, RTLD_NOW);
#define FIND(name) (libdw.name = dlsym(library, "dwarf_" #name))
	if (library && FIND(getcfi_elf) && FIND(cfi_end) && FIND(cfi_addrframe) &&
	    FIND(frame_info) && FIND(frame_cfa) && FIND(frame_register))
		return true;
#undef FIND
	return error_set(err, "cannot load libdw: %s. Install it; on Debian it is libdw1",
	                 dlerror());
#endif
}

struct cfi *cfi_open(Elf *elf)
{
	return (struct cfi *)libdw.getcfi_elf(elf);
}

void cfi_close(struct cfi *cfi)
{
	libdw.cfi_end((Dwarf_CFI *)cfi);
}

// A value on the stack of a DWARF expression.
struct term {
	uint64_t offset;
	uint64_t base;
	bool is_loaded;
};

// The stubs of a procedure linkage table compute with the low bits of the program counter.
static struct term register_term(uint64_t number, uint64_t offset, uint64_t pc)
{
	if (number == machine.program_counter)
		return (struct term){pc + offset, TERM_CONSTANT, false};
	return (struct term){offset, number < MACHINE_REGISTER_COUNT ? number : FORMULA_UNKNOWN,
	                     false};
}

static bool make_term(const Dwarf_Op *op, uint64_t pc, struct term *term)
{
	if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
		*term = (struct term){(uint64_t)(op->atom - DW_OP_lit0), TERM_CONSTANT, false};
	else if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
		*term = (struct term){op->number, TERM_CONSTANT, false};
	else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
		*term = register_term((uint64_t)(op->atom - DW_OP_breg0), op->number, pc);
	else if (op->atom == DW_OP_bregx)
		*term = register_term(op->number, op->number2, pc);
	else if (op->atom == DW_OP_regx)
		*term = register_term(op->number, 0, pc);
	else if (op->atom == DW_OP_call_frame_cfa)
		*term = (struct term){0, FORMULA_CFA, false};
	else
		return false;
	return true;
}

static bool combine(uint8_t atom, struct term *left, struct term right)
{
	if (left->is_loaded || right.is_loaded || right.base != TERM_CONSTANT ||
	    (atom != DW_OP_plus && left->base != TERM_CONSTANT))
		return false;
	if (atom == DW_OP_plus)
		left->offset += right.offset;
	else if (atom == DW_OP_and)
		left->offset &= right.offset;
	else if (atom == DW_OP_ge)
		left->offset = (int64_t)left->offset >= (int64_t)right.offset;
	else if (atom == DW_OP_shl && right.offset < 64)
		left->offset <<= right.offset;
	else
		return false;
	return true;
}

// `is_location` says that the result is where the value is stored, unless the expression objects.
static struct formula simplify(const Dwarf_Op *ops, size_t count, uint64_t pc, bool is_location)
{
	const struct formula unknown = {.base = FORMULA_UNKNOWN};
	struct term terms[MAX_TERMS];
	size_t depth = 0;
	for (const Dwarf_Op *op = ops; op < ops + count; op++) {
		is_location &= op->atom != DW_OP_stack_value && op->atom != DW_OP_regx;
		if (depth < MAX_TERMS && make_term(op, pc, &terms[depth]))
			depth++;
		else if (depth > 0 && op->atom == DW_OP_plus_uconst && !terms[depth - 1].is_loaded)
			terms[depth - 1].offset += op->number;
		else if (depth > 0 && op->atom == DW_OP_deref && !terms[depth - 1].is_loaded)
			terms[depth - 1].is_loaded = true;
		else if (depth > 1 && combine(op->atom, &terms[depth - 2], terms[depth - 1]))
			depth--;
		else if (op->atom != DW_OP_stack_value)
			return unknown;
	}
	if (depth == 0)
		return unknown;
	const struct term result = terms[depth - 1];
	if (result.base > FORMULA_CFA || (result.is_loaded && is_location) ||
	    (int64_t)result.offset != (int32_t)result.offset)
		return unknown;
	return (struct formula){(int32_t)result.offset, (uint8_t)result.base,
	                        result.is_loaded || is_location};
}

static bool read_rule(Dwarf_Frame *frame, uint64_t addr, struct unwind_rule *rule)
{
	*rule = (struct unwind_rule){0};
	Dwarf_Op *ops, storage[3];
	size_t count;
	Dwarf_Addr end;
	if (libdw.frame_info(frame, NULL, &end, &rule->is_signal_frame) != machine.return_address ||
	    libdw.frame_cfa(frame, &ops, &count) != 0)
		return false;
	rule->length = (uint32_t)(end - addr);
	rule->cfa = simplify(ops, count, addr, false);

	for (size_t i = 0; i < machine.kept_count; i++) {
		const uint8_t number = machine.kept[i];
		if (libdw.frame_register(frame, number, storage, &ops, &count) != 0)
			return false;
		// libdw calls some registers undefined that the function merely leaves alone.
		rule->kept[i] = count > 0 ? simplify(ops, count, addr, true)
		                          : (struct formula){.base = number};
		if (number == machine.return_address) {
			rule->return_address = rule->kept[i];
			rule->is_outermost = count == 0 && ops;
		}
	}
	return rule->cfa.base < FORMULA_CFA;
}

bool cfi_find_rule(struct cfi *cfi, uint64_t addr, struct unwind_rule *rule)
{
	Dwarf_Frame *frame;
	if (libdw.cfi_addrframe((Dwarf_CFI *)cfi, addr, &frame) != 0)
		return false;
	const bool is_found = read_rule(frame, addr, rule);
	free(frame);
	return is_found;
}

#else

bool cfi_load_library(struct error *err)
{
	return error_set(err, "this program was built without libdw. Install its headers (on "
	                      "Debian, libdw-dev), and build it again, not statically");
}

struct cfi *cfi_open(Elf *elf)
{
	(void)elf;
	return NULL;
}

void cfi_close(struct cfi *cfi)
{
	(void)cfi;
}

bool cfi_find_rule(struct cfi *cfi, uint64_t addr, struct unwind_rule *rule)
{
	(void)cfi, (void)addr, (void)rule;
	return false;
}

#endif
