#include "cmd/php-stackwalk/dialect.h"

const struct dialect own_dialect = {
	.shows_collector = true,
	.states_period = true,
	.passes_on_child_status = true,
	.passes_signals_to_child = true,
	.pool_dies_of_signal = true,
	.unread_pool_fails = true,
	.has_closing_line = true,
};

const struct dialect phpspy_dialect = {
	.naming = {.at_first_line = true, .as_stored = true},
	.is_bare = true,
	.is_lenient = true,
	.has_routed_uri = true,
	.child_stdout = "phpspy.%d.out",
	.child_stderr = "phpspy.%d.err",
	.idle_ticks_count = true,
	.version_line = "phpspy v0.8.0 USE_ZEND=n COMMIT=pipespy-" PIPESPY_VERSION,
	.has_wrapper_lines = true,
};
