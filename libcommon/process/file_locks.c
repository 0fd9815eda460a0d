#include "libcommon/process/file_locks.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "libcommon/base/scan.h"
#include "libcommon/process/blocked_call.h"
#include "libcommon/process/pid_watch.h"

// A line of /proc/locks, or of a descriptor's file in /proc/PID/fdinfo.
struct file_lock {
	bool is_waiter;
	bool is_flock;
	bool is_exclusive;
	pid_t pid;       // -1 for one of fcntl()'s that belongs to a descriptor
	uint64_t device; // 0 if it is not known
	uint64_t inode;
	uint64_t first; // byte
	uint64_t last;
};

struct lock_list {
	struct file_lock *items;
	size_t count;
	size_t capacity;
};
DEFINE_ARRAY_OWNER(struct lock_list, items, lock_list_free)

struct answer {
	struct stat file;
	struct file_lock wanted;
	struct lock_holders holders;
};

struct lock_table {
	struct lock_list locks;
	struct {
		struct answer *items; // a whole pool may wait for one file
		size_t count;
		size_t capacity;
	} answers;
};

// Sets only the device and the inode. A server of the file system that hangs is not asked.
static bool descriptor_identify(int folder, const char *path, struct stat *file)
{
	struct statx found;
	if (statx(folder, path, AT_STATX_DONT_SYNC, STATX_INO, &found) != 0)
		return false;
	*file = (struct stat){.st_dev = makedev(found.stx_dev_major, found.stx_dev_minor),
	                      .st_ino = found.stx_ino};
	return true;
}

bool lock_wait_read(const struct process *thread, pid_t pid, struct lock_wait *wait)
{
	struct blocked_call call;
	if (!blocked_call_read(thread, &call))
		return false;
	const int command = (int)call.arguments[1];
	*wait = (struct lock_wait){pid, (int)call.arguments[0],
	                           .is_flock = call.number == SYS_flock};
	const bool is_fcntl =
		call.number == SYS_fcntl && (command == F_SETLKW || command == F_OFD_SETLKW);
	char path[32];
	snprintf(path, sizeof(path), "fd/%d", wait->fd);
	return (wait->is_flock || is_fcntl) &&
	       descriptor_identify(thread->dir_fd, path, &wait->file);
}

static struct str next_word(struct str *line)
{
	scan_blanks(line);
	return scan_field(line, STR(" "));
}

// "1: -> FLOCK ADVISORY WRITE 4121 fe:01:5678 0 EOF", where the arrow marks a waiter.
static bool parse_lock(struct str line, struct file_lock *lock)
{
	next_word(&line);
	scan_blanks(&line);
	*lock = (struct file_lock){.is_waiter = scan_prefix(&line, STR("->"))};
	const struct str kind = next_word(&line);
	lock->is_flock = str_equal(kind, STR("FLOCK"));
	next_word(&line);
	lock->is_exclusive = str_equal(next_word(&line), STR("WRITE"));
	uint64_t pid, major, minor;
	lock->pid = scan_whole_number(next_word(&line), &pid) ? (pid_t)pid : -1;
	scan_blanks(&line);
	if (!scan_whole_hex(scan_field(&line, STR(":")), &major) ||
	    !scan_whole_hex(scan_field(&line, STR(":")), &minor))
		return false;
	lock->device = major << 32 | minor;
	// The line ends in a NUL, and an inode can need all 64 bits.
	lock->inode = strtoull(next_word(&line).data, NULL, 10);
	const bool has_start = scan_whole_number(next_word(&line), &lock->first);
	if (!scan_whole_number(scan_field(&line, STR("\n")), &lock->last))
		lock->last = UINT64_MAX;
	return has_start &&
	       (lock->is_flock || str_equal(kind, STR("POSIX")) || str_equal(kind, STR("OFDLCK")));
}

static void read_locks(int folder, const char *path, struct str label, struct lock_list *list)
{
	list->count = 0;
	const int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
	if (!file)
		return;
	char text[256];
	while (fgets(text, sizeof(text), file)) {
		struct str line = str_from(text);
		struct file_lock lock;
		if (scan_prefix(&line, label) && parse_lock(line, &lock))
			APPEND(list, lock);
	}
	fclose(file);
}

struct lock_table *lock_table_read(void)
{
	struct lock_table *table = xcalloc(1, sizeof(*table));
	read_locks(AT_FDCWD, "/proc/locks", STR(""), &table->locks);
	return table;
}

void lock_table_free(struct lock_table *table)
{
	lock_list_free(&table->locks);
	free(table->answers.items);
	free(table);
}

// On overlayfs and btrfs, the list has another device than stat() gives. Without a line for the
// waiter, anything on the file may be in its way.
static struct file_lock find_wanted(const struct lock_table *table, const struct lock_wait *wait)
{
	for (size_t i = 0; i < table->locks.count; i++) {
		const struct file_lock *lock = &table->locks.items[i];
		if (lock->is_waiter && (lock->pid == wait->pid || lock->pid == -1) &&
		    lock->is_flock == wait->is_flock && lock->inode == wait->file.st_ino)
			return *lock;
	}
	return (struct file_lock){.is_flock = wait->is_flock,
	                          .is_exclusive = true,
	                          .inode = wait->file.st_ino,
	                          .last = UINT64_MAX};
}

