#include "cmd/rbt-filter/selection.h"

#include <inttypes.h>

#include "libcommon/base/clock.h"
#include "libcommon/base/message.h"
#include "libcommon/base/scan.h"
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
	const int64_t start_us = selection->has_start ? selection->start_us : sample->time_us;
	const int64_t time_us =
		bound->is_offset ? MAX(sample->time_us - start_us, 0) : sample->time_us;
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

// A route may be given without its method.
static bool is_route(struct str wanted, struct str route)
{
	if (str_equal(wanted, route))
		return true;
	scan_field(&route, STR(" "));
	return str_equal(wanted, route);
}

static bool is_value(enum choice choice, const struct wanted_value *wanted,
                     const struct sample *sample)
{
	if (choice == CHOICE_ROUTE)
		return is_route(str_from(wanted->text), sample->served.route);
	if (choice == CHOICE_REQUEST)
		return served_request_is_same(&wanted->request, &sample->served);
	return wanted->call.kind == sample->call.kind &&
	       (wanted->call.target.len == 0 ||
	        str_equal(wanted->call.target, sample->call.target));
}

static bool passes_choice(struct selection *selection, enum choice choice,
                          const struct sample *sample)
{
	struct wanted_values *values = &selection->choices[choice];
	if (values->count == 0)
		return true;
	const bool has_value = choice == CHOICE_ROUTE     ? sample->served.route.len > 0
	                       : choice == CHOICE_REQUEST ? sample->is_served
	                                                  : sample->call.kind != CALL_NONE;
	values->saw_any |= has_value;
	bool is_listed = false;
	for (size_t i = 0; has_value && i < values->count; i++)
		if (is_value(choice, &values->items[i], sample))
			is_listed = values->items[i].was_seen = true;
	return is_listed;
}

bool selection_test(struct selection *selection, const struct sample *sample, bool *is_chosen,
                    struct error *err)
{
	if (!selection->has_start) {
		selection->has_start = true;
		selection->start_us = sample->time_us;
	}
	*is_chosen = true;
	for (enum choice choice = 0; choice < CHOICE_COUNT; choice++)
		*is_chosen &= passes_choice(selection, choice, sample);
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

static bool is_call_key(struct str key)
{
	return str_equal(key, STR("call")) || str_equal(key, STR("call_kind"));
}

static bool is_request_key(struct str key)
{
	return str_equal(key, STR("route")) || str_equal(key, STR("request"));
}

// A record's period and clock say nothing.
static bool record_has_key(const struct sample *record, struct str key, struct buffer *scratch)
{
	return !str_equal(key, STR("period_us")) && !str_equal(key, STR("clock")) &&
	       sample_lookup(record, key, scratch, &(struct str){0});
}

bool selection_test_record(struct selection *selection, const struct sample *record,
                           struct record_verdict *verdict, struct error *err)
{
	const enum record_kind kind = record->record->kind;
	const bool answers_requests = record_is_of_request(kind);
	const bool answers_calls = answers_requests && kind != RECORD_REQUEST;
	*verdict = (struct record_verdict){.is_chosen = true};
	bool *is_chosen = &verdict->is_chosen;
	for (enum choice choice = 0; choice < CHOICE_COUNT; choice++)
		if (choice == CHOICE_CALL ? answers_calls : answers_requests)
			*is_chosen &= passes_choice(selection, choice, record);
	for (size_t i = 0; i < selection->condition_count; i++) {
		struct condition *condition = &selection->conditions[i];
		const struct str key = condition->key;
		const bool answers = is_call_key(key) ? answers_calls
		                     : is_request_key(key)
		                             ? answers_requests
		                             : record_has_key(record, key, &selection->scratch);
		verdict->has_open_test |= !answers && !is_call_key(key);
		if (answers &&
		    !test_condition(condition, record, &selection->scratch, is_chosen, err))
			return false;
	}
	verdict->has_open_test |= !record->has_pid && selection->pid_count > 0;
	if (record->has_pid && !test_pid(selection, record, is_chosen, err))
		return false;
	// How a process is set up holds for later times too, and a gap is noted after it.
	if (!record->has_time || kind == RECORD_SETUP || kind == RECORD_GAP)
		return true;
	return test_time(selection, &selection->from, record, is_chosen, err) &&
	       test_time(selection, &selection->until, record, is_chosen, err);
}

bool selection_tests_calls(const struct selection *selection)
{
	for (size_t i = 0; i < selection->condition_count; i++)
		if (is_call_key(selection->conditions[i].key))
			return true;
	return selection->choices[CHOICE_CALL].count > 0;
}

bool selection_tests_states(const struct selection *selection)
{
	for (size_t i = 0; i < selection->condition_count; i++)
		if (str_equal(selection->conditions[i].key, STR("state")))
			return true;
	return false;
}

static bool warn_of_values(const struct wanted_values *values, const char *key)
{
	if (values->count > 0 && !values->saw_any) {
		message_warn("--%s: no sample has a %s; %s", key, key, key_advice(str_from(key)));
		return true;
	}
	bool has_warned = false;
	for (size_t i = 0; i < values->count; i++) {
		if (!values->items[i].was_seen)
			message_warn(
				"--%s: no sample has '%s'; rbt-analyze --group-by=%s lists those that there are",
				key, values->items[i].text, key);
		has_warned |= !values->items[i].was_seen;
	}
	return has_warned;
}

bool selection_warn(const struct selection *selection)
{
	static const char *const keys[CHOICE_COUNT] = {
		[CHOICE_ROUTE] = "route", [CHOICE_REQUEST] = "request", [CHOICE_CALL] = "call"};
	bool has_warned = false;
	for (enum choice choice = 0; choice < CHOICE_COUNT; choice++)
		has_warned |= warn_of_values(&selection->choices[choice], keys[choice]);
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
	for (size_t choice = 0; choice < CHOICE_COUNT; choice++)
		free(selection->choices[choice].items);
	key_list_free(&selection->keys);
	buffer_free(&selection->scratch);
}
