#include "libcommon/screen/screen.h"

#include <curses.h>
#include <errno.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <term.h>
#include <unistd.h>
#undef columns // of term.h

#include "libcommon/base/clock.h"
#include "libcommon/cli/terminal.h"

// Presses and the wheel, reported in SGR form.
#define MOUSE_ON "\033[?1000h\033[?1006h"
#define MOUSE_OFF "\033[?1006l\033[?1000l"

enum {
	// A lone ESC is the Escape key if nothing follows within this.
	ESCAPE_WAIT_MS = 15,
	SEQUENCE_WAIT_MS = 500,
	DOUBLE_CLICK_MS = 400,
	MAX_SIDE = 2000,
};

static struct {
	SCREEN *curses;
	struct buffer enter;
	struct buffer leave;
	char typed[256];
	size_t typed_len;
	int64_t typed_ns; // when the last of those were read
	struct screen_event last_click;
	int64_t last_click_ns;
} screen;

bool screen_check(struct error *err)
{
	return isatty(STDOUT_FILENO) ||
	       error_set(err, "standard output is not a terminal; run it in one (ssh -t, or docker "
	                      "exec -it, gives one)");
}

// Without its padding, which only tputs() would understand.
static bool add_capability(struct buffer *out, const char *name)
{
	const char *text = tigetstr(name);
	if (text)
		buffer_add(out, text, strcspn(text, "$"));
	return text;
}

static void plan_modes(void)
{
	add_capability(&screen.enter, "smcup");
	add_capability(&screen.enter, "civis");
	add_capability(&screen.leave, "sgr0");
	add_capability(&screen.leave, "cnorm");
	if (tigetstr("kmous")) {
		buffer_add_str(&screen.enter, STR(MOUSE_ON));
		buffer_add_str(&screen.leave, STR(MOUSE_OFF));
	}
	if (!add_capability(&screen.leave, "rmcup"))
		add_capability(&screen.leave, "clear");
}

void screen_repaint(void)
{
	const struct terminal_size size = terminal_size();
	if (size.rows > 0)
		resize_term((int)MIN(size.rows, MAX_SIDE), (int)MIN(size.columns, MAX_SIDE));
	clearok(curscr, TRUE);
}

static bool open_tty(struct error *err)
{
	return terminal_open((struct terminal_modes){buffer_cstring(&screen.enter),
	                                             buffer_cstring(&screen.leave), .is_raw = true},
	                     err);
}

// Asked first, because a newterm() that fails leaks.
static bool can_move_cursor(void)
{
	int status;
	if (setupterm(NULL, STDOUT_FILENO, &status) != OK)
		return false;
	const bool can_move = tigetstr("cup");
	del_curterm(cur_term);
	return can_move;
}

bool screen_open(struct error *err)
{
	if (!screen_check(err))
		return false;
	const bool is_utf8 = display_locale_is_utf8() && setlocale(LC_CTYPE, "");
	if (!is_utf8)
		display_use_ascii();

	// Curses would catch these, and ours would pass them on to its handlers.
	static const int caught[] = {SIGINT, SIGTERM, SIGTSTP, SIGWINCH};
	struct sigaction before[ARRAY_LENGTH(caught)];
	for (size_t i = 0; i < ARRAY_LENGTH(caught); i++)
		sigaction(caught[i], NULL, &before[i]);
	screen.curses = can_move_cursor() ? newterm(NULL, stdout, stdin) : NULL;
	for (size_t i = 0; i < ARRAY_LENGTH(caught); i++)
		sigaction(caught[i], &before[i], NULL);

	const char *kind = getenv("TERM");
	if (!screen.curses)
		return error_set(err,
		                 "TERM=%s: this terminal is unknown or cannot move its cursor; try "
		                 "TERM=xterm-256color",
		                 kind ? kind : "");
	nonl();
	typeahead(-1);
	leaveok(stdscr, TRUE);
	draw_set_up(is_utf8);
	plan_modes();
	// From here on the modes are ours to change, since endwin() is not for signal handlers.
	endwin();
	if (!open_tty(err))
		return false;
	terminal_take();
	def_prog_mode();
	curs_set(0);
	screen_repaint();
	return true;
}

void screen_close(void)
{
	terminal_release();
}

