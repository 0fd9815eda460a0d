#include "formats/rbt/rbt_tally.h"

enum {
	// Room for an id, a pid and a delta, and too little for a varint that is too long.
	MAX_PLAIN_PAYLOAD = VARINT_MAX_SIZE,
	// A type, a length, the payload and the next event's type.
	LOOKAHEAD = 2 + MAX_PLAIN_PAYLOAD + 1,
};

struct rbt_tallied {
	size_t id;
	struct stack stack;
	enum sample_state state;
};

void rbt_tally_list(struct rbt_tally *tally, size_t id, const struct stack *stack,
                    enum sample_state state)
{
	const size_t before = tally->count_capacity;
	RESERVE(tally->counts, tally->count_capacity, id + 1);
	memset(tally->counts + before, 0,
	       (tally->count_capacity - before) * sizeof(*tally->counts));
	if (tally->counts[id] > 0)
		return;
	tally->counts[id] = 1;
	RESERVE(tally->listed, tally->listed_capacity, tally->listed_count + 1);
	tally->listed[tally->listed_count++] = (struct rbt_tallied){id, *stack, state};
}

// The size of the event, if it is a sample that is plainly sound; otherwise 0.
static size_t peek_plain_sample(const char *event, uint64_t *id)
{
	const uint8_t type = (uint8_t)event[0];
	const bool is_compact = type == RBT_COMPACT_SAMPLE;
	const size_t head_size = is_compact ? 1 : 2;
	struct byte_reader fields = {.rest = {event + head_size, MAX_PLAIN_PAYLOAD}};
	*id = bytes_varint(&fields);
	const size_t id_size = MAX_PLAIN_PAYLOAD - fields.rest.len;
	const size_t payload_size = is_compact ? id_size : (uint8_t)event[1];

	const size_t size = head_size + payload_size;
	const bool is_sound = rbt_is_sample(type) && fields.fault == BYTES_OK &&
	                      payload_size <= MAX_PLAIN_PAYLOAD &&
	                      payload_size >= id_size + (type == RBT_PID_SAMPLE) &&
	                      (uint8_t)event[size - 1] < 0x80;
	return is_sound ? size : 0;
}

// Passes over short records, as long as another event starts after them.
static size_t skip_records(struct str events, size_t offset)
{
	while ((uint8_t)events.data[offset] == RBT_RECORD && events.len - offset > 2 + INT8_MAX &&
	       (uint8_t)events.data[offset + 1] <= INT8_MAX)
		offset += 2 + (size_t)(uint8_t)events.data[offset + 1];
	return offset;
}

size_t rbt_tally_count(struct rbt_tally *tally, struct str events)
{
	size_t taken = 0;
	while (events.len - taken >= LOOKAHEAD) {
		uint64_t id;
		const size_t size = peek_plain_sample(events.data + taken, &id);
		const size_t next = size == 0 ? 0 : skip_records(events, taken + size);
		// An annotation or a repeat needs the reader to know the sample before it.
		if (size == 0 || !rbt_is_sample((uint8_t)events.data[next]) ||
		    id >= tally->count_capacity || tally->counts[id] == 0 ||
		    tally->counts[id] == UINT32_MAX)
			break;
		tally->counts[id]++;
		taken = next;
	}
	return taken;
}

bool rbt_tally_take(struct rbt_tally *tally, struct stack *stack, struct sample *sample)
{
	while (tally->listed_count > 0) {
		const struct rbt_tallied *tallied = &tally->listed[--tally->listed_count];
		*stack = tallied->stack;
		sample->state = tallied->state;
		sample->count = tally->counts[tallied->id] - 1;
		tally->counts[tallied->id] = 0;
		if (sample->count > 0)
			return true;
	}
	return false;
}

void rbt_tally_free(struct rbt_tally *tally)
{
	free(tally->counts);
	free(tally->listed);
	*tally = (struct rbt_tally){0};
}
