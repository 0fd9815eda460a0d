#include "libcommon/process/sigcont_guard.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "libcommon/base/alloc.h"

// Whichever end of a pipe is released first, the other signals its owner.
//
// The kernel releases a dead process's files in rounds: its own descriptors, then the files that
// those held, and so on. A probe's link goes in the first round, and its perf event in the second.
// So the pipe is also held by a socket that is held by a socket, which puts it in the third.
struct sigcont_guard {
	int ends[2];
	int holder; // or -1
};

// A socket in which the files wait as an unread message, or -1.
static int hold(const int *fds, size_t count)
{
	int pair[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0)
		return -1;
	union {
		char bytes[CMSG_SPACE(2 * sizeof(int))];
		struct cmsghdr head;
	} rights = {0};
	rights.head.cmsg_len = CMSG_LEN(count * sizeof(int));
	rights.head.cmsg_level = SOL_SOCKET;
	rights.head.cmsg_type = SCM_RIGHTS;
	memcpy(rights.bytes + CMSG_LEN(0), fds, count * sizeof(int));
	char byte = 0;
	const struct msghdr message = {
		.msg_iov = &(struct iovec){&byte, 1},
		.msg_iovlen = 1,
		.msg_control = &rights,
		.msg_controllen = CMSG_SPACE(count * sizeof(int)),
	};
	const bool is_sent = sendmsg(pair[0], &message, 0) == 1;
	close(pair[0]);
	if (is_sent)
		return pair[1];
	close(pair[1]);
	return -1;
}

static bool arm(int fd, pid_t pid)
{
	return fcntl(fd, F_SETSIG, SIGCONT) == 0 && fcntl(fd, F_SETOWN, pid) == 0 &&
	       fcntl(fd, F_SETFL, O_ASYNC) == 0;
}

struct sigcont_guard *sigcont_guard_new(pid_t pid)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) != 0)
		return NULL;
	const int inner = hold(ends, 2);
	struct sigcont_guard *guard = xcalloc(1, sizeof(*guard));
	*guard = (struct sigcont_guard){{ends[0], ends[1]}, inner >= 0 ? hold(&inner, 1) : -1};
	if (inner >= 0)
		close(inner);
	if (guard->holder >= 0 && arm(ends[0], pid) && arm(ends[1], pid))
		return guard;
	const int cause = errno;
	sigcont_guard_cancel(guard);
	errno = cause;
	return NULL;
}

void sigcont_guard_cancel(struct sigcont_guard *guard)
{
	fcntl(guard->ends[0], F_SETFL, 0);
	fcntl(guard->ends[1], F_SETFL, 0);
	close(guard->ends[0]);
	close(guard->ends[1]);
	if (guard->holder >= 0)
		close(guard->holder);
	free(guard);
}
