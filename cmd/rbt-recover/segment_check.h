// Finds how much of a segment of .rbt can be believed.
//
// The format has no checksums, and damage often parses: zeros are an unknown event, and an event
// that was cut off swallows the header of whatever was joined to it. So this is stricter than the
// reader, and gives up the sample that touches the damage.
#pragma once

#include <stdint.h>

#include "libcommon/base/str.h"

enum damage {
	DAMAGE_NONE,
	DAMAGE_CUT,     // it ends inside an event
	DAMAGE_GARBLED, // an event makes no sense
	DAMAGE_COUNT,   // it has more samples than a checkpoint says
};

// The start of a segment, up to the end of some event.
struct segment_prefix {
	size_t size;
	uint64_t samples;
	bool has_records;
};

struct segment_check {
	size_t size; // up to the next header or the end
	enum damage damage;
	size_t damage_offset;
	struct segment_prefix sound;     // has only whole samples, and is valid .rbt
	struct segment_prefix confirmed; // the part of that which ends in a checkpoint that agrees
	size_t searched;                 // how far it looked in vain for a checkpoint past a header
};

// The offset of the first header, or the length if there is none.
size_t segment_find_header(struct str bytes);

// `bytes` start with a header, and go on to the end of the data. With `may_search`, a header
// inside an event is taken for part of a string if a later checkpoint bears that out.
struct segment_check segment_check(struct str bytes, bool may_search);
