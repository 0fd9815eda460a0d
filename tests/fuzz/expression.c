// Expressions, and their values in a real process's memory.

#include "libcommon/zend/value/evaluate.h"
#include "libcommon/zend/value/value_text.h"
#include "tests/fuzz/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct error err = {0};
	struct expression expression;
	if (!expression_parse(fuzz_str(data, size), &expression, &err) ||
	    expression.root == ROOT_MEMORY)
		return 0;
	struct str path = expression.path;
	for (struct expression_step step; expression_next_step(&path, &step);)
		;
	FUZZ_CHECK(path.len == 0);

	const struct interpreter php = fuzz_interpreter(fuzz_dump()->space);
	AUTO(frame_table_free) struct frame_table frames = {0};
	const struct stack_style style = {.max_depth = SAMPLE_MAX_DEPTH};
	AUTO(stack_reader_free)
	struct stack_reader *stack = stack_reader_new(&php, &frames, &style);
	stack_reader_copy(stack, NULL);
	struct php_zval zval;
	if (!expression_evaluate(&expression, &php, stack, &zval))
		return 0;
	fuzz_accepted++;
	const struct value_limits limits = {.depth = 2, .items = 8, .characters = 64};
	struct value_reader reader = {.php = &php, .limits = &limits};
	const struct value value = value_read(&reader, &zval);
	AUTO(buffer_free) struct buffer text = {0};
	value_add_text(&text, &value);
	FUZZ_CHECK(!memchr(text.data, '\n', text.len));
	value_reader_free(&reader);
	return 0;
}
