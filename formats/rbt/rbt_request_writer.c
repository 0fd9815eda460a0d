#include "formats/rbt/rbt_request_writer.h"

#include "formats/rbt/rbt_requests.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/scan.h"
#include "libcommon/trace/record.h"

// Workers come and go, and only the first slots have marks of one byte.
#define SLOT_IS_FREE_AFTER_US (2 * US_PER_SECOND)

struct written_slot {
	struct rbt_slot slot;
	int64_t used_us;
};

static bool is_of_worker(const struct rbt_slot *slot, const struct sample *sample)
{
	return slot->request.worker == sample->served.worker && slot->has_pid == sample->has_pid &&
	       (!slot->has_pid || slot->pid == sample->pid);
}

static size_t define_worker(struct rbt_request_writer *writer, const struct sample *sample,
                            int64_t clock_us)
{
	size_t index = 0;
	while (index < writer->count &&
	       clock_us - writer->items[index].used_us < SLOT_IS_FREE_AFTER_US)
		index++;
	if (index == RBT_MAX_SLOTS)
		index = sample->served.worker % RBT_MAX_SLOTS;
	if (index == writer->count)
		APPEND(writer, (struct written_slot){0});
	writer->items[index].slot = (struct rbt_slot){.request.worker = sample->served.worker,
	                                              .pid = sample->pid,
	                                              .has_pid = sample->has_pid};
	buffer_add_varint(&writer->scratch, index);
	buffer_add_varint(&writer->scratch, sample->served.worker);
	if (sample->has_pid)
		buffer_add_varint(&writer->scratch, sample->pid);
	rbt_put_event(writer->events, RBT_WORKER_DEF, &writer->scratch);
	return index;
}

static size_t find_slot(struct rbt_request_writer *writer, const struct sample *sample,
                        int64_t clock_us)
{
	uint16_t *hint = &writer->hints[sample->served.worker % RBT_SLOT_HINTS];
	if (*hint >= writer->count || !is_of_worker(&writer->items[*hint].slot, sample)) {
		size_t index = 0;
		while (index < writer->count && !is_of_worker(&writer->items[index].slot, sample))
			index++;
		*hint = (uint16_t)(index < writer->count ? index
		                                         : define_worker(writer, sample, clock_us));
	}
	writer->items[*hint].used_us = clock_us;
	return *hint;
}

static size_t route_id(struct rbt_request_writer *writer, const struct served_request *request)
{
	struct buffer *scratch = &writer->scratch;
	buffer_add_varint(scratch,
	                  (request->is_route_declared ? RBT_ROUTE_IS_DECLARED : 0) |
	                          (request->is_start_estimated ? RBT_ROUTE_START_IS_ESTIMATED : 0));
	buffer_add_str(scratch, request->route);
	const size_t next_id = writer->routes.count;
	const size_t id = string_table_intern(&writer->routes, buffer_str(scratch));
	if (id == next_id) {
		scratch->len = 1;
		rbt_add_string(writer->events, scratch, request->route);
		rbt_put_event(writer->events, RBT_ROUTE_DEF, scratch);
	}
	scratch->len = 0;
	return id;
}

static bool holds_request(const struct rbt_slot *slot, const struct served_request *request)
{
	const struct served_request *held = &slot->request;
	return slot->has_request && held->start_us == request->start_us &&
	       held->is_route_declared == request->is_route_declared &&
	       held->is_start_estimated == request->is_start_estimated &&
	       str_equal(held->route, request->route);
}

static void add_new_request(struct rbt_request_writer *writer, struct rbt_slot *slot,
                            const struct served_request *request, int64_t clock_us,
                            struct buffer *fields)
{
	const size_t route = route_id(writer, request);
	const bool is_ahead = request->start_us > clock_us;
	buffer_add_varint(fields, route * 2 + is_ahead);
	buffer_add_varint(fields, (uint64_t)llabs(clock_us - request->start_us));
	slot->request = *request;
	slot->request.route = scan_skip(writer->routes.by_id[route], 1);
	slot->has_request = true;
	slot->call_number = 0;
}

