#include "cmd/rbt-filter/selection.h"

#include <inttypes.h>

#include "libcommon/base/clock.h"
#include "libcommon/base/message.h"
#include "libcommon/trace/annotation.h"

// A trace without an origin, such as reli's, counts from 0 and stays far below any real date.
#define REAL_DATE_US (1000000000 * US_PER_SECOND)
#define NO_ORIGIN_US (REAL_DATE_US / 10)

static bool test_pid(struct selection *selection, const struct sample *sample, bool *is_chosen,
                     struct error *err)
{
	if (selection->pid_count == 0)
		return true;
	uint64_t pid;
	if (!sample_need_pid(sample, "--pid", &pid, err))
		return false;
	bool is_listed = false;
	for (size_t i = 0; i < selection->pid_count; i++) {
		struct wanted_pid *wanted = &selection->pids[i];
		wanted->was_seen |= wanted->pid == pid;
		is_listed |= wanted->pid == pid;
	}
	*is_chosen &= is_listed;
	return true;
}

static bool test_time(const struct selection *selection, const struct time_bound *bound,
                      const struct sample *sample, bool *is_chosen, struct error *err)
{
	if (!bound->is_set)
		return true;
	const bool is_end = bound == &selection->until;
	const char *option = is_end ? "--until" : "--from";
	if (!sample_need_time(sample, option, err))
		return false;
	if (!bound->is_offset && bound->us >= REAL_DATE_US && sample->time_us < NO_ORIGIN_US)
		return error_set(err,
		                 "%s: the trace's times have no date; give an offset such as 30s, "
		                 "or record with php-stackwalk -d t",
		                 option);
	// A sample of another process may be a little older than the first.
	const int64_t time_us =
		bound->is_offset ? MAX(sample->time_us - selection->start_us, 0) : sample->time_us;
	*is_chosen &= (time_us < bound->us) == is_end;
	return true;
}

static bool test_condition(struct condition *condition, const struct sample *sample,
                           struct buffer *scratch, bool *is_chosen, struct error *err)
{
	struct str value;
	bool matches = false;
	if (sample_lookup(sample, condition->key, scratch, &value)) {
		condition->saw_key = true;
		if (!condition->pattern)
			matches = str_equal(value, condition->value);
		else if (!pattern_test(condition->pattern, value, &matches, err))
			return false;
	}
	*is_chosen &= matches != condition->is_negated;
	return true;
}

bool selection_test(struct selection *selection, const struct sample *sample, bool *is_chosen,
                    struct error *err)
{
	if (!selection->has_start) {
		selection->has_start = true;
		selection->start_us = sample->time_us;
	}
	*is_chosen = true;
	for (size_t i = 0; i < selection->condition_count; i++) {
		struct condition *condition = &selection->conditions[i];
		if (!test_condition(condition, sample, &selection->scratch, is_chosen, err))
			return false;
		if (!condition->saw_key)
			key_list_see(&selection->keys, sample);
	}
	return test_pid(selection, sample, is_chosen, err) &&
	       test_time(selection, &selection->from, sample, is_chosen, err) &&
	       test_time(selection, &selection->until, sample, is_chosen, err);
}

bool selection_warn(const struct selection *selection)
{
	bool has_warned = false;
	for (size_t i = 0; i < selection->condition_count; i++) {
		if (!selection->conditions[i].saw_key) {
			key_list_warn(&selection->keys, "--where", &selection->conditions[i].key,
			              1);
			has_warned = true;
		}
	}
	AUTO(buffer_free) struct buffer pids = {0};
	for (size_t i = 0; i < selection->pid_count; i++)
		if (!selection->pids[i].was_seen)
			buffer_printf(&pids, "%s%" PRIu64, pids.len > 0 ? ", " : "",
			              selection->pids[i].pid);
	if (pids.len > 0)
		message_warn(
			"--pid: no sample is of %s; rbt-analyze --group-by=pid lists those that there are",
			buffer_cstring(&pids));
	return has_warned || pids.len > 0;
}

void selection_free(struct selection *selection)
{
	for (size_t i = 0; i < selection->condition_count; i++)
		pattern_free(selection->conditions[i].pattern);
	free(selection->conditions);
	free(selection->pids);
	key_list_free(&selection->keys);
	buffer_free(&selection->scratch);
}
