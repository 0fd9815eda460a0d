#include "libcommon/cli/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <termios.h>
#include <unistd.h>

#include "libcommon/io/output_file.h"

enum {
	CRASH_STACK_BYTES = 256 * 1024,
	MAX_WAIT_FOR_DRAWING_MS = 200,
};

static struct {
	int key_fd;
	int signal_pipe[2];
	int real_stderr; // -1 unless messages are being held back
	int messages;
	struct terminal_modes modes;
	struct termios original;
	struct sigaction earlier[NSIG];
	atomic_bool is_ours;
	// A signal handler cannot take a lock. It sets the first, and waits for the second to fall.
	atomic_bool is_released;
	atomic_bool is_drawing;
} tty = {.real_stderr = -1};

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

// A message on the alternate screen would spoil the picture, and then vanish with it.
static void hold_messages(void)
{
	tty.messages = isatty(STDERR_FILENO) ? memfd_create("messages", MFD_CLOEXEC) : -1;
	if (tty.messages < 0)
		return;
	tty.real_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	if (tty.real_stderr >= 0)
		dup2(tty.messages, STDERR_FILENO);
	else
		close(tty.messages);
}

static void release_messages(void)
{
	if (tty.real_stderr < 0)
		return;
	dup2(tty.real_stderr, STDERR_FILENO);
	close(tty.real_stderr);
	tty.real_stderr = -1;
	char bytes[1024];
	lseek(tty.messages, 0, SEEK_SET);
	for (ssize_t count; (count = read(tty.messages, bytes, sizeof(bytes))) > 0;)
		output_write_all(STDERR_FILENO, bytes, (size_t)count);
	close(tty.messages);
}

static void set_modes(void)
{
	struct termios by_key = tty.original;
	by_key.c_lflag &= ~(tcflag_t)(ICANON | ECHO | IEXTEN);
	// With output stopped by Ctrl-S, the screen could not be given back.
	by_key.c_iflag &= ~(tcflag_t)IXON;
	if (tty.modes.is_raw) {
		by_key.c_iflag &= ~(tcflag_t)ICRNL;
		by_key.c_oflag &= ~(tcflag_t)ONLCR;
		by_key.c_cc[VINTR] = _POSIX_VDISABLE;
	}
	// Otherwise a launched command may read the key first, and our read must not wait then.
	by_key.c_cc[VMIN] = tty.modes.is_raw;
	by_key.c_cc[VTIME] = 0;
	tcsetattr(STDOUT_FILENO, TCSANOW, &by_key);
	output_write_all(STDOUT_FILENO, tty.modes.enter, strlen(tty.modes.enter));
}

bool terminal_try_take(void)
{
	tty.is_drawing = true;
	const bool takes = !tty.is_released && !tty.is_ours && is_in_foreground() &&
	                   tcgetattr(STDOUT_FILENO, &tty.original) == 0;
	if (takes) {
		hold_messages();
		tty.is_ours = true;
		set_modes();
	}
	tty.is_drawing = false;
	return takes;
}

void terminal_take(void)
{
	// In the background this stops us, so that the modes saved are not a line editor's.
	while (!tty.is_ours && tcdrain(STDOUT_FILENO) != 0 && errno == EINTR)
		continue;
	terminal_try_take();
}

