#include "cmd/rbt-filter/selection.h"

#include "libcommon/base/clock.h"
#include "libcommon/profile/annotation.h"

// A trace without an origin, such as reli's, counts from 0 and stays far below any real date.
#define REAL_DATE_US (1000000000 * US_PER_SECOND)
#define NO_ORIGIN_US (REAL_DATE_US / 10)

static bool test_pid(const struct selection *selection, const struct sample *sample,
                     bool *is_chosen, struct error *err)
{
	if (selection->pid_count == 0)
		return true;
	uint64_t pid;
	if (!sample_need_pid(sample, "--pid", &pid, err))
		return false;
	bool is_listed = false;
	for (size_t i = 0; i < selection->pid_count; i++)
		is_listed |= selection->pids[i] == pid;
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
	for (size_t i = 0; i < selection->condition_count; i++)
		if (!test_condition(&selection->conditions[i], sample, &selection->scratch,
		                    is_chosen, err))
			return false;
	return test_pid(selection, sample, is_chosen, err) &&
	       test_time(selection, &selection->from, sample, is_chosen, err) &&
	       test_time(selection, &selection->until, sample, is_chosen, err);
}

void selection_free(struct selection *selection)
{
	for (size_t i = 0; i < selection->condition_count; i++)
		pattern_free(selection->conditions[i].pattern);
	free(selection->conditions);
	free(selection->pids);
	buffer_free(&selection->scratch);
}
