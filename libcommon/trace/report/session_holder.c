#include "libcommon/trace/report/session_holder.h"

#include "libcommon/trace/report/finding_rules.h"

struct session_holder session_holder_of(const struct routes *routes, uint64_t wait_us)
{
	struct session_holder holder = {0};
	uint64_t most_us = 0;
	for (size_t i = 0; i < routes->count; i++) {
		const struct route_totals *route = routes->items[i];
		const struct place *place = NULL;
		uint64_t us = route->total_us;
		for (size_t k = 0; k < route->calls.count; k++) {
			const struct call_totals *calls = &route->calls.items[k];
			if (calls->site->opens_session)
				place = calls->site->place;
			if (calls->site->kind == CALL_LOCK)
				us -= MIN(us, calls->us);
		}
		// Several requests may wait in line for one holder.
		const uint64_t each_us = rule_per_request(route, us);
		if (place && us > most_us && each_us >= MAX(wait_us / 10, 10 * MS)) {
			holder = (struct session_holder){route, place, each_us};
			most_us = us;
		}
	}
	return holder;
}