// `base` is added to the mark.
static bool add_mark(struct rbt_request_writer *writer, const struct sample *sample,
                     int64_t clock_us, uint64_t base, struct buffer *fields)
{
	const size_t index = find_slot(writer, sample, clock_us);
	struct rbt_slot *slot = &writer->items[index].slot;
	const uint32_t number = sample->record ? 0 : sample->call.number;
	const enum rbt_mark mark = !holds_request(slot, &sample->served) ? RBT_MARK_NEW_REQUEST
	                           : number > slot->call_number          ? RBT_MARK_NEXT_CALL
	                                                                 : RBT_MARK_SAME_CALL;
	const bool tells_number =
		sample->call.kind == CALL_NONE || number == rbt_marked_call(slot, mark);
	buffer_add_varint(fields, base + index * RBT_MARK_COUNT + mark);
	if (mark == RBT_MARK_NEW_REQUEST)
		add_new_request(writer, slot, &sample->served, clock_us, fields);
	if (number > 0 && sample->call.kind != CALL_NONE)
		slot->call_number = number;
	return tells_number;
}

bool rbt_add_mark(struct rbt_request_writer *writer, const struct sample *sample, int64_t clock_us,
                  struct buffer *fields)
{
	return add_mark(writer, sample, clock_us, 0, fields);
}

static uint64_t record_head(const struct sample *sample, int64_t clock_us)
{
	const struct record *record = sample->record;
	uint64_t head = (uint64_t)record->kind << RBT_RECORD_KIND_SHIFT;
	if (sample->has_pid && !sample->is_served)
		head |= RBT_RECORD_HAS_PID;
	if (!sample->has_time)
		return head;
	if (sample->is_served && record_has(record, RECORD_DURATION_US) &&
	    sample->time_us - sample->served.start_us ==
	            (int64_t)record->numbers[RECORD_DURATION_US])
		return head | RBT_RECORD_IS_AT_END;
	return head | RBT_RECORD_HAS_TIME | (sample->time_us > clock_us ? RBT_RECORD_IS_AHEAD : 0);
}

void rbt_add_record(struct rbt_request_writer *writer, const struct sample *sample,
                    int64_t clock_us, struct buffer *fields)
{
	const struct record *record = sample->record;
	const uint64_t head = record_head(sample, clock_us);
	uint64_t known_texts = 0;
	for (enum record_text text = 0; text < RECORD_TEXT_COUNT; text++)
		known_texts |= (uint64_t)(record->texts[text].len > 0) << text;
	const bool has_words = known_texts || sample->call.kind != CALL_NONE;

	if (sample->is_served)
		add_mark(writer, sample, clock_us, 1, fields);
	else
		buffer_add_varint(fields, 0);
	buffer_add_varint(fields, record_has(record, RECORD_DURATION_US)
	                                  ? record->numbers[RECORD_DURATION_US]
	                                  : 0);
	if (head == RBT_RECORD_IS_AT_END && record->known_numbers == 1U << RECORD_DURATION_US &&
	    !has_words)
		return;
	buffer_add_varint(fields, head);
	if (head & RBT_RECORD_HAS_PID)
		buffer_add_varint(fields, sample->pid);
	if (head & RBT_RECORD_HAS_TIME)
		buffer_add_varint(fields, (uint64_t)llabs(sample->time_us - clock_us));
	buffer_add_varint(fields, record->known_numbers);
	for (enum record_number number = RECORD_DURATION_US + 1; number < RECORD_NUMBER_COUNT;
	     number++)
		if (record_has(record, number))
			buffer_add_varint(fields, record->numbers[number]);
	if (!has_words)
		return;
	buffer_add_varint(fields, known_texts);
	for (enum record_text text = 0; text < RECORD_TEXT_COUNT; text++)
		if (record->texts[text].len > 0)
			rbt_add_string(writer->events, fields, record->texts[text]);
	if (sample->call.kind == CALL_NONE)
		return;
	buffer_add_varint(fields, sample->call.kind);
	rbt_add_string(writer->events, fields, sample->call.target);
	if (sample->call.number > 0)
		buffer_add_varint(fields, sample->call.number);
}

size_t rbt_request_writer_bytes(const struct rbt_request_writer *writer)
{
	return writer->capacity * sizeof(*writer->items) + string_table_bytes(&writer->routes);
}

void rbt_request_writer_clear(struct rbt_request_writer *writer)
{
	free(writer->items);
	string_table_free(&writer->routes);
	buffer_free(&writer->scratch);
	*writer = (struct rbt_request_writer){.events = writer->events};
}
