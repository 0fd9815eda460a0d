#include "cmd/php-stackwalk/top.h"

#include <poll.h>
#include <stdatomic.h>
#include <unistd.h>

#include "cmd/php-stackwalk/top_page.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/display.h"
#include "libcommon/base/message.h"
#include "libcommon/base/thread.h"
#include "libcommon/cli/shutdown.h"

enum {
	// How soon the end of the run is noticed.
	POLL_MS = 50,
	MAX_SCREEN_ROWS = 500,
	PLAIN_ROWS = 20,
	DEFAULT_ROWS = 24,
	DEFAULT_COLUMNS = 80,
};

// The alternate screen, with no cursor and no wrapping of lines.
static const struct terminal_modes modes = {
	.enter = "\033[?1049h\033[?25l\033[?7l",
	.leave = "\033[?7h\033[?25h\033[?1049l",
};

struct top {
	struct top_options options;
	bool has_screen;
	pthread_t thread;
	atomic_bool is_finishing;

	// These are the thread's until it ends.
	struct buffer title;
	struct live_snapshot view;
	uint64_t errors;
	bool is_frozen;
	bool has_failed;
	struct error failure;

	pthread_mutex_t lock; // guards the rest
	struct live_ranking table;
	struct buffer notice;
};

static void end_interval(struct top *top, size_t max_rows)
{
	// A frozen view stays, but the intervals go on.
	struct live_snapshot unseen = {0};
	pthread_mutex_lock(&top->lock);
	live_ranking_end_interval(&top->table, max_rows, top->is_frozen ? &unseen : &top->view);
	pthread_mutex_unlock(&top->lock);
	live_snapshot_free(&unseen);
	if (!top->is_frozen)
		top->errors = top->options.count_errors(top->options.context);
}

static void draw(struct top *top, struct terminal_size size)
{
	AUTO(buffer_free) struct buffer screen = {0};
	pthread_mutex_lock(&top->lock);
	const struct top_page page = {
		.title = buffer_str(&top->title),
		.notice = buffer_str(&top->notice),
		.state = top->is_frozen ? "  (frozen: p resumes)" : "  (q quits, p freezes)",
		.errors = top->errors,
		.view = &top->view,
	};
	top_page_add_screen(&page, size, &screen);
	pthread_mutex_unlock(&top->lock);
	terminal_write(buffer_str(&screen));
}

static bool print_plain(struct top *top, const char *state)
{
	struct output *out = top->options.out;
	const size_t columns = display_columns(out->fd);
	const struct top_page page = {.state = state, .errors = top->errors, .view = &top->view};
	top_page_add_plain(&page, columns ? columns : DISPLAY_UNLIMITED, &out->pending);
	top->has_failed = !output_flush(out, &top->failure);
	return !top->has_failed;
}

static bool is_due(int64_t *due_ns)
{
	const int64_t now = monotonic_ns();
	if (now < *due_ns)
		return false;
	*due_ns += ((now - *due_ns) / NS_PER_SECOND + 1) * NS_PER_SECOND;
	return true;
}

// Returns 0 if none came in time, and '\f' if the picture must be drawn again.
static char wait_for_key(void)
{
	struct pollfd watched[] = {{.fd = terminal_signal_fd(), .events = POLLIN},
	                           {.fd = terminal_key_fd(), .events = POLLIN}};
	char key = 0;
	if (poll(watched, ARRAY_LENGTH(watched), POLL_MS) > 0 && watched[0].revents) {
		terminal_handle_signals();
		return '\f';
	}
	// A terminal that has hung up is always ready.
	if (watched[1].revents && read(watched[1].fd, &key, 1) != 1)
		poll(NULL, 0, POLL_MS);
	return key;
}

static void *run_on_screen(void *argument)
{
	struct top *top = argument;
	int64_t due_ns = monotonic_ns() + NS_PER_SECOND;
	for (char key = 0; !top->is_finishing; key = wait_for_key()) {
		if (key == 'q')
			shutdown_request();
		top->is_frozen ^= key == 'p';
		const bool is_blank = terminal_try_take();
		const bool has_news = is_due(&due_ns);
		if (has_news)
			end_interval(top, MAX_SCREEN_ROWS);
		const struct terminal_size size = terminal_size();
		if (is_blank || has_news || key)
			draw(top, size.rows
			                  ? size
			                  : (struct terminal_size){DEFAULT_ROWS, DEFAULT_COLUMNS});
	}
	return NULL;
}

static void *run_plain(void *argument)
{
	struct top *top = argument;
	int64_t due_ns = monotonic_ns() + NS_PER_SECOND;
	while (!top->is_finishing && !top->has_failed) {
		sleep_until(MIN(due_ns, monotonic_ns() + POLL_MS * NS_PER_MS));
		if (!is_due(&due_ns))
			continue;
		end_interval(top, PLAIN_ROWS);
		if (!print_plain(top, ""))
			shutdown_request();
	}
	return NULL;
}

static void top_free(struct top *top)
{
	buffer_free(&top->title);
	live_snapshot_free(&top->view);
	pthread_mutex_destroy(&top->lock);
	live_ranking_free(&top->table);
	buffer_free(&top->notice);
	free(top);
}

struct top *top_start(const struct top_options *options, struct error *err)
{
	struct top *top = xcalloc(1, sizeof(*top));
	top->options = *options;
	top->has_screen = terminal_is_usable();
	pthread_mutex_init(&top->lock, NULL);
	buffer_add_str(&top->title, str_after_last(str_from(options->argv[0]), '/'));
	for (char *const *word = options->argv + 1; *word; word++)
		buffer_printf(&top->title, " %s", *word);

	if (top->has_screen && !display_locale_is_utf8())
		display_use_ascii();
	if ((!top->has_screen || terminal_open(modes, err)) &&
	    thread_start(&top->thread, top->has_screen ? run_on_screen : run_plain, top, err))
		return top;
	top_free(top);
	return NULL;
}

void top_add(struct top *top, const struct sample *sample)
{
	pthread_mutex_lock(&top->lock);
	live_ranking_add(&top->table, sample);
	pthread_mutex_unlock(&top->lock);
}

void top_warn(struct top *top, const char *message)
{
	message_warn("%s", message);
	pthread_mutex_lock(&top->lock);
	top->notice.len = 0;
	buffer_add_str(&top->notice, str_from(message));
	pthread_mutex_unlock(&top->lock);
}

bool top_finish(struct top *top, struct error *err)
{
	top->is_finishing = true;
	pthread_join(top->thread, NULL);
	terminal_release();

	top->is_frozen = false;
	live_ranking_widen_interval(&top->table);
	end_interval(top, PLAIN_ROWS);
	const bool ok = !top->has_failed && print_plain(top, "  (the whole run)");
	if (!ok)
		*err = top->failure;
	top_free(top);
	return ok;
}
