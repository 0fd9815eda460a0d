#include "cmd/heap-sidecar/quota.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/heap-sidecar/dump_record.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/size_text.h"
#include "libcommon/process/process.h"

struct disk_use {
	uint64_t free; // of the disk limit
	uint64_t of_user;
	uint64_t of_process;
	size_t process_dump_count;
};

static bool read_owner(int folder_fd, const char *meta_name, struct record_owner *owner)
{
	const int fd = openat(folder_fd, meta_name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return false;
	char start[RECORD_OWNER_BYTES];
	const ssize_t len = read(fd, start, sizeof(start));
	close(fd);
	return dump_record_parse_owner((struct str){start, (size_t)MAX(len, 0)}, owner);
}

// An earlier process may have had the same pid.
static void add_dump(struct disk_use *use, const struct peer *peer, int64_t started_at,
                     int folder_fd, struct str name)
{
	AUTO(buffer_free) struct buffer meta_name = {0};
	dump_record_name_meta(&meta_name, name);
	struct record_owner owner;
	struct stat dump, meta;
	if (!read_owner(folder_fd, buffer_cstring(&meta_name), &owner) || owner.uid != peer->uid ||
	    fstatat(folder_fd, name.data, &dump, AT_SYMLINK_NOFOLLOW) != 0 ||
	    fstatat(folder_fd, meta_name.data, &meta, AT_SYMLINK_NOFOLLOW) != 0)
		return;
	const uint64_t size = (uint64_t)dump.st_size + (uint64_t)meta.st_size;
	use->of_user += size;
	if (owner.pid == (uint64_t)peer->pid && dump.st_mtime + 1 >= started_at) {
		use->of_process += size;
		use->process_dump_count++;
	}
}

static bool measure(const struct spool *spool, const struct peer *peer, struct disk_use *use,
                    struct error *err)
{
	*use = (struct disk_use){0};
	if (!spool_find_room(spool, 0, &use->free, err))
		return false;
	DIR *folder = opendir(spool->folder);
	if (!folder)
		return error_from_errno(err, "%s: cannot list it", spool->folder);
	struct process_stat stat = {0};
	process_peek_stat(peer->pid, &stat);
	const int64_t age_ns = clock_ns(CLOCK_BOOTTIME) - stat.started_ns;
	const int64_t started_at = (clock_ns(CLOCK_REALTIME) - age_ns) / NS_PER_SECOND;
	for (const struct dirent *entry; (entry = readdir(folder));)
		if (str_ends_with(str_from(entry->d_name), STR(DUMP_SUFFIX)))
			add_dump(use, peer, started_at, dirfd(folder), str_from(entry->d_name));
	closedir(folder);
	return true;
}

// What is left of its share to one who holds `held`, while `room` is free.
static uint64_t left_of_share(const struct options *opts, uint64_t held, uint64_t room)
{
	const uint64_t others_part = (held + room) / 100 * (100 - opts->client_share_percent);
	return room - MIN(room, others_part);
}

// `own_dump_count` is how many of the process's dumps are the one in question.
static uint64_t room_for(const struct options *opts, const struct disk_use *use,
                         size_t own_dump_count)
{
	uint64_t room = use->free;
	if (opts->socket_group != NO_GROUP)
		room = left_of_share(opts, use->of_user, room);
	if (use->process_dump_count > own_dump_count)
		room = left_of_share(opts, use->of_process, room);
	return room;
}

bool quota_refuse(const struct options *opts, struct error *err)
{
	return error_set_code(
		err, EDQUOT,
		"%s: the dump does not fit in this client's share of the disk limit of %s; the "
		"rest is kept for others. Remove files, or raise --disk-limit or "
		"--client-share",
		opts->spool.folder, size_text(opts->spool.limit).text);
}

bool quota_find(const struct options *opts, const struct peer *peer, struct client_quota *quota,
                struct error *err)
{
	struct disk_use use;
	if (!measure(&opts->spool, peer, &use, err))
		return false;
	quota->room = room_for(opts, &use, 0);
	quota->is_less = quota->room < use.free;
	return quota->room > 0 || quota_refuse(opts, err);
}

bool quota_is_kept(const struct options *opts, const struct peer *peer, struct error *err)
{
	struct disk_use use;
	return measure(&opts->spool, peer, &use, err) &&
	       (room_for(opts, &use, 1) > 0 || quota_refuse(opts, err));
}
