// The names of dumps and traces: watch-PID-DATE-TIME, and then the thread if it is not the first.
#pragma once

#include <stdio.h>

#include "libcommon/base/clock.h"
#include "libcommon/io/spool.h"

struct thread_label {
	char text[16];
};

// For a file that is made now. The name points into `label`.
static inline struct spool_name file_name(pid_t pid, pid_t tid, const char *suffix,
                                          struct thread_label *label)
{
	snprintf(label->text, sizeof(label->text), "tid%d", tid);
	return (struct spool_name){
		.prefix = "watch",
		.pid = (uint64_t)pid,
		.time = (uint64_t)(clock_ns(CLOCK_REALTIME) / NS_PER_SECOND),
		.label = tid == pid ? STR("") : str_from(label->text),
		.suffix = suffix,
	};
}
