#include "libcommon/native/perf_map.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "libcommon/base/scan.h"
#include "libcommon/process/process.h"

// Each addition means sorting the whole.
#define REFRESH_INTERVAL_NS (50 * NS_PER_MS)

enum {
	MAX_FILE_BYTES = 32 * 1024 * 1024,
	MAX_GENERATIONS = 3,
};

struct perf_map {
	struct perf_map *next;
	size_t users;
	int fd;
	dev_t device;
	ino_t inode;
	off_t parsed_bytes;
	int64_t refreshed_ns;
	uint32_t line_count;
	struct routine_list routines;
};

// Anyone can write to /tmp, and an earlier process may have had the same pid.
static int open_own(pid_t pid, const struct process_stat *stat, struct stat *file)
{
	struct process_status status;
	if (!process_peek_status(pid, &status))
		return -1;
	char path[96];
	snprintf(path, sizeof(path), "/proc/%d/root/tmp/perf-%d.map", pid,
	         status.inner_tid ? status.inner_tid : pid);
	const int64_t started_ns =
		clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME) + stat->started_ns;
	if (lstat(path, file) != 0 || !S_ISREG(file->st_mode) ||
	    (file->st_uid != 0 && file->st_uid != status.uid) ||
	    file_id_of(file).modified_ns < started_ns - NS_PER_SECOND)
		return -1;
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | O_NOFOLLOW);
}

// PHP opens the file when it starts, and its forks go on writing there.
static int open_inherited(pid_t pid, struct stat *file)
{
	const struct file_id program = process_peek_program(pid);
	struct process_stat stat;
	for (int i = 0; i < MAX_GENERATIONS && process_peek_stat(pid, &stat); i++) {
		const int fd = open_own(pid, &stat, file);
		pid = stat.parent;
		if (fd >= 0 || !file_id_equal(process_peek_program(pid), program))
			return fd;
	}
	return -1;
}

struct perf_map *perf_map_open(struct perf_map_set *set, pid_t pid)
{
	struct stat file;
	const int fd = open_inherited(pid, &file);
	if (fd < 0)
		return NULL;
	for (struct perf_map *known = set->first; known; known = known->next) {
		if (known->device == file.st_dev && known->inode == file.st_ino) {
			close(fd);
			known->users++;
			return known;
		}
	}
	struct perf_map *map = xcalloc(1, sizeof(*map));
	*map = (struct perf_map){.next = set->first,
	                         .users = 1,
	                         .fd = fd,
	                         .device = file.st_dev,
	                         .inode = file.st_ino};
	return set->first = map;
}

void perf_map_close(struct perf_map_set *set, struct perf_map *map)
{
	if (--map->users > 0)
		return;
	struct perf_map **link = &set->first;
	while (*link != map)
		link = &(*link)->next;
	*link = map->next;
	close(map->fd);
	routines_free(&map->routines);
	free(map);
}

static bool take_hex(struct str *line, uint64_t *value)
{
	struct str digits = scan_field(line, STR(" "));
	scan_prefix(&digits, STR("0x"));
	return scan_whole_hex(digits, value);
}

void perf_map_refresh(struct perf_map *map)
{
	const int64_t now = monotonic_ns();
	struct stat file;
	if (now - map->refreshed_ns < REFRESH_INTERVAL_NS || fstat(map->fd, &file) != 0)
		return;
	map->refreshed_ns = now;
	const off_t size = MIN(file.st_size, MAX_FILE_BYTES);
	if (size < map->parsed_bytes || file.st_size > size) {
		// What cannot be read may replace what was.
		routines_free(&map->routines);
		map->parsed_bytes = 0;
	}
	if (size == map->parsed_bytes || file.st_size > size)
		return;

	const size_t wanted = (size_t)(size - map->parsed_bytes);
	AUTO(free) char *bytes = xcalloc(1, wanted);
	const ssize_t got = pread(map->fd, bytes, wanted, map->parsed_bytes);
	struct str text = {bytes, (size_t)MAX(got, 0)};
	text.len -= str_after_last(text, '\n').len;
	map->parsed_bytes += (off_t)text.len;

	// "START SIZE NAME". After opcache restarts, later lines reuse the addresses.
	while (text.len > 0) {
		struct str line = scan_field(&text, STR("\n"));
		uint64_t start, length;
		if (take_hex(&line, &start) && take_hex(&line, &length))
			routines_add(&map->routines, start, length, line, ++map->line_count);
	}
	routines_sort(&map->routines);
}

const struct routine *perf_map_find(const struct perf_map *map, uint64_t addr)
{
	const struct routine *routine = routines_before(&map->routines, addr);
	return routine && addr - routine->start < routine->size ? routine : NULL;
}
