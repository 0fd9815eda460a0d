#include "libcommon/trace/report/conditions.h"

#include "libcommon/trace/annotation.h"
#include "libcommon/trace/record.h"

enum {
	MAX_NAME_BYTES = 4 << 20,
	MAX_TEXT = 100,
};

static struct str text_of(const struct record *record, enum record_text text)
{
	return (struct str){record->texts[text].data,
	                    MIN(record->texts[text].len, (size_t)MAX_TEXT)};
}

static uint64_t number_of(const struct record *record, enum record_number number)
{
	return record_has(record, number) ? record->numbers[number] : 0;
}

static void add_setup(struct conditions *conditions, const struct record *record)
{
	const struct str opcache = record->texts[RECORD_OPCACHE];
	const bool is_cli = str_equal(record->texts[RECORD_SAPI], STR("cli"));
	conditions->has_opcache_on |= str_equal(opcache, STR("on"));
	conditions->has_opcache_full |= str_equal(opcache, STR("full"));
	if (str_equal(opcache, STR("off")))
		*(is_cli ? &conditions->has_cli_without_opcache : &conditions->has_opcache_off) =
			true;
	const struct str mode = text_of(record, RECORD_XDEBUG);
	if (conditions->xdebug_mode.len == 0 && !str_equal(mode, STR("off")))
		buffer_add_str(&conditions->xdebug_mode, mode);
}

static void add_exit(struct conditions *conditions, const struct record *record)
{
	conditions->exit_count++;
	conditions->longest_run_us =
		MAX(conditions->longest_run_us, number_of(record, RECORD_DURATION_US));
	conditions->run_peak_bytes =
		MAX(conditions->run_peak_bytes, number_of(record, RECORD_PEAK_BYTES));
	conditions->failed_status =
		MAX(conditions->failed_status, number_of(record, RECORD_STATUS));
	conditions->fatal_signal = MAX(conditions->fatal_signal, number_of(record, RECORD_SIGNAL));
}

static void add_pool(struct pool_totals *pool, const struct record *record)
{
	if (!record_has(record, RECORD_BUSY_WORKERS))
		return;
	const uint64_t max_workers = number_of(record, RECORD_MAX_WORKERS);
	const uint64_t queue = number_of(record, RECORD_QUEUE);
	// A worker that has just finished is idle for a moment, however long the queue is.
	const bool is_full =
		max_workers > 0 &&
		record->numbers[RECORD_BUSY_WORKERS] + (queue > 1 ? 1 : 0) >= max_workers;
	pool->moments++;
	pool->full_moments += is_full;
	pool->queued_moments += is_full && queue > 0;
	pool->knows_queue |= record_has(record, RECORD_QUEUE);
	pool->max_workers = MAX(pool->max_workers, max_workers);
	pool->longest_queue = MAX(pool->longest_queue, queue);
}

static void add_quota(struct quota_totals *quota, const struct record *record)
{
	quota->quota_us = record->numbers[RECORD_QUOTA_US];
	if (!record_has(record, RECORD_THROTTLED_US))
		return;
	const uint64_t reading = record->numbers[RECORD_THROTTLED_US];
	if (quota->has_reading && reading > quota->last_reading)
		quota->throttled_us += reading - quota->last_reading;
	quota->last_reading = reading;
	quota->has_reading = true;
}

// NULL if there are too many.
static struct process_conditions *process_of(struct conditions *conditions,
                                             const struct sample *sample)
{
	if (string_table_bytes(&conditions->names) > MAX_NAME_BYTES)
		return NULL;
	const struct str pool = text_of(sample->record, RECORD_POOL_NAME);
	sample_process_name(sample, &conditions->scratch);
	buffer_add_str(&conditions->scratch, pool);
	const size_t known = conditions->names.count;
	const size_t id = string_table_intern(&conditions->names, buffer_str(&conditions->scratch));
	if (id == known) {
		const struct str key = conditions->names.by_id[id];
		RESERVE(conditions->processes, conditions->capacity, id + 1);
		conditions->processes[id] = (struct process_conditions){
			.pool.name = {key.data + key.len - pool.len, pool.len}};
	}
	return &conditions->processes[id];
}

void conditions_add(struct conditions *conditions, const struct sample *record_sample)
{
	const struct record *record = record_sample->record;
	if (record->kind == RECORD_SETUP)
		add_setup(conditions, record);
	if (record->kind == RECORD_EXIT)
		add_exit(conditions, record);
	const bool has_quota = record_has(record, RECORD_QUOTA_US);
	struct process_conditions *process = record->kind == RECORD_POOL || has_quota
	                                             ? process_of(conditions, record_sample)
	                                             : NULL;
	if (process && record->kind == RECORD_POOL)
		add_pool(&process->pool, record);
	if (process && has_quota)
		add_quota(&process->quota, record);
}

void conditions_free(struct conditions *conditions)
{
	buffer_free(&conditions->xdebug_mode);
	free(conditions->processes);
	string_table_free(&conditions->names);
	buffer_free(&conditions->scratch);
	*conditions = (struct conditions){0};
}
