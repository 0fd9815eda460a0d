#include "libcommon/sampler/sample_order.h"

#include "libcommon/sampler/packed_sample.h"

void sample_order_add(struct sample_order *order, const struct sample *sample)
{
	APPEND(order, (struct waiting_sample){sample->time_us, order->samples.len});
	packed_sample_add(&order->samples, sample);
}

static int by_time(const void *left, const void *right)
{
	const struct waiting_sample *a = left, *b = right;
	if (a->time_us != b->time_us)
		return a->time_us < b->time_us ? -1 : 1;
	return a->offset < b->offset ? -1 : 1;
}

void sample_order_release(struct sample_order *order, int64_t until_us, struct sample_queue *queue)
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
		if (packed->sample.time_us > until_us) {
			order->items[count++] =
				(struct waiting_sample){packed->sample.time_us, kept.len};
			buffer_add(&kept, packed, packed->size);
			continue;
		}
		order->released_us = MAX(order->released_us, packed->sample.time_us);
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
