// A guess at the route for whose session lock other requests wait. A trace does not record that.
#pragma once

#include "libcommon/trace/report/routes.h"

struct session_holder {
	const struct route_totals *route; // NULL if none is likely
	const struct place *place;        // where it opens the session
	uint64_t each_us;                 // of a request, but for waiting for locks
};

// Of the routes that were seen to open a session and take long enough to explain a wait of
// `wait_us`, the one with the most time.
struct session_holder session_holder_of(const struct routes *routes, uint64_t wait_us);
