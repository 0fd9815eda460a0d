#include "libcommon/sampler/sample_order.h"

#include "libcommon/sampler/packed_sample.h"

void sample_order_add(struct sample_order *order, const struct sample *sample, int64_t time_ns)
{
	APPEND(order, (struct waiting_sample){time_ns, order->samples.len});
	packed_sample_add(&order->samples, sample);
}

static int by_time(const void *left, const void *right)
{
	const struct waiting_sample *a = left, *b = right;
	if (a->time_ns != b->time_ns)
		return a->time_ns < b->time_ns ? -1 : 1;
	return a->offset < b->offset ? -1 : 1;
}

void sample_order_release(struct sample_order *order, int64_t until_ns, struct sample_queue *queue)
{
	if (order->count == 0)
		return;
	qsort(order->items, order->count, sizeof(*order->items), by_time);
	struct buffer kept = order->spare;
	kept.len = 0;
	size_t count = 0;
	for (size_t i = 0; i < order->count; i++) {
		struct packed_sample *packed =
			(void *)(order->samples.data + order->items[i].offset);
		const int64_t time_ns = order->items[i].time_ns;
		if (time_ns > until_ns) {
			order->items[count++] = (struct waiting_sample){time_ns, kept.len};
			buffer_add(&kept, packed, packed->size);
			continue;
		}
		if (time_ns > order->released_ns) {
			order->released_ns = time_ns;
			order->released_us = packed->sample.time_us;
		}
		packed->sample.time_us = order->released_us;
		sample_queue_send(queue, packed_sample_open(packed), -1);
	}
	order->count = count;
	order->spare = order->samples;
	order->samples = kept;
}

void sample_order_free(struct sample_order *order)
{
	buffer_free(&order->samples);
	buffer_free(&order->spare);
	free(order->items);
}
