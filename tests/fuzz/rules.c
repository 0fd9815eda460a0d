// Files of rules, and what their rows find in a real process's memory.

#include "libcommon/target/rules/reader.h"
#include "tests/fuzz/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct error err = {0};
	AUTO(rules_free) struct rules *rules = rules_new();
	if (!rules_add_text(rules, "input", fuzz_str(data, size), &err)) {
		FUZZ_CHECK(str_starts_with(str_from(err.message), STR("input: line ")));
		return 0;
	}
	fuzz_accepted++;
	size_t count;
	const struct rule_function *functions = rules_functions(rules, &count);
	for (size_t i = 0; i < count; i++)
		FUZZ_CHECK(rules_find_binding(rules, functions[i].name) == functions[i].binding);

	const struct interpreter php = fuzz_interpreter(fuzz_dump()->space);
	AUTO(frame_table_free) struct frame_table frames = {0};
	const struct stack_style style = {.max_depth = SAMPLE_MAX_DEPTH};
	AUTO(stack_reader_free)
	struct stack_reader *stack = stack_reader_new(&php, &frames, &style);
	AUTO(rule_reader_free) struct rule_reader *reader = rule_reader_new(rules, &php);
	stack_reader_copy(stack, NULL);
	rule_reader_copy(reader, stack, 0);
	FUZZ_CHECK(stack_reader_check(stack, true).state == STACK_WHOLE);
	stack_reader_stack(stack, STACK_ALL);
	const struct rule_sight *sight = rule_reader_take(reader, stack, 0);

	AUTO(buffer_free) struct buffer packed = {0};
	sight_pack(&packed, sight);
	const struct rule_sight *copy = sight_open(packed.data);
	FUZZ_CHECK(str_equal(copy->call.target, sight->call.target));
	for (size_t i = 0; i < sight->match_count; i++)
		for (enum rule_field field = 0; field < RULE_FIELD_COUNT; field++)
			FUZZ_CHECK(str_equal(copy->matches[i].values[field],
			                     sight->matches[i].values[field]));
	return 0;
}
