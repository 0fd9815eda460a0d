#include "formats/rbt/rbt_request_reader.h"

enum {
	MAX_ROUTES = 1 << 20,
	MASK_BITS = 63,
};

static struct input *input_of(const struct rbt_request_reader *reader)
{
	return reader->defs->source->input;
}

bool rbt_define_worker(struct rbt_request_reader *reader, struct byte_reader *fields)
{
	const uint64_t index = bytes_varint(fields);
	struct rbt_slot slot = {.request.worker = bytes_varint(fields)};
	slot.has_pid = fields->rest.len > 0;
	slot.pid = slot.has_pid ? bytes_varint(fields) : 0;
	if (!rbt_fields_are_sound(input_of(reader), fields->fault))
		return false;
	if (index > reader->slots.count || index >= RBT_MAX_SLOTS)
		return input_fail(input_of(reader), "a worker's slot is out of range");
	if (index == reader->slots.count)
		APPEND(&reader->slots, slot);
	reader->slots.items[index] = slot;
	return true;
}

bool rbt_define_route(struct rbt_request_reader *reader, struct byte_reader *fields)
{
	const uint64_t flags = bytes_varint(fields);
	const struct str *text = rbt_take_string(reader->defs, fields);
	if (!text)
		return false;
	if (reader->routes.count == MAX_ROUTES)
		return input_fail(input_of(reader),
		                  "a segment has more than the limit of %d routes", MAX_ROUTES);
	const struct served_request route = {
		.route = *text,
		.is_route_declared = flags & RBT_ROUTE_IS_DECLARED,
		.is_start_estimated = flags & RBT_ROUTE_START_IS_ESTIMATED,
	};
	APPEND(&reader->routes, route);
	return true;
}

static bool move_time(const struct rbt_request_reader *reader, int64_t from_us, uint64_t step_us,
                      bool is_ahead, int64_t *time_us)
{
	const uint64_t moved_us =
		is_ahead ? (uint64_t)from_us + step_us : (uint64_t)from_us - step_us;
	*time_us = (int64_t)moved_us;
	return moved_us <= INT64_MAX || input_fail(input_of(reader), "a time is out of range");
}

bool rbt_take_request(struct rbt_request_reader *reader, struct rbt_slot *slot,
                      struct byte_reader *fields, int64_t clock_us)
{
	const uint64_t route = bytes_varint(fields);
	const uint64_t step_us = bytes_varint(fields);
	if (!rbt_fields_are_sound(input_of(reader), fields->fault))
		return false;
	if (route / 2 >= reader->routes.count)
		return input_fail(input_of(reader), "a route is not defined");
	const uint64_t worker = slot->request.worker;
	slot->request = reader->routes.items[route / 2];
	slot->request.worker = worker;
	slot->has_request = true;
	slot->call_number = 0;
	return move_time(reader, clock_us, step_us, route % 2, &slot->request.start_us);
}

// Those of a later release are passed over.
static void take_numbers(struct byte_reader *fields, struct record *record)
{
	const uint64_t known = bytes_varint(fields);
	record->known_numbers = known & 1U << RECORD_DURATION_US;
	for (uint32_t number = RECORD_DURATION_US + 1; number < MASK_BITS && known >> number;
	     number++) {
		const uint64_t value = known >> number & 1 ? bytes_varint(fields) : 0;
		if (known >> number & 1 && number < RECORD_NUMBER_COUNT)
			record_set(record, number, value);
	}
}

static bool take_words(struct rbt_request_reader *reader, struct byte_reader *fields,
                       struct record *record, struct call *call)
{
	const uint64_t known = bytes_varint(fields);
	for (uint32_t text = 0; text < MASK_BITS && known >> text; text++) {
		const struct str *value =
			known >> text & 1 ? rbt_take_string(reader->defs, fields) : &STR("");
		if (!value)
			return false;
		if (text < RECORD_TEXT_COUNT)
			record->texts[text] = *value;
	}
	if (fields->rest.len == 0)
		return true;
	const uint64_t kind = bytes_varint(fields);
	const struct str *target = rbt_take_string(reader->defs, fields);
	const uint64_t number = fields->rest.len > 0 ? bytes_varint(fields) : 0;
	if (target && kind > CALL_NONE && kind < CALL_KIND_COUNT)
		*call = (struct call){(enum call_kind)kind, (uint32_t)number, *target};
	return target;
}

bool rbt_take_record(struct rbt_request_reader *reader, struct byte_reader *fields,
                     int64_t clock_us, struct sample *sample, struct record *record)
{
	*record = (struct record){0};
	*sample = sample_of_record(record);
	const uint64_t mark = bytes_varint(fields);
	if (mark > 0 && !rbt_follow_mark(reader, mark - 1, fields, clock_us, sample))
		return false;
	const uint64_t duration_us = bytes_varint(fields);
	record_set(record, RECORD_DURATION_US, duration_us);
	const bool is_brief = fields->rest.len == 0;
	const uint64_t head = is_brief ? RBT_RECORD_IS_AT_END : bytes_varint(fields);
	record->kind = (enum record_kind)MIN(head >> RBT_RECORD_KIND_SHIFT, RECORD_KIND_COUNT);
	if (head & RBT_RECORD_HAS_PID) {
		sample->has_pid = true;
		sample->pid = bytes_varint(fields);
	}
	sample->has_time = head & (RBT_RECORD_HAS_TIME | RBT_RECORD_IS_AT_END);
	if (head & RBT_RECORD_HAS_TIME
	            ? !move_time(reader, clock_us, bytes_varint(fields), head & RBT_RECORD_IS_AHEAD,
	                         &sample->time_us)
	            : sample->has_time && !move_time(reader, sample->served.start_us, duration_us,
	                                             true, &sample->time_us))
		return false;
	if (!is_brief)
		take_numbers(fields, record);
	return (fields->rest.len == 0 || take_words(reader, fields, record, &sample->call)) &&
	       rbt_fields_are_sound(input_of(reader), fields->fault);
}

void rbt_request_reader_clear(struct rbt_request_reader *reader)
{
	free(reader->slots.items);
	free(reader->routes.items);
	*reader = (struct rbt_request_reader){.defs = reader->defs};
}
