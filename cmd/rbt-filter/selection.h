// Choosing samples by what they say besides their stack: route, call, pid, time and
// annotations.
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/base/pattern.h"
#include "libcommon/trace/key_list.h"
#include "libcommon/trace/record.h"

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

// The options that keep any of the values that they are given.
enum choice {
	CHOICE_ROUTE,
	CHOICE_REQUEST,
	CHOICE_CALL,
	CHOICE_COUNT,
};

struct wanted_value {
	const char *text;
	struct served_request request; // with CHOICE_REQUEST
	struct call call;              // with CHOICE_CALL; an empty target is any
	bool was_seen;
};

struct wanted_values {
	struct wanted_value *items;
	size_t count;
	size_t capacity;
	bool saw_any; // value at all
};

// All zeros chooses everything.
struct selection {
	struct wanted_pid *pids;
	size_t pid_count;
	struct time_bound from;
	struct time_bound until;
	struct condition *conditions;
	size_t condition_count;
	struct wanted_values choices[CHOICE_COUNT];

	bool has_start;
	int64_t start_us;
	struct key_list keys; // seen while some condition's key has not been
	struct buffer scratch;
};

// Give it every sample, in order. Fails if the sample lacks a pid or time that is needed.
bool selection_test(struct selection *selection, const struct sample *sample, bool *is_chosen,
                    struct error *err);

// The others tell of a process or a pool.
static inline bool record_is_of_request(enum record_kind kind)
{
	return kind == RECORD_REQUEST || kind == RECORD_CALLS || kind == RECORD_EXCEPTION;
}

struct record_verdict {
	bool is_chosen;     // by the tests that it can answer
	bool has_open_test; // only samples can answer some other
};

// Tests of calls are not put to a request's own record.
bool selection_test_record(struct selection *selection, const struct sample *record,
                           struct record_verdict *verdict, struct error *err);

bool selection_tests_calls(const struct selection *selection);
bool selection_tests_states(const struct selection *selection);

// Names each key, value and pid that no sample had. Returns whether there was one.
bool selection_warn(const struct selection *selection);

void selection_free(struct selection *selection);
