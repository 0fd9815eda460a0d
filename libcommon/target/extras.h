// What is read along with a stack: the request, memory usage and variables.
#pragma once

#include "libcommon/target/request.h"
#include "libcommon/trace/annotation.h"
#include "libcommon/zend/stack/stack_reader.h"
#include "libcommon/zend/value/expression.h"
#include "libcommon/zend/value/value_tree.h"

// A variable of every frame that stands within these lines.
struct line_peek {
	struct str name;
	struct str file;
	int64_t first_line;
	int64_t last_line;
};

// An item of a superglobal, or a global variable.
struct global_peek {
	struct str label; // as the user wrote it
	struct str array; // such as _GET; empty for a variable
	struct str key;
};

// What to read. It does not change, and all targets and threads share it.
struct extras_plan {
	const struct rules *rules; // or NULL; see rules/reader.h, which applies them
	bool with_request;
	struct request_wishes request;
	bool with_memory;
	bool with_queries; // those that PDO is running

	struct line_peek *line_peeks;
	size_t line_peek_count;
	struct global_peek *global_peeks;
	size_t global_peek_count;

	struct expression *traced;
	size_t traced_count;
	uint64_t trace_every;      // samples of one target; at least 1
	struct str trace_function; // if not empty, only while that is on the stack
	struct value_limits trace_limits;
	bool traces_when_idle;
};

static inline bool extras_plan_has_variables(const struct extras_plan *plan)
{
	return plan->with_queries ||
	       plan->line_peek_count + plan->global_peek_count + plan->traced_count > 0;
}

// Adds an expression to `traced`. The text must outlive the plan.
bool extras_plan_trace(struct extras_plan *plan, const char *text, struct error *err);

void extras_plan_free(struct extras_plan *plan);

// The state for one target, which one thread at a time uses.
struct extras *extras_new(const struct extras_plan *plan, const struct interpreter *php);
void extras_free(struct extras *extras);

// Straight after stack_reader_copy(), while the target holds still. There may be several copies
// for one sample, and the stack may be torn or empty.
void extras_copy(struct extras *extras, const struct stack_reader *reader);

// Once for each sample, after stack_reader_stack(). The list lasts until the next copy.
const struct annotation_list *extras_annotations(struct extras *extras,
                                                 const struct stack_reader *reader);

// Of the last copy, if the plan has them. The request lasts until the next copy.
const struct sample_request *extras_request(struct extras *extras);
bool extras_memory(const struct extras *extras, struct memory_usage *usage);

// Where the target keeps its struct memory_usage, or 0.
remote_addr extras_memory_addr(struct extras *extras);

// Why memory usage was wanted and cannot be had of this target; or NULL.
const struct error *extras_memory_failure(const struct extras *extras);

// Whether the last annotations also serve for the next sample, if the target has not run since.
bool extras_can_repeat(const struct extras *extras);

// What the last copy found for each traced expression, in order, or NULL if it did not look. The
// values last until the next copy.
const struct value *extras_traced_values(const struct extras *extras);
