// What a finding says about a call that is slow or repeated.
#pragma once

#include "libcommon/trace/report/route_totals.h"

struct call_advice {
	const char *slow_kind; // of the finding
	const char *why_slow;
	const char *cure_slow;
	const char *cure_repeated; // NULL for a kind of call that is meant to be repeated
};

const struct call_advice *call_advice_for(const struct call_site *site);

// A sentence on how the framework in use avoids that repeated SELECT, or an empty one.
const char *call_cure_for_select_loop(const struct route_totals *route,
                                      const struct call_site *site);

// Whether it runs a statement or fetches its rows. Connecting to the database does not.
bool call_is_query(const struct call_site *site);
