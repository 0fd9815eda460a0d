#include "libcommon/base/headroom.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "libcommon/base/macros.h"
#include "libcommon/base/scan.h"
#include "libcommon/base/small_file.h"

#define UNLIMITED UINT64_MAX
#define VERSION1_UNLIMITED (UINT64_C(1) << 62)

struct small_file {
	char bytes[16 * 1024];
};

struct cgroup_kind {
	const char *mount;
	const char *limits[2];
	const char *usage;
	// Keys of memory.stat.
	const char *idle_cache;
	const char *busy_cache;
	const char *kernel_cache;
	const char *kernel_usage; // a file, where memory.stat does not tell the kernel's cache
};

static const struct cgroup_kind version1 = {
	.mount = "/sys/fs/cgroup/memory",
	.limits = {"memory.limit_in_bytes"},
	.usage = "memory.usage_in_bytes",
	.idle_cache = "total_inactive_file ",
	.busy_cache = "total_active_file ",
	.kernel_usage = "memory.kmem.usage_in_bytes",
};

// Past memory.high nothing is killed, but the whole group is slowed down.
static const struct cgroup_kind version2 = {
	.mount = "/sys/fs/cgroup",
	.limits = {"memory.max", "memory.high"},
	.usage = "memory.current",
	.idle_cache = "inactive_file ",
	.busy_cache = "active_file ",
	.kernel_cache = "slab_reclaimable ",
};

// Empty if it cannot be read.
static struct str read_small(const char *folder, const char *name, struct small_file *file)
{
	char path[2 * PATH_MAX];
	snprintf(path, sizeof(path), "%s/%s", folder, name);
	return small_file_read(AT_FDCWD, path, file->bytes, sizeof(file->bytes));
}

// The number on the first line that starts with `key`.
static uint64_t read_number(const char *folder, const char *name, const char *key,
                            uint64_t otherwise)
{
	struct small_file file;
	for (struct str text = read_small(folder, name, &file); text.len > 0;) {
		struct str line = scan_field(&text, STR("\n"));
		if (!scan_prefix(&line, str_from(key)))
			continue;
		scan_blanks(&line);
		uint64_t number;
		return scan_number(&line, &number) ? number : otherwise;
	}
	return otherwise;
}

static uint64_t cache_in_use(const struct cgroup_kind *kind, const char *folder)
{
	return read_number(folder, "memory.stat", kind->busy_cache, 0) +
	       (kind->kernel_cache ? read_number(folder, "memory.stat", kind->kernel_cache, 0)
	                           : read_number(folder, kind->kernel_usage, "", 0));
}

static uint64_t left_in_group(const struct cgroup_kind *kind, const char *folder, bool is_utmost)
{
	uint64_t limit = UNLIMITED;
	for (size_t i = 0; i < ARRAY_LENGTH(kind->limits) && kind->limits[i]; i++) {
		const uint64_t one = read_number(folder, kind->limits[i], "", UNLIMITED);
		limit = MIN(limit, one);
	}
	if (limit >= VERSION1_UNLIMITED)
		return UNLIMITED;
	const uint64_t usage = read_number(folder, kind->usage, "", 0);
	const uint64_t cache = read_number(folder, "memory.stat", kind->idle_cache, 0) +
	                       (is_utmost ? cache_in_use(kind, folder) : 0);
	const uint64_t held = usage - MIN(usage, cache);
	return limit - MIN(limit, held);
}

// A container may see its own group at the top of the mount, and none at the path that it is told.
static uint64_t left_in_ancestry(const struct cgroup_kind *kind, const char *root, struct str group,
                                 bool is_utmost)
{
	uint64_t least = UNLIMITED;
	struct str last;
	do {
		char folder[PATH_MAX];
		snprintf(folder, sizeof(folder), "%s%s%.*s", root, kind->mount, (int)group.len,
		         group.data);
		const uint64_t left = left_in_group(kind, folder, is_utmost);
		least = MIN(least, left);
	} while (scan_split_last(group, STR("/"), &group, &last));
	return least;
}

static uint64_t measure(const char *root, bool is_utmost)
{
	const uint64_t free_kib =
		(uint64_t)sysconf(_SC_AVPHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE) / 1024;
	uint64_t least = 1024 * read_number(root, "proc/meminfo", "MemAvailable:", free_kib);
	if (is_utmost)
		least += 1024 * read_number(root, "proc/meminfo", "SwapFree:", 0);

	struct small_file file;
	for (struct str text = read_small(root, "proc/self/cgroup", &file); text.len > 0;) {
		// "ID:CONTROLLERS:PATH", with no controllers in version 2.
		struct str line = scan_field(&text, STR("\n"));
		scan_field(&line, STR(":"));
		const struct str controllers = scan_field(&line, STR(":"));
		if (controllers.len > 0 && !scan_contains(controllers, STR("memory")))
			continue;
		const uint64_t left = left_in_ancestry(controllers.len > 0 ? &version1 : &version2,
		                                       root, line, is_utmost);
		least = MIN(least, left);
	}
	return least;
}

uint64_t headroom_bytes(const char *root)
{
	return measure(root, false);
}

uint64_t headroom_utmost_bytes(const char *root)
{
	return measure(root, true);
}
