// Choosing samples by what they say besides their stack: pid, time and annotations.
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/base/pattern.h"
#include "libcommon/trace/key_list.h"

struct time_bound {
	bool is_set;
	bool is_offset; // from the first sample; otherwise Unix time
	int64_t us;
};

struct condition {
	struct str key;
	struct str value;
	struct pattern *pattern; // if set, it is tested instead of `value`
	bool is_negated;
	bool saw_key;
};

struct wanted_pid {
	uint64_t pid;
	bool was_seen;
};

// All zeros chooses everything.
struct selection {
	struct wanted_pid *pids;
	size_t pid_count;
	struct time_bound from;
	struct time_bound until;
	struct condition *conditions;
	size_t condition_count;

	bool has_start;
	int64_t start_us;
	struct key_list keys; // seen while some condition's key has not been
	struct buffer scratch;
};

// Give it every sample, in order. Fails if the sample lacks a pid or time that is needed.
bool selection_test(struct selection *selection, const struct sample *sample, bool *is_chosen,
                    struct error *err);

// Names each key and pid that no sample had. Returns whether there was one.
bool selection_warn(const struct selection *selection);

void selection_free(struct selection *selection);
