#include "libcommon/screen/tty.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <termios.h>
#include <unistd.h>

enum {
	CRASH_STACK_BYTES = 256 * 1024,
};

static struct {
	int key_fd;
	int signal_pipe[2];
	int real_stderr; // -1 unless messages are being held back
	int messages;
	const char *enter;
	const char *leave;
	struct termios original;
	struct sigaction earlier[NSIG];
	atomic_bool is_ours;
} tty = {.real_stderr = -1};

static void put(int fd, const char *bytes, size_t len)
{
	while (len > 0) {
		const ssize_t count = write(fd, bytes, len);
		if (count < 0 && errno != EINTR)
			return;
		bytes += MAX(count, 0);
		len -= (size_t)MAX(count, 0);
	}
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
		put(STDERR_FILENO, bytes, (size_t)count);
	close(tty.messages);
}

static void set_modes(void)
{
	struct termios by_key = tty.original;
	by_key.c_lflag &= ~(tcflag_t)(ICANON | ECHO | IEXTEN);
	by_key.c_iflag &= ~(tcflag_t)(IXON | ICRNL);
	by_key.c_oflag &= ~(tcflag_t)ONLCR;
	by_key.c_cc[VINTR] = _POSIX_VDISABLE;
	by_key.c_cc[VMIN] = 1;
	by_key.c_cc[VTIME] = 0;
	tcsetattr(STDOUT_FILENO, TCSANOW, &by_key);
	put(STDOUT_FILENO, tty.enter, strlen(tty.enter));
}

void tty_take(void)
{
	// In the background this stops us, so that the modes saved are not a line editor's.
	while (tcdrain(STDOUT_FILENO) != 0 && errno == EINTR)
		continue;
	tcgetattr(STDOUT_FILENO, &tty.original);
	hold_messages();
	tty.is_ours = true;
	set_modes();
}

void tty_give_back(void)
{
	if (!atomic_exchange(&tty.is_ours, false))
		return;
	// The shell may have taken the terminal already, if another stage of the pipe stopped
	// first.
	sigset_t quiet, before;
	sigemptyset(&quiet);
	sigaddset(&quiet, SIGTTOU);
	pthread_sigmask(SIG_BLOCK, &quiet, &before);
	put(STDOUT_FILENO, tty.leave, strlen(tty.leave));
	tcsetattr(STDOUT_FILENO, TCSANOW, &tty.original);
	release_messages();
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

// The signal is blocked in here, so it strikes again on return, with its earlier handler.
static void on_fatal_signal(int number)
{
	tty_give_back();
	sigaction(number, &tty.earlier[number], NULL);
	raise(number);
}

static void on_passing_signal(int number)
{
	const int saved = errno;
	const char byte = (char)number;
	put(tty.signal_pipe[1], &byte, 1);
	errno = saved;
}

static void catch_signal(int number, void (*handler)(int))
{
	struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART | SA_ONSTACK};
	sigfillset(&action.sa_mask);
	if (sigaction(number, NULL, &tty.earlier[number]) == 0 &&
	    (tty.earlier[number].sa_handler != SIG_IGN || number == SIGWINCH))
		sigaction(number, &action, NULL);
}

bool tty_open(const char *enter, const char *leave, struct error *err)
{
	const bool can_read = (fcntl(STDOUT_FILENO, F_GETFL) & O_ACCMODE) == O_RDWR;
	tty.key_fd = can_read ? STDOUT_FILENO : open("/dev/tty", O_RDONLY | O_CLOEXEC);
	if (tty.key_fd < 0 || pipe2(tty.signal_pipe, O_CLOEXEC | O_NONBLOCK) != 0)
		return error_from_errno(err, "/dev/tty: cannot read keys from it");
	tty.enter = enter;
	tty.leave = leave;
	atexit(tty_give_back);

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

int tty_key_fd(void)
{
	return tty.key_fd;
}

int tty_signal_fd(void)
{
	return tty.signal_pipe[0];
}

void tty_handle_signals(void)
{
	bool must_stop = false;
	bool was_stopped = false;
	for (char number; read(tty.signal_pipe[0], &number, 1) == 1;) {
		must_stop = number == SIGTSTP || (must_stop && number != SIGCONT);
		was_stopped |= number == SIGCONT;
	}
	if (must_stop) {
		tty_give_back();
		struct sigaction ours;
		sigaction(SIGTSTP, &(struct sigaction){.sa_handler = SIG_DFL}, &ours);
		raise(SIGTSTP);
		sigaction(SIGTSTP, &ours, NULL);
		tty_take();
	} else if (was_stopped) {
		set_modes();
	}
}
