#include "libcommon/space/live.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libcommon/base/buffer.h"
#include "libcommon/io/regular_file.h"
#include "libcommon/space/live_memory.h"

struct live_space {
	struct space space;
	struct live_memory memory;
};

static pid_t pid_of(const struct space *space)
{
	return ((const struct live_space *)space)->memory.pid;
}

static void read_spans(struct space *space, struct span *spans, size_t count)
{
	const int failure = live_memory_read(&((struct live_space *)space)->memory, spans, count);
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
	char name[64], program[PATH_MAX] = "";
	snprintf(name, sizeof(name), "/proc/%d/exe", pid_of(space));
	if (readlink(name, program, sizeof(program) - 1) < 0)
		program[0] = '\0';

	snprintf(name, sizeof(name), "/proc/%d/maps", pid_of(space));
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
	const pid_t pid = pid_of(space);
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
	live_memory_close(&((struct live_space *)space)->memory);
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
	live->space.backend = &backend;
	live->memory = (struct live_memory){.pid = pid, .mem_fd = -1};
	return &live->space;
}
