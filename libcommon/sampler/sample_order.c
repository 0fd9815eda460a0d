#include "libcommon/sampler/sample_order.h"

#include "libcommon/sampler/packed_sample.h"

static struct packed_sample *packed_at(const struct sample_order *order, size_t index)
{
	return (void *)(order->samples.data + order->items[index].offset);
}

static void forget_taken(struct sample_order *order)
{
	struct buffer kept = order->spare;
	kept.len = 0;
	for (size_t i = order->first; i < order->count; i++) {
		const struct packed_sample *packed = packed_at(order, i);
		order->items[i].offset = kept.len;
		order->items[i - order->first] = order->items[i];
		buffer_add(&kept, packed, packed->size);
	}
	order->count -= order->first;
	order->sorted_count -= order->first;
	order->first = 0;
	order->spare = order->samples;
	order->samples = kept;
}

void sample_order_add(struct sample_order *order, const struct sample *sample, int64_t time_ns,
                      struct tracked_request *request)
{
	if (order->samples.len > 2 * order->bytes)
		forget_taken(order);
	const size_t offset = order->samples.len;
	APPEND(order, (struct waiting_sample){time_ns, offset, request});
	packed_sample_add(&order->samples, sample);
	order->bytes += order->samples.len - offset;
}

static int by_time(const void *left, const void *right)
{
	const struct waiting_sample *a = left, *b = right;
	if (a->time_ns != b->time_ns)
		return a->time_ns < b->time_ns ? -1 : 1;
	return a->offset < b->offset ? -1 : 1;
}

// Only the new ones are sorted, with those that they must go before.
static void sort_new(struct sample_order *order)
{
	size_t from = order->sorted_count;
	int64_t earliest_ns = INT64_MAX;
	for (size_t i = from; i < order->count; i++)
		earliest_ns = MIN(earliest_ns, order->items[i].time_ns);
	while (from > order->first && order->items[from - 1].time_ns > earliest_ns)
		from--;
	qsort(order->items + from, order->count - from, sizeof(*order->items), by_time);
	order->sorted_count = order->count;
}

const struct waiting_sample *sample_order_first(struct sample_order *order)
{
	if (order->sorted_count < order->count)
		sort_new(order);
	return order->first < order->count ? &order->items[order->first] : NULL;
}

struct sample sample_order_take(struct sample_order *order)
{
	const int64_t time_ns = order->items[order->first].time_ns;
	struct packed_sample *packed = packed_at(order, order->first++);
	order->bytes -= packed->size;
	struct sample sample = *packed_sample_open(packed);
	if (sample.record)
		return sample;
	if (time_ns > order->taken_ns) {
		order->taken_ns = time_ns;
		order->taken_us = sample.time_us;
	}
	sample.time_us = order->taken_us;
	return sample;
}

void sample_order_free(struct sample_order *order)
{
	buffer_free(&order->samples);
	buffer_free(&order->spare);
	free(order->items);
}