struct rect screen_begin(void)
{
	erase();
	return (struct rect){0, 0, COLS, LINES};
}

static bool read_keys(void)
{
	const ssize_t count = read(terminal_key_fd(), screen.typed + screen.typed_len,
	                           sizeof(screen.typed) - screen.typed_len);
	screen.typed_len += (size_t)MAX(count, 0);
	screen.typed_ns = monotonic_ns();
	return count > 0 || (count < 0 && (errno == EINTR || errno == EAGAIN));
}

// The length of the first key that was typed, once the rest of it has had time to come.
static size_t await_whole_key(void)
{
	for (;;) {
		const size_t length = event_length((struct str){screen.typed, screen.typed_len});
		if (length > 0)
			return length;
		struct pollfd keys = {.fd = terminal_key_fd(), .events = POLLIN};
		const int wait_ms = screen.typed_len == 1 ? ESCAPE_WAIT_MS : SEQUENCE_WAIT_MS;
		if (poll(&keys, 1, wait_ms) <= 0 || !read_keys())
			return screen.typed_len;
	}
}

static struct screen_event take_key(size_t length)
{
	const struct screen_event event = event_decode((struct str){screen.typed, length});
	screen.typed_len -= length;
	memmove(screen.typed, screen.typed + length, screen.typed_len);
	return event;
}

static struct screen_event take_event(void)
{
	struct screen_event event = take_key(await_whole_key());
	if (event_is_key(&event, "\f")) {
		screen_repaint();
		return (struct screen_event){0};
	}
	if (event.kind == EVENT_CLICK) {
		if (screen.last_click.kind == EVENT_CLICK && screen.last_click.x == event.x &&
		    screen.last_click.y == event.y &&
		    screen.typed_ns - screen.last_click_ns < DOUBLE_CLICK_MS * NS_PER_MS)
			event.kind = EVENT_DOUBLE_CLICK;
		screen.last_click_ns = screen.typed_ns;
	}
	if (event.kind != EVENT_NONE)
		screen.last_click = event;
	return event;
}

// EVENT_KEY means that there are bytes to take.
static enum event_kind await_input(int fd, int timeout_ms)
{
	if (screen.typed_len > 0)
		return EVENT_KEY;
	struct pollfd watched[] = {{.fd = terminal_signal_fd(), .events = POLLIN},
	                           {.fd = terminal_key_fd(), .events = POLLIN},
	                           {.fd = fd, .events = POLLIN}};
	const int ready = poll(watched, ARRAY_LENGTH(watched), timeout_ms);
	if (ready < 0 || watched[0].revents) {
		terminal_handle_signals();
		terminal_take();
		if (screen.curses)
			screen_repaint();
		return EVENT_NONE;
	}
	if (watched[1].revents)
		return !read_keys() ? EVENT_HANGUP : screen.typed_len > 0 ? EVENT_KEY : EVENT_NONE;
	return watched[2].revents ? EVENT_READY : EVENT_NONE;
}

void screen_show(void)
{
	if (screen.typed_len == 0)
		refresh();
}

struct screen_event screen_wait(int fd, int timeout_ms)
{
	screen_show();
	const enum event_kind kind = await_input(fd, timeout_ms);
	return kind == EVENT_KEY ? take_event() : (struct screen_event){.kind = kind};
}

bool screen_diagnose(struct error *err)
{
	buffer_add_str(&screen.enter, STR(MOUSE_ON));
	buffer_add_str(&screen.leave, STR(MOUSE_OFF));
	if (!screen_check(err) || !open_tty(err))
		return false;
	terminal_take();
	dprintf(STDOUT_FILENO, "Press keys to see their bytes; q ends.\r\n");
	for (enum event_kind kind; (kind = await_input(-1, -1)) != EVENT_HANGUP;) {
		if (kind != EVENT_KEY)
			continue;
		const size_t length = await_whole_key();
		for (size_t i = 0; i < length; i++)
			dprintf(STDOUT_FILENO, "%02x%s", (uint8_t)screen.typed[i],
			        i + 1 < length ? " " : "\r\n");
		const struct screen_event event = take_key(length);
		if (event_is_key(&event, "q") || event_is_key(&event, KEYS_CTRL_C))
			break;
	}
	terminal_release();
	return true;
}
