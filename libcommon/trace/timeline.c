#include "libcommon/trace/timeline.h"

#include "libcommon/trace/annotation.h"

enum {
	MAX_SPANS = 100000000,
	MAX_NAME_MIB = 256,
};

static struct timeline_track *find_track(struct timeline *timeline, const struct sample *sample)
{
	const size_t known = timeline->names.count;
	const size_t id =
		string_table_intern(&timeline->names, sample_process_name(sample, &timeline->name));
	if (id == known) {
		RESERVE(timeline->tracks, timeline->capacity, id + 1);
		timeline->tracks[id] = (struct timeline_track){0};
	}
	return &timeline->tracks[id];
}

static void extend(struct timeline *timeline, struct timeline_track *track,
                   struct timeline_span span)
{
	if (span.weight == 0)
		return;
	track->length = weight_sum(track->length, span.weight);
	struct timeline_span *last = track->count > 0 ? &track->spans[track->count - 1] : NULL;
	if (last && last->stack_id == span.stack_id) {
		last->weight = weight_sum(last->weight, span.weight);
		return;
	}
	RESERVE(track->spans, track->capacity, track->count + 1);
	track->spans[track->count++] = span;
	timeline->span_count++;
}

// Returns the gap before the sample. Ticks jitter, so less than half a period is none; the spans
// then lag, and the next gap makes that up.
static uint64_t advance(struct timeline_track *track, const struct sample *sample)
{
	// Joined traces can go back in time.
	if (!track->has_times || sample->time_us < track->last_us - sample->value) {
		if (!track->has_times)
			track->start_us = sample->time_us;
		track->has_times = true;
		track->last_us = sample->time_us;
		track->ahead_us = 0;
	}
	const uint64_t elapsed = (uint64_t)MAX(sample->time_us - track->last_us, 0);
	const uint64_t gap = elapsed - MIN(elapsed, track->ahead_us);
	const uint64_t lag = gap <= sample->value / 2 ? gap : 0;
	track->last_us += (int64_t)(elapsed - lag);
	track->ahead_us -= elapsed - gap;
	return gap - lag;
}

bool timeline_add(struct timeline *timeline, const struct sample *sample,
                  struct profile_entry entry, struct error *err)
{
	struct timeline_track *track = find_track(timeline, sample);
	if (timeline->has_gaps && sample->has_time && sample_has_period(sample)) {
		extend(timeline, track,
		       (struct timeline_span){advance(track, sample), TIMELINE_GAP});
		track->ahead_us += entry.amount.weight;
	}
	extend(timeline, track, (struct timeline_span){entry.amount.weight, entry.stack_id});
	return (timeline->span_count <= MAX_SPANS &&
	        string_table_bytes(&timeline->names) >> 20 <= MAX_NAME_MIB) ||
	       error_set(err, "the trace has too many samples or processes to keep in order; "
	                      "use --aggregate");
}

int64_t timeline_start_us(const struct timeline *timeline)
{
	int64_t start_us = INT64_MAX;
	for (size_t id = 0; id < timeline->names.count; id++)
		if (timeline->tracks[id].has_times)
			start_us = MIN(start_us, timeline->tracks[id].start_us);
	return start_us;
}

void timeline_free(struct timeline *timeline)
{
	for (size_t id = 0; id < timeline->names.count; id++)
		free(timeline->tracks[id].spans);
	free(timeline->tracks);
	string_table_free(&timeline->names);
	buffer_free(&timeline->name);
	*timeline = (struct timeline){0};
}
