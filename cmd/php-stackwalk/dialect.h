// The two sets of defaults: ours, and phpspy's. All that differs between them is a field here, and
// nothing else asks which one is in use.
#pragma once

#include "libcommon/zend/stack/stack_reader.h"

struct dialect {
	struct frame_naming naming;
	bool shows_collector; // as in struct stack_style
	bool states_period;   // `# period_us` and `# clock`, unless they are the usual ones
	bool is_bare;         // as with --bare
	bool is_lenient;      // passes over what it does not understand in a command line
	bool has_routed_uri;  // as in struct request_wishes
	// For a launched command, as in struct launch_options.
	const char *child_stdout;
	const char *child_stderr;
	bool passes_on_child_status;
	bool passes_signals_to_child; // and waits for it; otherwise a signal leaves it running
	bool idle_ticks_count;        // towards -l
	bool pool_dies_of_signal;
	bool unread_pool_fails;
	const char *version_line; // NULL for the usual one
	bool has_closing_line;
	bool has_wrapper_lines; // those that programs built around phpspy look for
};

extern const struct dialect own_dialect;
extern const struct dialect phpspy_dialect;
