#include "libcommon/sampler/kernel/parked_readings.h"

#include <stdatomic.h>

#include "libcommon/sampler/packed_sample.h"

// Followed by its sample, if it was taken.
struct parked_entry {
	struct parked_reading parked;
	size_t size;
};

static atomic_size_t total_bytes;

void parked_readings_add(struct parked_readings *parked, const struct parked_reading *reading)
{
	struct buffer *bytes = &parked->bytes;
	if (parked->start > 0 && parked->start >= bytes->len / 2) {
		bytes->len -= parked->start;
		memmove(bytes->data, bytes->data + parked->start, bytes->len);
		parked->start = 0;
	}
	const struct stack_read *read = &reading->reading.read;
	const struct sample sample = {
		.stack = read->stack,
		.request = read->request,
		.annotations = read->notes ? read->notes->items : NULL,
		.annotation_count = read->notes ? read->notes->count : 0,
	};
	const size_t start = bytes->len;
	buffer_add(bytes, &(struct parked_entry){*reading, 0}, sizeof(struct parked_entry));
	if (reading->reading.result == READ_TAKEN)
		packed_sample_add(bytes, &sample);
	if (reading->reading.result == READ_TAKEN && read->sight)
		sight_pack(bytes, read->sight);
	((struct parked_entry *)(void *)(bytes->data + start))->size = bytes->len - start;
	total_bytes += bytes->len - start;
}

static void open_sample(struct parked_readings *parked, struct parked_entry *entry,
                        struct stack_read *read)
{
	struct packed_sample *packed = (void *)(entry + 1);
	const struct sample *sample = packed_sample_open(packed);
	if (read->sight)
		read->sight = sight_open((char *)packed + packed->size);
	parked->notes = (struct annotation_list){(struct annotation *)sample->annotations,
	                                         .count = sample->annotation_count};
	read->stack = sample->stack;
	read->request = sample->request;
	read->notes = &parked->notes;
}

bool parked_readings_take(struct parked_readings *parked, uint64_t time_ns, uint64_t generation,
                          struct parked_reading *found)
{
	while (parked->start < parked->bytes.len) {
		struct parked_entry *entry = (void *)(parked->bytes.data + parked->start);
		if (entry->parked.time_ns > time_ns)
			break;
		parked->start += entry->size;
		total_bytes -= entry->size;
		if (entry->parked.time_ns != time_ns || entry->parked.generation != generation)
			continue;
		*found = entry->parked;
		if (found->reading.result == READ_TAKEN)
			open_sample(parked, entry, &found->reading.read);
		return true;
	}
	return false;
}

size_t parked_readings_total_bytes(void)
{
	return total_bytes;
}

void parked_readings_free(struct parked_readings *parked)
{
	total_bytes -= parked->bytes.len - parked->start;
	buffer_free(&parked->bytes);
}
