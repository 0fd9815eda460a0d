#include "libcommon/native/stack_copy.h"

enum {
	MAX_STACK_BYTES = 1024 * 1024,
};

// Without a known end, the read stops at the first page that is not mapped.
static void copy_from(struct stack_copy *copy, struct space *space, remote_addr start)
{
	copy->start = start;
	const size_t len = MIN(copy->expected_end - copy->start, MAX_STACK_BYTES);
	struct span span = {copy->start, buffer_reserve(&copy->bytes, len), len, 0};
	space_read_spans(space, &span, 1);
	copy->bytes.len = span.got;
}

static void copy_stack(struct stack_copy *copy, struct space *space)
{
	copy_from(copy, space, copy->registers.values[machine.stack_pointer] - machine.red_zone);
}

void stack_copy_switched(struct stack_copy *copy, struct space *space, remote_addr sp)
{
	copy->bytes.len = copy->registers.known = 0;
	if (sp)
		copy_from(copy, space, sp);
}

bool stack_copy_set_registers(struct stack_copy *copy, const uint64_t *words)
{
	copy->bytes.len = copy->registers.known = 0;
	if (!words[machine.kernel_word[machine.stack_pointer]])
		return false;
	for (uint8_t number = 0; number < machine.program_counter; number++)
		registers_set(&copy->registers, number, words[machine.kernel_word[number]]);
	copy->registers.pc = words[machine.kernel_word[machine.program_counter]];
	return true;
}

void stack_copy_at(struct stack_copy *copy, struct space *space, const uint64_t *words)
{
	if (stack_copy_set_registers(copy, words))
		copy_stack(copy, space);
}

bool stack_copy_asleep(struct stack_copy *copy, struct space *space, const struct process *process)
{
	copy->bytes.len = copy->registers.known = 0;
	struct sleep_position position;
	if (!sleep_read_position(process, &position))
		return false;
	if (position.stack_pointer) {
		registers_set(&copy->registers, machine.stack_pointer, position.stack_pointer);
		copy->registers.pc = position.program_counter;
		copy_stack(copy, space);
	}
	return true;
}

bool stack_copy_holds(const struct stack_copy *copy, remote_addr start, remote_addr end,
                      uint64_t value)
{
	uint64_t word;
	for (; start < end && stack_copy_word(copy, start, &word); start += sizeof(word))
		if (word == value)
			return true;
	return false;
}
