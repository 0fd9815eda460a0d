// The command line of php-ps.
#pragma once

#include "libcommon/process/selector.h"
#include "libcommon/target/target.h"
#include "libcommon/zend/value/value_tree.h"

enum row_order {
	ORDER_PID,
	ORDER_AGE,
	ORDER_MEMORY,
};

struct options {
	struct process_choice processes;
	struct attach_options attach;
	struct rules *rules;
	enum row_order order;
	bool only_busy;
	bool with_stack;
	bool with_locals;
	bool with_fibers;
	bool as_json;
	struct value_limits limits;
	const char *output_path;
};