static bool is_in_the_way(const struct file_lock *held, const struct file_lock *wanted)
{
	return !held->is_waiter && held->is_flock == wanted->is_flock &&
	       held->inode == wanted->inode &&
	       (!wanted->device || held->device == wanted->device) &&
	       (held->is_exclusive || wanted->is_exclusive) && held->first <= wanted->last &&
	       wanted->first <= held->last;
}

enum finding {
	HOLDS_IT,
	LACKS_IT,
	MAY_NOT_LOOK,
};

static enum finding look_at_descriptors(pid_t pid, const struct answer *answer)
{
	char path[NAME_MAX + 32];
	snprintf(path, sizeof(path), "/proc/%d/fd", pid);
	DIR *folder = opendir(path);
	if (!folder)
		return errno == EACCES ? MAY_NOT_LOOK : LACKS_IT;
	AUTO(lock_list_free) struct lock_list locks = {0};
	bool holds_it = false;
	for (const struct dirent *entry; !holds_it && (entry = readdir(folder));) {
		snprintf(path, sizeof(path), "../fdinfo/%s", entry->d_name);
		read_locks(dirfd(folder), path, STR("lock:\t"), &locks);
		struct stat file;
		for (size_t i = 0; i < locks.count && !holds_it; i++)
			holds_it = is_in_the_way(&locks.items[i], &answer->wanted) &&
			           descriptor_identify(dirfd(folder), entry->d_name, &file) &&
			           file_is_same(&file, &answer->file);
	}
	closedir(folder);
	return holds_it ? HOLDS_IT : LACKS_IT;
}

static void add_holder(struct lock_holders *holders, pid_t pid)
{
	size_t place = 0;
	while (place < holders->count && holders->pids[place] < pid)
		place++;
	if (holders->count == LOCK_MAX_HOLDERS ||
	    (place < holders->count && holders->pids[place] == pid))
		return;
	memmove(&holders->pids[place + 1], &holders->pids[place],
	        (holders->count++ - place) * sizeof(pid));
	holders->pids[place] = pid;
}

static void add_if_holder(void *context, pid_t pid)
{
	struct answer *answer = context;
	if (look_at_descriptors(pid, answer) == HOLDS_IT)
		add_holder(&answer->holders, pid);
}

static void search_all_processes(struct answer *answer)
{
	struct pid_watch processes;
	pid_watch_open(&processes);
	pid_watch_sweep(&processes, INT64_MAX, add_if_holder, answer);
	pid_watch_close(&processes);
}

static void find_holders(const struct lock_table *table, struct answer *answer)
{
	bool is_any_astray = false;
	for (size_t i = 0; i < table->locks.count && answer->holders.count < LOCK_MAX_HOLDERS;
	     i++) {
		const struct file_lock *lock = &table->locks.items[i];
		if (!is_in_the_way(lock, &answer->wanted))
			continue;
		const enum finding finding =
			lock->pid > 0 ? look_at_descriptors(lock->pid, answer) : LACKS_IT;
		if (finding == HOLDS_IT || (finding == MAY_NOT_LOOK && answer->wanted.device))
			add_holder(&answer->holders, lock->pid);
		else
			is_any_astray = true;
	}
	if (is_any_astray || answer->holders.count == 0)
		search_all_processes(answer);
}

static const struct answer *answer_for(struct lock_table *table, const struct lock_wait *wait,
                                       const struct file_lock *wanted)
{
	for (size_t i = 0; i < table->answers.count; i++) {
		const struct answer *known = &table->answers.items[i];
		if (file_is_same(&known->file, &wait->file) &&
		    known->wanted.is_flock == wanted->is_flock &&
		    known->wanted.is_exclusive == wanted->is_exclusive &&
		    known->wanted.first == wanted->first && known->wanted.last == wanted->last)
			return known;
	}
	struct answer answer = {.file = wait->file, .wanted = *wanted};
	find_holders(table, &answer);
	APPEND(&table->answers, answer);
	return &table->answers.items[table->answers.count - 1];
}

struct lock_holders lock_table_find_holders(struct lock_table *table, const struct lock_wait *wait)
{
	const struct file_lock wanted = find_wanted(table, wait);
	// Without its line, the bytes that it wants are not known.
	if (!wanted.is_waiter && !wait->is_flock)
		return (struct lock_holders){0};
	const struct lock_holders *all = &answer_for(table, wait, &wanted)->holders;
	// A process can wait for itself with flock() on a second descriptor. If it has no line, it
	// may simply have got the lock by now.
	const bool may_be_itself = wanted.is_waiter && (wait->is_flock || wanted.pid == -1);
	struct lock_holders holders = {0};
	for (size_t i = 0; i < all->count; i++)
		if (all->pids[i] != wait->pid || may_be_itself)
			add_holder(&holders, all->pids[i]);
	return holders;
}
