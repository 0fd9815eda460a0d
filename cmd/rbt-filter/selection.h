// Choosing samples by what they say besides their stack: pid, time and annotations.
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/base/pattern.h"
#include "libcommon/profile/sample.h"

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

// All zeros chooses everything.
struct selection {
	uint64_t *pids;
	size_t pid_count;
	struct time_bound from;
	struct time_bound until;
	struct condition *conditions;
	size_t condition_count;

	bool has_start;
	int64_t start_us;
	struct buffer scratch;
};

// Give it every sample, in order. Fails if the sample lacks a pid or time that is needed.
bool selection_test(struct selection *selection, const struct sample *sample, bool *is_chosen,
                    struct error *err);

void selection_free(struct selection *selection);
