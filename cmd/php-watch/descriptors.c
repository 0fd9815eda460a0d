#include "cmd/php-watch/descriptors.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>

enum {
	// One for each dump that waits, and some 15 each for the one that is taken and for the
	// rest.
	NEVER_GRANTED = 48,
};

static uint64_t ceiling_of(const struct descriptors *descriptors, enum descriptor_use use)
{
	static const uint64_t eighths[] = {
		[USE_SPEED] = 1, [USE_BEFORE] = 6, [USE_WATCH] = 7, [USE_TRACE] = 8};
	const uint64_t usable = descriptors->limit - MIN(NEVER_GRANTED, descriptors->limit / 2);
	const bool gets_all = use == USE_WATCH && !descriptors->keeps_room_for_traces;
	return gets_all ? usable : usable * eighths[use] / 8;
}

static void count_open(struct descriptors *descriptors)
{
	DIR *folder = opendir("/proc/self/fd");
	descriptors->counted = folder ? 0 : descriptors->limit;
	descriptors->granted = 0;
	descriptors->is_count_recent = true;
	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));)
		descriptors->counted += entry->d_name[0] != '.';
	closedir(folder);
}

bool descriptors_grant(struct descriptors *descriptors, enum descriptor_use use, uint64_t count,
                       struct error *err)
{
	const uint64_t ceiling = ceiling_of(descriptors, use);
	const uint64_t room = ceiling - MIN(descriptors->counted, ceiling);
	// Counting is slow, and grants are only estimates: a target that is read through
	// /proc/PID/mem takes one more. So we count again once half of the room is granted.
	const bool may_be_short = 2 * (descriptors->granted + count) > room;
	const bool may_have_changed =
		!descriptors->is_count_recent || (descriptors->granted > 0 && room > 0);
	if (descriptors->counted == 0 || (may_be_short && may_have_changed))
		count_open(descriptors);

	if (descriptors->counted + descriptors->granted + count > ceiling)
		return error_set_code(err, EMFILE,
		                      "too few of the %" PRIu64 " file descriptors are left. Raise "
		                      "the hard limit (ulimit -Hn, or LimitNOFILE in systemd)",
		                      descriptors->limit);
	descriptors->granted += count;
	return true;
}
