// Passes on the records that belong to the samples that are kept.
//
// A record answers some tests itself, such as those of its route or time. For the others, such as
// those of frames, it follows its request's samples. Those may come a little later, so it is held
// back until then. Records keep their order.
#pragma once

#include "cmd/rbt-filter/frame_editor.h"
#include "cmd/rbt-filter/selection.h"
#include "formats/rbt_relay.h"

// Set the first three, and leave the rest zero.
struct record_keeper {
	struct selection *selection;
	struct frame_editor *editor;
	bool cuts_requests; // a test of frames or states keeps only parts of a request

	bool has_dropped_samples; // since the last command ended
	bool has_kept_request;
	int64_t time_us; // the latest seen
	// Hashes of the requests and calls that were kept. When the newer is full the older goes.
	struct table kept[2];
	struct held_record *oldest;
	struct held_record *newest;
	size_t held_bytes;
};

// Call it for every sample read.
bool record_keeper_see(struct record_keeper *keeper, const struct sample *sample, bool is_kept,
                       struct rbt_relay *relay, struct error *err);

bool record_keeper_add(struct record_keeper *keeper, const struct sample *record,
                       struct rbt_relay *relay, struct error *err);

// Decides on all that are held back.
bool record_keeper_flush(struct record_keeper *keeper, struct rbt_relay *relay, struct error *err);

void record_keeper_free(struct record_keeper *keeper);
