#include "cmd/php-probe/getter.h"

#include "libcommon/base/scan.h"
#include "libcommon/space/space.h"

#ifdef __aarch64__

enum {
	MAX_INSTRUCTIONS = 8,
};

// adrp, perhaps add, and then ldr or ldrb.
uint64_t getter_variable(struct str code, uint64_t addr)
{
	uint64_t base = 0;
	for (size_t i = 0; i < MIN(code.len / 4, MAX_INSTRUCTIONS); i++) {
		const uint32_t word = field_u32(code.data, i * 4);
		const uint64_t immediate = word >> 10 & 0xfff;
		if ((word & 0x9f000000) == 0x90000000) {
			const uint32_t pages = (word >> 5 & 0x7ffff) << 2 | (word >> 29 & 3);
			base = ((addr + i * 4) & ~0xfffULL) + (uint64_t)(int32_t)(pages << 11) * 2;
		} else if (base && (word & 0xffc00000) == 0x91000000) {
			base += immediate;
		} else if (base && (word & 0x7fc00000) == 0x39400000) {
			return base + (immediate << (word >> 30));
		}
	}
	return 0;
}

#else

uint64_t getter_variable(struct str code, uint64_t addr)
{
	const char *start = code.data;
	scan_prefix(&code, STR("\xf3\x0f\x1e\xfa")); // endbr64
	scan_prefix(&code, STR("\x55\x48\x89\xe5")); // a frame pointer
	// movzbl, or mov to %eax or %al, from a place relative to the next instruction.
	if ((!scan_prefix(&code, STR("\x0f\xb6\x05")) && !scan_prefix(&code, STR("\x8b\x05")) &&
	     !scan_prefix(&code, STR("\x8a\x05"))) ||
	    code.len < sizeof(int32_t))
		return 0;
	const uint64_t next = addr + (uint64_t)(code.data - start) + sizeof(int32_t);
	return next + (uint64_t)(int32_t)field_u32(code.data, 0);
}

#endif
