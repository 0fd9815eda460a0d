// The request, or queue job, that a sample or a record belongs to.
#pragma once

#include "libcommon/base/buffer.h"

// Its worker and its start tell it from all others of its host. A later sample or record may know
// its route better than an earlier one did.
struct served_request {
	uint64_t worker;         // the id of the thread that serves it; usually that is the pid
	int64_t start_us;        // Unix time; never negative
	struct str route;        // "GET /products/{id}" or "job App\SendMail"; empty if unknown
	bool is_route_declared;  // a framework gave it, so it is no folded path
	bool is_start_estimated; // from the first sample that showed it
};

static inline bool served_request_is_same(const struct served_request *a,
                                          const struct served_request *b)
{
	return a->worker == b->worker && a->start_us == b->start_us;
}

// What users and text traces call it: WORKER-START_US.
void served_request_add_id(const struct served_request *request, struct buffer *out);

// Sets the worker and the start, if the text is such an id.
bool served_request_parse_id(struct str text, struct served_request *request);