static void give_back(void)
{
	if (!atomic_exchange(&tty.is_ours, false))
		return;
	// The shell may have taken the terminal already, if another stage of the pipe stopped
	// first.
	sigset_t quiet, before;
	sigemptyset(&quiet);
	sigaddset(&quiet, SIGTTOU);
	pthread_sigmask(SIG_BLOCK, &quiet, &before);
	output_write_all(STDOUT_FILENO, tty.modes.leave, strlen(tty.modes.leave));
	tcsetattr(STDOUT_FILENO, TCSANOW, &tty.original);
	release_messages();
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void terminal_release(void)
{
	tty.is_released = true;
	for (int waited_ms = 0; tty.is_drawing && waited_ms < MAX_WAIT_FOR_DRAWING_MS; waited_ms++)
		poll(NULL, 0, 1);
	give_back();
}

// The signal is blocked in here, so it strikes again on return, with its earlier handler.
static void on_fatal_signal(int number)
{
	terminal_release();
	sigaction(number, &tty.earlier[number], NULL);
	raise(number);
}

static void on_passing_signal(int number)
{
	const int saved = errno;
	const char byte = (char)number;
	output_write_all(tty.signal_pipe[1], &byte, 1);
	errno = saved;
}

static void catch_signal(int number, void (*handler)(int))
{
	struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART | SA_ONSTACK};
	sigfillset(&action.sa_mask);
	if (sigaction(number, NULL, &tty.earlier[number]) != 0)
		return;
	// A sanitizer's handler for a crash ends the program. Ours for other signals do not.
	const bool is_crash = number == SIGSEGV || number == SIGBUS || number == SIGFPE;
	if (tty.earlier[number].sa_handler == SIG_DFL || is_crash || number == SIGWINCH)
		sigaction(number, &action, NULL);
}

bool terminal_open(struct terminal_modes modes, struct error *err)
{
	const bool can_read = (fcntl(STDOUT_FILENO, F_GETFL) & O_ACCMODE) == O_RDWR;
	tty.key_fd = can_read ? STDOUT_FILENO : open("/dev/tty", O_RDONLY | O_CLOEXEC);
	if ((tty.key_fd < 0 && modes.is_raw) || pipe2(tty.signal_pipe, O_CLOEXEC | O_NONBLOCK) != 0)
		return error_from_errno(err, "/dev/tty: cannot read keys from it");
	tty.modes = modes;
	atexit(terminal_release);

	// So that the handler can run even when the stack has overflowed.
	static char crash_stack[CRASH_STACK_BYTES];
	stack_t present;
	if (sigaltstack(NULL, &present) == 0 && (present.ss_flags & SS_DISABLE))
		sigaltstack(&(stack_t){.ss_sp = crash_stack, .ss_size = sizeof(crash_stack)}, NULL);

	for (int number = 1; number < NSIG; number++) {
		if (number == SIGWINCH || number == SIGTSTP || number == SIGCONT)
			catch_signal(number, on_passing_signal);
		else if (number != SIGCHLD && number != SIGURG && number != SIGTTIN &&
		         number != SIGTTOU)
			catch_signal(number, on_fatal_signal);
	}
	return true;
}

struct terminal_size terminal_size(void)
{
	struct winsize size = {0};
	ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
	return size.ws_row && size.ws_col ? (struct terminal_size){size.ws_row, size.ws_col}
	                                  : (struct terminal_size){0};
}

void terminal_write(struct str bytes)
{
	tty.is_drawing = true;
	if (!tty.is_released && tty.is_ours && is_in_foreground())
		output_write_all(STDOUT_FILENO, bytes.data, bytes.len);
	tty.is_drawing = false;
}

int terminal_key_fd(void)
{
	return tty.is_ours || tty.modes.is_raw ? tty.key_fd : -1;
}

int terminal_signal_fd(void)
{
	return tty.signal_pipe[0];
}

// The signal goes to the process, so that it waits while a thread that holds a target paused has
// it blocked.
static void stop_program(void)
{
	struct sigaction ours;
	sigaction(SIGTSTP, &(struct sigaction){.sa_handler = SIG_DFL}, &ours);
	kill(getpid(), SIGTSTP);
	for (sigset_t pending; sigpending(&pending) == 0 && sigismember(&pending, SIGTSTP);)
		poll(NULL, 0, 1);
	sigaction(SIGTSTP, &ours, NULL);
}

void terminal_handle_signals(void)
{
	bool must_stop = false;
	bool was_stopped = false;
	for (char number; read(tty.signal_pipe[0], &number, 1) == 1;) {
		must_stop = number == SIGTSTP || (must_stop && number != SIGCONT);
		was_stopped |= number == SIGCONT;
	}
	if (must_stop) {
		give_back();
		stop_program();
	} else if (was_stopped && tty.is_ours && (tty.modes.is_raw || is_in_foreground())) {
		set_modes();
	}
}
