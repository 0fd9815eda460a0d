// Like calls, or like exceptions, added up into runs. A run goes on through other calls, as in a
// loop of several queries, and ends at a pause, so that a request's timeline keeps its shape.
#pragma once

#include "libcommon/trace/record.h"
#include "libcommon/trace/sample.h"

// One allocation, with its texts.
struct run {
	enum record_kind kind;
	enum call_kind call_kind;
	struct str name; // a call's target, or an exception's class
	struct str file;
	struct str function;
	int64_t line;
	uint64_t count;
	int64_t began_ns;
	int64_t ended_ns;
	int64_t total_ns;
	bool is_over;
};

// All zeros is empty.
struct runs {
	struct run **items;
	size_t count;
	size_t capacity;
	struct table by_hash;
};

// Copies it, with its texts. The caller frees the copy, or adds it.
struct run *run_copy(const struct run *run);

// Takes it.
void runs_add(struct runs *runs, struct run *run);

// Whether one began before that time, or they are many.
bool runs_are_due(const struct runs *runs, int64_t until_ns);

// Its texts are the run's. The caller adds the pid, time and request.
struct sample run_record(const struct run *run, struct record *record);

void runs_clear(struct runs *runs);
void runs_free(struct runs *runs);
