#include "libcommon/space/live.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "libcommon/base/buffer.h"
#include "libcommon/base/system_call.h"
#include "libcommon/io/regular_file.h"

enum {
	SPANS_PER_CALL = 256,
};

// Several threads may read at once, after a first read.
struct live_space {
	struct space space;
	pid_t pid;
	int mem_fd; // -1 until it is needed
};

// Then /proc/PID/mem stands in for process_vm_readv().
static bool is_call_filtered;

static void test_call(void)
{
	is_call_filtered = system_call_is_filtered(SYS_process_vm_readv);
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
static int open_mem(struct live_space *live)
{
	char path[64];
	snprintf(path, sizeof(path), "/proc/%d/mem", live->pid);
	const int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return errno == ENOENT ? ESRCH : errno;
	if (live->mem_fd < 0) {
		live->mem_fd = fd;
		return 0;
	}
	dup3(fd, live->mem_fd, O_CLOEXEC);
	close(fd);
	return 0;
}

// The file is tied to one program, and is empty after an exec or the end.
static int read_from_mem(struct live_space *live, struct span *span)
{
	span->got = 0;
	if (span->len == 0 || span->addr > INT64_MAX)
		return 0;
	for (int tries = 0; tries < 2; tries++) {
		const int failure = live->mem_fd < 0 || tries > 0 ? open_mem(live) : 0;
		if (failure)
			return failure;
		const ssize_t len = pread(live->mem_fd, span->into, span->len, (off_t)span->addr);
		span->got = (size_t)MAX(len, 0);
		if (len != 0)
			return 0;
	}
	return ESRCH;
}

static void read_spans(struct space *space, struct span *spans, size_t count)
{
	struct live_space *live = (struct live_space *)space;
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, test_call);
	int failure = 0;
	for (size_t done = 0; done < count;) {
		if (!is_call_filtered) {
			done += read_until_hole(live->pid, spans + done,
			                        MIN(count - done, SPANS_PER_CALL), &failure);
			continue;
		}
		const int code = read_from_mem(live, &spans[done++]);
		failure = code ? code : failure;
	}
	if (failure)
		space->failure = failure;
}

// A line is "START-END PERMS OFFSET DEVICE INODE   PATH". The path is left inside `line`.
static bool parse_mapping(char *line, struct mapping *mapping)
{
	char *at = line;
	mapping->start = strtoull(at, &at, 16);
	if (*at != '-')
		return false;
	mapping->end = strtoull(at + 1, &at, 16);
	if (strnlen(at, 6) < 6)
		return false;
	mapping->readable = at[1] == 'r';
	mapping->writable = at[2] == 'w';
	mapping->executable = at[3] == 'x';
	mapping->shared = at[4] == 's';
	mapping->file_offset = strtoull(at + 5, &at, 16);
	mapping->device_major = (uint32_t)strtoul(at, &at, 16);
	if (*at != ':')
		return false;
	mapping->device_minor = (uint32_t)strtoul(at + 1, &at, 16);
	mapping->inode = strtoull(at, &at, 10);
	at += strspn(at, " ");
	at[strcspn(at, "\n")] = '\0';
	mapping->path = at;
	return true;
}

static bool list_mappings(struct space *space, struct mapping_list *list, struct error *err)
{
	const pid_t pid = ((const struct live_space *)space)->pid;
	char name[64], program[PATH_MAX] = "";
	snprintf(name, sizeof(name), "/proc/%d/exe", pid);
	if (readlink(name, program, sizeof(program) - 1) < 0)
		program[0] = '\0';

	snprintf(name, sizeof(name), "/proc/%d/maps", pid);
	FILE *maps = fopen(name, "re");
	if (!maps) {
		space->failure = errno == ENOENT ? ESRCH : errno;
		return error_from_errno(err, "cannot open %s", name);
	}

	AUTO(free) char *line = NULL;
	size_t line_capacity = 0;
	while (getline(&line, &line_capacity, maps) > 0) {
		struct mapping mapping;
		if (!parse_mapping(line, &mapping))
			continue;
		mapping.is_program = mapping.inode && strcmp(mapping.path, program) == 0;
		mapping.path = arena_copy(&list->paths, str_from(mapping.path)).data;
		APPEND(list, mapping);
	}
	fclose(maps);
	return true;
}

// `inode` is 0 to accept any.
static int open_regular(struct buffer *path, uint64_t inode)
{
	struct stat file;
	const int fd = regular_file_open(buffer_cstring(path), &file, &(struct error){0});
	path->len = 0;
	if (fd < 0 || !inode || file.st_ino == inode)
		return fd;
	close(fd);
	return -1;
}

static int open_mapped_file(struct space *space, const struct mapping *mapping)
{
	const pid_t pid = ((const struct live_space *)space)->pid;
	AUTO(buffer_free) struct buffer path = {0};

	// These two lead to the very file, even if it was deleted. The second needs privilege.
	if (mapping->is_program)
		buffer_printf(&path, "/proc/%d/exe", pid);
	else
		buffer_printf(&path, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, mapping->start,
		              mapping->end);
	int fd = open_regular(&path, 0);

	// The kernel gives paths from our root if the file can be reached from there.
	if (fd < 0) {
		buffer_printf(&path, "%s", mapping->path);
		fd = open_regular(&path, mapping->inode);
	}
	// No inode is compared here, because overlayfs lists the lower layer's. A file that was
	// replaced is listed with " (deleted)" after its name, and so is not found.
	if (fd < 0) {
		buffer_printf(&path, "/proc/%d/root%s", pid, mapping->path);
		fd = open_regular(&path, 0);
	}
	return fd;
}

static void close_space(struct space *space)
{
	const struct live_space *live = (struct live_space *)space;
	if (live->mem_fd >= 0)
		close(live->mem_fd);
	free(space);
}

struct space *live_space_open(pid_t pid)
{
	static const struct space_backend backend = {
		.read_spans = read_spans,
		.list_mappings = list_mappings,
		.open_mapped_file = open_mapped_file,
		.close = close_space,
	};
	struct live_space *live = xcalloc(1, sizeof(*live));
	*live = (struct live_space){.space.backend = &backend, .pid = pid, .mem_fd = -1};
	return &live->space;
}
