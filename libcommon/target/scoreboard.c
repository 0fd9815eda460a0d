#include "libcommon/target/scoreboard.h"

#include "libcommon/base/alloc.h"
#include "libcommon/base/clock.h"

#define MAX_CLOCK_GAP_NS (2 * NS_PER_SECOND)

enum {
	// Enough for 10,000 workers, and less than opcache and APCu take by default.
	MAX_BOARD_SIZE = 16 * 1024 * 1024,
	// Reading a shared page that was never touched would allocate it. The first bytes tell
	// whether to go on.
	HEAD_SIZE = 256,
	MIN_EPOCH = 1000000000,
};

static bool is_moment(struct fpm_time moment)
{
	return moment.seconds >= 0 && moment.seconds <= UINT32_MAX && moment.microseconds >= 0 &&
	       moment.microseconds < US_PER_SECOND;
}

static int64_t moment_ns(struct fpm_time moment)
{
	return moment.seconds * NS_PER_SECOND + moment.microseconds * NS_PER_US;
}

static bool is_sound(const struct fpm_progress *progress)
{
	return progress->stage >= FPM_ACCEPTING && progress->stage <= FPM_FINISHED &&
	       is_moment(progress->accepted) && is_moment(progress->stage_began) &&
	       progress->accepted_at >= 0 && progress->accepted_at <= UINT32_MAX;
}

static bool is_plausible(const struct fpm_slot *slot)
{
	return slot->is_used == 1 && slot->started_at >= MIN_EPOCH &&
	       slot->started_at <= UINT32_MAX && is_sound(&slot->progress);
}

// A board starts with a lock, the name of its pool and the time at which that started. How far in
// depends on the version.
static bool has_start_time(const char *head)
{
	for (size_t at = 0; at < HEAD_SIZE; at += sizeof(uint64_t))
		if (field_u64(head, at) >= MIN_EPOCH && field_u64(head, at) <= UINT32_MAX)
			return true;
	return false;
}

static remote_addr search(struct space *space, struct range place, pid_t inner_pid)
{
	const size_t size = place.end - place.start;
	char head[HEAD_SIZE];
	if (!space_read(space, place.start, head, sizeof(head)) || !has_start_time(head))
		return 0;
	AUTO(free) char *board = xcalloc(size, 1);
	if (!space_read(space, place.start, board, size))
		return 0;
	for (size_t at = 0; at + sizeof(struct fpm_slot) <= size; at += sizeof(uint64_t)) {
		if (field_u32(board, at + offsetof(struct fpm_slot, pid)) != (uint32_t)inner_pid)
			continue;
		struct fpm_slot slot;
		memcpy(&slot, board + at, sizeof(slot));
		if (is_plausible(&slot))
			return place.start + at;
	}
	return 0;
}

remote_addr scoreboard_find(struct space *space, const struct process *process,
                            struct range *last_board)
{
	struct process_status status;
	if (!process_read_status(process, &status))
		return 0;
	const pid_t inner_pid = status.inner_tid ? status.inner_tid : process->pid;
	remote_addr found = last_board->start ? search(space, *last_board, inner_pid) : 0;
	if (found)
		return found;
	AUTO(mapping_list_free) struct mapping_list list = {0};
	struct error ignored;
	space_list_mappings(space, &list, &ignored);
	for (size_t i = 0; i < list.count && !found; i++) {
		const struct mapping *mapping = &list.items[i];
		const struct range place = {mapping->start, mapping->end};
		if (mapping->shared && mapping->writable &&
		    mapping->end - mapping->start <= MAX_BOARD_SIZE &&
		    str_starts_with(str_from(mapping->path), STR("/dev/zero")))
			found = search(space, place, inner_pid);
		if (found)
			*last_board = place;
	}
	return found;
}

bool scoreboard_decode(const struct fpm_progress *progress, struct scoreboard_entry *entry)
{
	if (!is_sound(progress))
		return false;
	const int64_t age_ns = monotonic_ns() - moment_ns(progress->accepted);
	const int64_t rough_age_ns =
		clock_ns(CLOCK_REALTIME) - progress->accepted_at * NS_PER_SECOND;
	*entry = (struct scoreboard_entry){
		.request = progress->requests,
		.stage = (enum fpm_stage)progress->stage,
		.is_executing = progress->stage >= FPM_EXECUTING,
		.since_ns = moment_ns(progress->stage_began),
		.accepted_ns = moment_ns(progress->accepted),
		.duration_ns = is_moment(progress->duration) ? moment_ns(progress->duration) : 0,
		.is_our_clock = llabs(rough_age_ns - age_ns) < MAX_CLOCK_GAP_NS,
	};
	return true;
}

bool scoreboard_read(struct space *space, remote_addr addr, struct scoreboard_entry *entry)
{
	struct fpm_slot slot;
	return space_read(space, addr, &slot, sizeof(slot)) && is_plausible(&slot) &&
	       scoreboard_decode(&slot.progress, entry);
}
