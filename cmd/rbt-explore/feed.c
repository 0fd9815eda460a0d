#include "cmd/rbt-explore/feed.h"

#include <poll.h>
#include <unistd.h>

#include "formats/profile_input.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/file_id.h"
#include "libcommon/base/message.h"

enum {
	// A load that is over within this is never shown half done.
	UNSEEN_LOAD_MS = 300,
	BUSY_TURN_MS = 20,
	WATCH_MS = 200,
	FIRST_SAMPLE_PATIENCE_MS = 2000,
	// Only the end of a file completes its last sample, so one that stops growing is let go.
	// These keep the cost of reading it afresh small.
	MIN_QUIET_MS = 2000,
	QUIET_PER_LOAD = 100,
	WATCH_PER_LOAD = 10,
};

static bool attend(struct feed *feed, int fd, int timeout_ms)
{
	feed->has_attended = true;
	feed->has_quit = !feed->attend(feed->context, fd, timeout_ms);
	feed->attend_ns = monotonic_ns() + BUSY_TURN_MS * NS_PER_MS;
	return !feed->has_quit;
}

static bool is_ready(int fd, int timeout_ms)
{
	return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_ms) > 0;
}

// Until the first sample the terminal is left to the writer, which may want a password or fail.
static bool await_pipe(struct feed *feed, const struct input *input)
{
	if (!feed->has_attended && feed->store->count == 0) {
		if (!feed->has_said_waiting && !is_ready(input->fd, FIRST_SAMPLE_PATIENCE_MS)) {
			message_warn("%s: waiting for the first sample", input->name);
			feed->has_said_waiting = true;
		}
		return true;
	}
	while (!is_ready(input->fd, 0)) {
		feed->state = FEED_LIVE;
		if (!attend(feed, input->fd, -1))
			return false;
	}
	return true;
}

static bool await_growth(struct feed *feed, const struct input *input)
{
	const off_t offset = lseek(input->fd, 0, SEEK_CUR);
	if (offset < feed->seen.st_size)
		return true;
	if (feed->state == FEED_READING)
		feed->load_ns = monotonic_ns() - feed->started_ns;
	feed->state = FEED_LIVE;
	const int64_t quiet_ns =
		monotonic_ns() + MAX(MIN_QUIET_MS * NS_PER_MS, QUIET_PER_LOAD * feed->load_ns);
	do {
		if (!attend(feed, -1, WATCH_MS))
			return false;
		struct stat named;
		fstat(input->fd, &feed->seen);
		feed->is_rewritten =
			input_is_rewritten(input) ||
			(stat(input->name, &named) == 0 && !file_is_same(&named, &feed->seen));
	} while (!feed->is_rewritten && feed->seen.st_size == offset && monotonic_ns() < quiet_ns);
	return !feed->is_rewritten;
}

static bool before_read(void *context, const struct input *input, struct error *err)
{
	(void)err;
	struct feed *feed = context;
	if (feed->store->count > 0 && monotonic_ns() >= feed->attend_ns && !attend(feed, -1, 0))
		return false;
	if (!input->is_file)
		return await_pipe(feed, input);
	feed->is_watched = feed->input.path_count == 1 && input->fd != STDIN_FILENO &&
	                   fstat(input->fd, &feed->seen) == 0;
	return !feed->is_watched || !feed->is_following || await_growth(feed, input);
}

static void take_samples(struct feed *feed, struct trace_input *input)
{
	struct error err = {0};
	for (const struct sample *sample; (sample = trace_input_next(input));) {
		if (!store_add(feed->store, sample, &err)) {
			trace_input_abandon(input, &err);
			break;
		}
	}
	if (feed->has_quit || feed->is_rewritten)
		return;
	feed->has_failed = trace_input_failed(input)
	                           ? !trace_input_report(input, &feed->notice)
	                           : !profile_check_weights(&feed->store->profile, &feed->notice);
	AUTO(buffer_free) struct buffer losses = {0};
	trace_input_losses(input, &losses);
	if (!feed->has_failed)
		error_set(&feed->notice, "%s", buffer_cstring(&losses));
}

static void read_inputs(struct feed *feed)
{
	feed->state = FEED_READING;
	feed->is_rewritten = feed->has_failed = false;
	feed->notice = (struct error){0};
	feed->started_ns = monotonic_ns();
	feed->attend_ns = feed->started_ns + UNSEEN_LOAD_MS * NS_PER_MS;
	AUTO(trace_input_free)
	struct trace_input *input = trace_input_open(&feed->input, &feed->notice);
	if (input)
		take_samples(feed, input);
	else
		feed->has_failed = true;
	if (feed->state == FEED_READING)
		feed->load_ns = monotonic_ns() - feed->started_ns;
	feed->state = FEED_ENDED;
}

static bool has_changed(struct feed *feed)
{
	struct stat now;
	const struct stat *seen = &feed->seen;
	if (!feed->is_watched || feed->store->is_paused || stat(feed->input.paths[0], &now) != 0 ||
	    !S_ISREG(now.st_mode))
		return false;
	feed->is_following = file_is_same(&now, seen) && now.st_size > seen->st_size;
	const bool has_changed = feed->is_rewritten || !file_is_same(&now, seen) ||
	                         now.st_size != seen->st_size ||
	                         now.st_mtim.tv_sec != seen->st_mtim.tv_sec ||
	                         now.st_mtim.tv_nsec != seen->st_mtim.tv_nsec;
	feed->seen = now;
	return has_changed;
}

static bool await_change(struct feed *feed)
{
	const int64_t rest_ns = monotonic_ns() + WATCH_PER_LOAD * feed->load_ns;
	while (!feed->has_quit && attend(feed, -1, feed->is_watched ? WATCH_MS : -1))
		if (monotonic_ns() >= rest_ns && has_changed(feed))
			return true;
	return false;
}

bool feed_run(struct feed *feed, struct error *err)
{
	feed->input.is_all_or_nothing = true;
	feed->input.reading = (struct input_options){.before_read = before_read, .context = feed};
	read_inputs(feed);
	const bool is_empty = feed->store->count == 0;
	const bool has_no_weights = feed->store->profile.weight == 0;
	if (is_empty && !feed->has_failed && !feed->is_watched)
		return error_set(err, "the input has no samples%s%s",
		                 feed->notice.message[0] ? ": " : "", feed->notice.message);
	while (!(feed->has_failed && has_no_weights && !feed->has_attended) && await_change(feed)) {
		store_clear(feed->store);
		read_inputs(feed);
	}
	*err = feed->notice;
	return !feed->has_failed;
}
