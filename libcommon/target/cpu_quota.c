#include "libcommon/target/cpu_quota.h"

#include <limits.h>
#include <stdio.h>

#include "libcommon/base/clock.h"
#include "libcommon/base/scan.h"
#include "libcommon/base/small_file.h"

#define VERSION1_MOUNT "/sys/fs/cgroup/cpu"
#define VERSION2_MOUNT "/sys/fs/cgroup"

// The number after `key`, which may be empty; 0 for "max", -1, or none.
static uint64_t read_number(int folder, const char *name, struct str key)
{
	char room[1024];
	struct str text = small_file_read(folder, name, room, sizeof(room));
	if (key.len > 0)
		scan_field(&text, key);
	uint64_t number = 0;
	scan_number(&text, &number);
	return number;
}

// False if there is no such folder.
static bool tighten(struct cpu_quota *quota, int parent, const char *path, bool is_version1)
{
	const int folder = openat(parent, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (folder < 0)
		return false;
	const uint64_t us =
		read_number(folder, is_version1 ? "cpu.cfs_quota_us" : "cpu.max", STR(""));
	const uint64_t period_us = us == 0       ? 0
	                           : is_version1 ? read_number(folder, "cpu.cfs_period_us", STR(""))
	                                         : read_number(folder, "cpu.max", STR(" "));
	const uint64_t share = period_us && us <= UINT32_MAX ? us * US_PER_SECOND / period_us : 0;
	if (share && (!quota->us_per_second || share < quota->us_per_second))
		*quota = (struct cpu_quota){
			share, is_version1
				       ? read_number(folder, "cpu.stat", STR("throttled_time ")) /
						 NS_PER_US
				       : read_number(folder, "cpu.stat", STR("throttled_usec "))};
	close(folder);
	return true;
}

static bool tighten_by_ancestry(struct cpu_quota *quota, struct str group, bool is_version1)
{
	struct str last;
	do {
		char path[PATH_MAX];
		snprintf(path, sizeof(path), "%s%.*s",
		         is_version1 ? VERSION1_MOUNT : VERSION2_MOUNT, (int)group.len, group.data);
		if (!tighten(quota, AT_FDCWD, path, is_version1))
			return false;
	} while (scan_split_last(group, STR("/"), &group, &last));
	return true;
}

static bool has_cpu(struct str controllers)
{
	while (controllers.len > 0)
		if (str_equal(scan_field(&controllers, STR(",")), STR("cpu")))
			return true;
	return false;
}

bool cpu_quota_read(const struct process *process, struct cpu_quota *quota)
{
	*quota = (struct cpu_quota){0};
	char room[2 * PATH_MAX];
	struct str lines = small_file_read(process->dir_fd, "cgroup", room, sizeof(room));
	while (lines.len > 0) {
		// "ID:CONTROLLERS:PATH". Version 2 has no controllers, and comes last.
		struct str group = scan_field(&lines, STR("\n"));
		scan_field(&group, STR(":"));
		const struct str controllers = scan_field(&group, STR(":"));
		const bool is_version1 = controllers.len > 0;
		if (is_version1 && !has_cpu(controllers))
			continue;
		// From another container, its group is only at the top of its own mount.
		if (scan_contains(group, STR("/..")) ||
		    !tighten_by_ancestry(quota, group, is_version1))
			tighten(quota, process->dir_fd,
			        is_version1 ? "root" VERSION1_MOUNT : "root" VERSION2_MOUNT,
			        is_version1);
		break;
	}
	return quota->us_per_second > 0;
}
