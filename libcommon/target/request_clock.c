#include "libcommon/target/request_clock.h"

#include "libcommon/base/clock.h"
#include "libcommon/target/scoreboard.h"

struct stamp {
	uint64_t request;
	int64_t began_ns; // by our monotonic clock; the present if it is not known
	uint64_t witness; // changes whenever the start does
};

bool request_is_running(const struct interpreter *php, struct space *space, bool *is_readable)
{
	remote_addr frame = 0;
	*is_readable =
		space_read(space, php->executor_globals + php->layout->eg_current_execute_data,
	                   &frame, sizeof(frame));
	return *is_readable && frame;
}

static bool read_board(const struct target *target, remote_addr board, struct stamp *stamp)
{
	struct scoreboard_entry entry;
	if (!scoreboard_read(target->space, board, &entry) || !entry.is_executing)
		return false;
	*stamp = (struct stamp){entry.request, entry.is_our_clock ? entry.since_ns : monotonic_ns(),
	                        (uint64_t)entry.since_ns};
	return true;
}

static struct stamp read_request_time(const struct interpreter *php)
{
	const double now = (double)clock_ns(CLOCK_REALTIME) / NS_PER_SECOND;
	const uint64_t bits =
		php->sapi_globals
			? space_read_pointer(php->space,
	                                     php->sapi_globals + layout_request_time(php->layout))
			: 0;
	double began;
	memcpy(&began, &bits, sizeof(began));
	const bool is_past = began > 1 && began < now;
	const int64_t age_ns = is_past ? (int64_t)((now - began) * NS_PER_SECOND) : 0;
	return (struct stamp){bits, monotonic_ns() - age_ns, bits};
}

static bool read_stamp(const struct request_clock *clock, const struct target *target,
                       struct stamp *stamp)
{
	if (clock->board)
		return read_board(target, clock->board, stamp);
	*stamp = read_request_time(&target->php);
	return true;
}

bool request_clock_update(struct request_clock *clock, const struct target *target)
{
	if (!clock->has_sought_board)
		clock->board = scoreboard_find(target->space, target->process, clock->last_board);
	clock->has_sought_board = true;

	struct stamp first, second;
	bool is_readable;
	if (!read_stamp(clock, target, &first) ||
	    !request_is_running(&target->php, target->space, &is_readable) ||
	    !read_stamp(clock, target, &second) || first.request != second.request ||
	    first.witness != second.witness)
		return false;
	// Once a request is known, a step of the wall clock no longer matters.
	if (second.request != clock->request)
		clock->began_ns = second.began_ns;
	clock->request = second.request;
	return true;
}

// PHP's own stamp will not do: some servers renew it while one script, and its heap, live on.
bool request_clock_is_outdated(const struct request_clock *clock, const struct target *target)
{
	struct scoreboard_entry entry;
	return clock->board && scoreboard_read(target->space, clock->board, &entry) &&
	       entry.request != clock->request;
}
