// instructions FILE: for each address on standard input, prints its instruction's length and kind.

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "libcommon/native/debug_file.h"
#include "libcommon/native/instruction.h"

int main(int argc, char **argv)
{
	static const char *const kinds[] = {
		[INSTRUCTION_UNKNOWN] = "unknown", [INSTRUCTION_PLAIN] = "plain",
		[INSTRUCTION_PUSH] = "plain",      [INSTRUCTION_CALL] = "call",
		[INSTRUCTION_BRANCH] = "branch",   [INSTRUCTION_JUMP] = "jmp",
		[INSTRUCTION_RETURN] = "ret",      [INSTRUCTION_INDIRECT_JUMP] = "jmp",
		[INSTRUCTION_TRAP] = "plain",
	};
	const int fd = argc == 2 ? open(argv[1], O_RDONLY | O_CLOEXEC) : -1;
	elf_version(EV_CURRENT);
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	for (char line[32]; elf && fgets(line, sizeof(line), stdin);) {
		uint8_t code[INSTRUCTION_ROOM] = {0};
		const uint64_t offset = elf_offset_of(elf, strtoull(line, NULL, 16));
		if (pread(fd, code, sizeof(code), (off_t)offset) <= 0)
			break;
		const struct instruction instruction = instruction_decode(code);
		printf("%" PRIu32 " %s\n", instruction.length, kinds[instruction.kind]);
	}
	elf_end(elf);
	return elf ? EXIT_SUCCESS : EXIT_FAILURE;
}
