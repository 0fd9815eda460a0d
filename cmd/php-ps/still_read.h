// Reads one worker at an instant when it is known to hold still.
//
// One that is asleep or waits for a CPU is simply read, and a look afterwards shows that it did not
// run. One that is running is read from its own CPU. Only if that fails is it paused.
#pragma once

#include <sched.h>

#include "libcommon/sampler/target_reader.h"

// For all the workers of a listing.
struct still_reader {
	cpu_set_t allowed;
	int64_t spent_on_lines_ns;
};

struct still_work {
	struct target_reader *reader;
	// Follows each copy of the stack while the worker holds still. It is called again if the
	// worker turns out to have run.
	void (*copy_more)(void *context);
	void *context;
};

struct still_reader still_reader_new(void);

// Sets the state with READ_IDLE and READ_LOST too. READ_LOST has an error.
enum read_result still_read(struct still_reader *still, const struct still_work *work,
                            struct stack_read *read, struct error *err);
