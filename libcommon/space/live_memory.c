#include "libcommon/space/live_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	SPANS_PER_CALL = 256,
};

static bool is_call_filtered;

// A filter may answer with SIGSYS, as systemd's do, so the call is first made in a child.
static void test_call(void)
{
	if (prctl(PR_GET_SECCOMP) <= 0) {
		is_call_filtered = syscall(SYS_process_vm_readv, 0, NULL, 0, NULL, 0, 0) != 0;
		return;
	}
	// Unlike fork(), this sends no SIGCHLD, so nobody else's wait can take the child.
	const pid_t child = (pid_t)syscall(SYS_clone, 0, NULL, NULL, NULL, NULL);
	if (child == 0) {
		prctl(PR_SET_DUMPABLE, 0UL);
		syscall(SYS_exit, syscall(SYS_process_vm_readv, 0, NULL, 0, NULL, 0, 0) != 0);
	}
	int status = 0;
	if (child > 0)
		TEMP_FAILURE_RETRY(waitpid(child, &status, __WALL));
	is_call_filtered = status != 0;
}

// The kernel stops at the first page that is missing. Returns how many spans that settles.
static size_t read_until_hole(pid_t pid, struct span *spans, size_t count, int *failure)
{
	struct iovec local[SPANS_PER_CALL], remote[SPANS_PER_CALL];
	size_t i = 0;
	do {
		local[i] = (struct iovec){spans[i].into, spans[i].len};
		remote[i] = (struct iovec){(void *)spans[i].addr, spans[i].len};
	} while (++i < count);
	const ssize_t result = process_vm_readv(pid, local, count, remote, count, 0);
	if (result < 0 && (errno == ESRCH || errno == EPERM || errno == EACCES))
		*failure = errno;

	size_t left = result < 0 ? 0 : (size_t)result;
	for (i = 0; i < count; i++) {
		spans[i].got = MIN(left, spans[i].len);
		if (spans[i].got < spans[i].len)
			return i + 1;
		left -= spans[i].got;
	}
	return count;
}

// The descriptor keeps its number, since other threads may be using it.
static int open_mem(struct live_memory *memory)
{
	char path[64];
	snprintf(path, sizeof(path), "/proc/%d/mem", memory->pid);
	const int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return errno == ENOENT ? ESRCH : errno;
	if (memory->mem_fd < 0) {
		memory->mem_fd = fd;
		return 0;
	}
	dup3(fd, memory->mem_fd, O_CLOEXEC);
	close(fd);
	return 0;
}

// The file is tied to one program, and is empty after an exec or the end.
static int read_from_mem(struct live_memory *memory, struct span *span)
{
	span->got = 0;
	if (span->len == 0 || span->addr > INT64_MAX)
		return 0;
	for (int tries = 0; tries < 2; tries++) {
		const int failure = memory->mem_fd < 0 || tries > 0 ? open_mem(memory) : 0;
		if (failure)
			return failure;
		const ssize_t len = pread(memory->mem_fd, span->into, span->len, (off_t)span->addr);
		span->got = (size_t)MAX(len, 0);
		if (len != 0)
			return 0;
	}
	return ESRCH;
}

int live_memory_read(struct live_memory *memory, struct span *spans, size_t count)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, test_call);
	int failure = 0;
	for (size_t done = 0; done < count;) {
		if (!is_call_filtered) {
			done += read_until_hole(memory->pid, spans + done,
			                        MIN(count - done, SPANS_PER_CALL), &failure);
			continue;
		}
		const int code = read_from_mem(memory, &spans[done++]);
		failure = code ? code : failure;
	}
	return failure;
}

void live_memory_close(struct live_memory *memory)
{
	if (memory->mem_fd >= 0)
		close(memory->mem_fd);
}
