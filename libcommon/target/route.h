// The name of what a worker is serving, from what the rules found: "GET /products/{id}", or
// "job App\SendMail". None of this needs a process, and no result has a query's values.
#pragma once

#include "libcommon/target/rules/sight.h"

// What a client asked for. The URI has its query string, and must not be recorded.
struct route_query {
	struct str method;
	struct str uri;
};

// Adds the method and the folded path; nothing without a method.
void route_add_folded(struct route_query query, struct buffer *out);

// Adds the method and the pattern that a `route` row gives. False, with nothing added, if it gives
// none.
bool route_add_declared(const struct rule_match *match, struct route_query query,
                        struct buffer *out);

// Adds a part of a URI with each %XX decoded.
void route_decode(struct str text, struct buffer *out);

// The outermost frame of which one run is a request or a job, or NULL. Within a server's own
// request, a framework's job is only a part of it.
const struct rule_match *route_find_run(const struct rule_sight *sight, bool is_fpm_worker);

// Whether it is a server's built-in function that has yet to get its request.
static inline bool route_run_is_awaiting(const struct rule_match *run)
{
	return !run->is_user_function && run->index == 0;
}

// Of that run, or with NULL of the server's own request. It is empty if there is none.
struct route_query route_query_of(const struct rule_sight *sight, const struct rule_match *run);

// Adds the best route that the sight has for that run, or with NULL for the server's request.
// Returns whether a framework declared it, so that no later sight can better it.
bool route_add_of_sight(const struct rule_sight *sight, const struct rule_match *run,
                        struct route_query query, struct buffer *out);

// With its frame, this tells one run from the next.
uint64_t route_run_identity(const struct rule_sight *sight, const struct rule_match *run);

// As known_routes.h has it, for a stack whose outermost frame is that script's top level.
uint64_t route_application(struct str script);

// When the run's request began, in Unix time; 0 if its rows do not tell.
int64_t route_run_start_us(const struct rule_sight *sight, const struct rule_match *run);
