// How a trace spells a sample's typed fields. Text and .rbt alike store the thread, the request and
// the memory usage as annotations, and the unit as the name of a clock. A new field of struct
// sample gets its spelling here, and so reaches both formats.
#pragma once

#include "libcommon/trace/annotation.h"

struct sample_request;

// Sets the fields from the annotations, which stay. `request` is room for the sample's.
// Returns whether each annotation is of another field, and so no key repeats.
bool sample_fields_parse(struct sample *sample, struct sample_request *request);

// Sets the unit. The sample may borrow the name.
void sample_fields_parse_clock(struct sample *sample, struct str name);

// Room for a sample whose fields are spelled out. All zeros is ready for use.
struct spelled_sample {
	struct sample sample;
	struct annotation_list annotations;
	struct buffer start;
	struct buffer memory;
	struct buffer tid;
};

const struct sample *sample_fields_spell(const struct sample *sample, struct spelled_sample *room);

// The sample as a writer needs it: with an annotation for each field.
static inline const struct sample *sample_spelled(const struct sample *sample,
                                                  struct spelled_sample *room)
{
	const bool has_fields = sample->request || sample->has_memory || sample->has_tid;
	return has_fields && !sample->is_spelled ? sample_fields_spell(sample, room) : sample;
}

void spelled_sample_free(struct spelled_sample *room);
DEFINE_AUTO_VALUE(struct spelled_sample, spelled_sample_free)
