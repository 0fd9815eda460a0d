#include "cmd/php-stackwalk/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "libcommon/base/macros.h"

// The alternate screen, with no cursor and no wrapping of lines.
#define ENTER_SCREEN STR("\033[?1049h\033[?25l\033[?7l")
#define LEAVE_SCREEN STR("\033[?7h\033[?25h\033[?1049l")

enum {
	DEFAULT_ROWS = 24,
	DEFAULT_COLUMNS = 80,
	MAX_WAIT_FOR_DRAWING_MS = 200,
};

static int key_fd = -1;
static struct termios original;
static atomic_bool is_ours;
// A signal handler cannot take a lock. It raises `holds`, and then waits for `is_drawing` to fall.
static atomic_int holds;
static atomic_bool is_drawing;

static bool is_in_foreground(void)
{
	const pid_t group = tcgetpgrp(STDOUT_FILENO);
	return group <= 0 || group == getpgrp();
}

bool terminal_is_usable(void)
{
	const char *kind = getenv("TERM");
	return isatty(STDOUT_FILENO) && !(kind && strcmp(kind, "dumb") == 0) && is_in_foreground();
}

static void write_all(struct str bytes)
{
	for (size_t done = 0; done < bytes.len;) {
		const ssize_t count = write(STDOUT_FILENO, bytes.data + done, bytes.len - done);
		if (count >= 0)
			done += (size_t)count;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){.fd = STDOUT_FILENO, .events = POLLOUT}, 1, -1);
		else if (errno != EINTR)
			return;
	}
}

void terminal_release(void)
{
	holds++;
	for (int waited_ms = 0; is_drawing && waited_ms < MAX_WAIT_FOR_DRAWING_MS; waited_ms++)
		poll(NULL, 0, 1);
	if (atomic_exchange(&is_ours, false)) {
		tcsetattr(STDOUT_FILENO, TCSANOW, &original);
		write_all(LEAVE_SCREEN);
	}
}

// Does what the signal would have done, with the terminal given back meanwhile.
static void on_signal(int signal_number)
{
	const int saved_errno = errno;
	terminal_release();

	struct sigaction ours;
	sigaction(signal_number, &(struct sigaction){.sa_handler = SIG_DFL}, &ours);
	sigset_t only;
	sigemptyset(&only);
	sigaddset(&only, signal_number);
	raise(signal_number);
	pthread_sigmask(SIG_UNBLOCK, &only, NULL);

	sigaction(signal_number, &ours, NULL);
	holds--;
	errno = saved_errno;
}

static bool is_harmless(int signal_number)
{
	return signal_number == SIGCHLD || signal_number == SIGCONT || signal_number == SIGURG ||
	       signal_number == SIGWINCH;
}

void terminal_open(void)
{
	const bool can_read = (fcntl(STDOUT_FILENO, F_GETFL) & O_ACCMODE) == O_RDWR;
	key_fd = can_read ? STDOUT_FILENO : open("/dev/tty", O_RDONLY | O_CLOEXEC);
	atexit(terminal_release);

	struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
	sigfillset(&action.sa_mask);
	for (int number = 1; number <= SIGRTMAX; number++) {
		struct sigaction present;
		if (!is_harmless(number) && sigaction(number, NULL, &present) == 0 &&
		    present.sa_handler == SIG_DFL)
			sigaction(number, &action, NULL);
	}
}

bool terminal_claim(void)
{
	is_drawing = true;
	const bool takes = holds == 0 && !is_ours && is_in_foreground() &&
	                   tcgetattr(STDOUT_FILENO, &original) == 0;
	if (takes) {
		struct termios by_key = original;
		by_key.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
		// With output stopped by Ctrl-S, the screen could not be given back.
		by_key.c_iflag &= ~(tcflag_t)IXON;
		by_key.c_cc[VMIN] = by_key.c_cc[VTIME] = 0;
		is_ours = true;
		tcsetattr(STDOUT_FILENO, TCSANOW, &by_key);
		write_all(ENTER_SCREEN);
	}
	is_drawing = false;
	return takes;
}

struct terminal_size terminal_size(void)
{
	struct winsize size;
	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_row == 0 || size.ws_col == 0)
		return (struct terminal_size){DEFAULT_ROWS, DEFAULT_COLUMNS};
	return (struct terminal_size){size.ws_row, size.ws_col};
}

void terminal_write(struct str bytes)
{
	is_drawing = true;
	if (holds == 0 && is_ours && is_in_foreground())
		write_all(bytes);
	is_drawing = false;
}

char terminal_wait_for_key(int timeout_ms)
{
	struct pollfd keys = {.fd = is_ours ? key_fd : -1, .events = POLLIN};
	if (poll(&keys, 1, timeout_ms) <= 0)
		return 0;
	char key;
	if (is_ours && read(key_fd, &key, 1) == 1)
		return key;
	// A terminal that has hung up is always ready.
	poll(NULL, 0, timeout_ms);
	return 0;
}
