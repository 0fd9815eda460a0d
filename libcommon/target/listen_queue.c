#include "libcommon/target/listen_queue.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "libcommon/base/scan.h"

enum {
	// A server opens its socket early, so that has a low number.
	MAX_SOCKETS = 64,
	MAX_LINE = 512,
	// Columns of /proc/net/tcp.
	TCP_STATE = 3,
	TCP_QUEUES = 4,
	TCP_INODE = 9,
	// And of /proc/net/unix.
	UNIX_FLAGS = 3,
	UNIX_STATE = 5,
	UNIX_INODE = 6,
	UNIX_PATH = 7,
};

#define TCP_LISTENING STR("0A")
#define UNIX_LISTENING STR("00010000")
#define UNIX_NOT_ACCEPTED STR("02")

struct socket_list {
	uint64_t inodes[MAX_SOCKETS];
	size_t count;
};

static void list_sockets(const struct process *process, struct socket_list *sockets)
{
	const int fd = openat(process->dir_fd, "fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	if (!folder)
		return;
	for (const struct dirent *entry;
	     sockets->count < MAX_SOCKETS && (entry = readdir(folder));) {
		char link[64];
		const ssize_t len = readlinkat(fd, entry->d_name, link, sizeof(link));
		struct str text = {link, len < 0 ? 0 : (size_t)len};
		sockets->count += scan_prefix(&text, STR("socket:[")) &&
		                  scan_number(&text, &sockets->inodes[sockets->count]);
	}
	closedir(folder);
}

static bool has_socket(const struct socket_list *sockets, struct str text)
{
	uint64_t inode = 0;
	scan_number(&text, &inode);
	for (size_t i = 0; i < sockets->count; i++)
		if (sockets->inodes[i] == inode)
			return true;
	return false;
}

// What a line has from that column on.
static struct str from_column(const char *line, size_t column)
{
	struct str rest = str_from(line);
	for (scan_blanks(&rest); column > 0; column--, scan_blanks(&rest))
		scan_field(&rest, STR(" "));
	return rest;
}

static FILE *open_list(const struct process *process, const char *name)
{
	const int fd = openat(process->dir_fd, name, O_RDONLY | O_CLOEXEC);
	return fd < 0 ? NULL : fdopen(fd, "r");
}

// Those that listen come first, after a heading.
static bool read_tcp(const struct process *process, const char *name,
                     const struct socket_list *sockets, uint32_t *length)
{
	FILE *list = open_list(process, name);
	if (!list)
		return false;
	char line[MAX_LINE];
	bool is_found = false;
	for (size_t row = 0; !is_found && fgets(line, sizeof(line), list); row++) {
		if (row > 0 && !str_starts_with(from_column(line, TCP_STATE), TCP_LISTENING))
			break;
		struct str queues = from_column(line, TCP_QUEUES);
		scan_field(&queues, STR(":"));
		uint64_t waiting;
		is_found = has_socket(sockets, from_column(line, TCP_INODE)) &&
		           scan_whole_hex(scan_field(&queues, STR(" ")), &waiting);
		*length = is_found ? (uint32_t)waiting : 0;
	}
	fclose(list);
	return is_found;
}

// A connection that waits is listed with the path of the socket that listens.
static bool read_unix(const struct process *process, const struct socket_list *sockets,
                      uint32_t *length)
{
	FILE *list = open_list(process, "net/unix");
	if (!list)
		return false;
	char listener[MAX_LINE], line[MAX_LINE];
	bool is_found = false;
	while (!is_found && fgets(listener, sizeof(listener), list))
		is_found = str_starts_with(from_column(listener, UNIX_FLAGS), UNIX_LISTENING) &&
		           has_socket(sockets, from_column(listener, UNIX_INODE));
	is_found = is_found && fseek(list, 0, SEEK_SET) == 0;
	for (*length = 0; is_found && fgets(line, sizeof(line), list);)
		*length +=
			str_starts_with(from_column(line, UNIX_STATE), UNIX_NOT_ACCEPTED) &&
			str_equal(from_column(line, UNIX_PATH), from_column(listener, UNIX_PATH));
	fclose(list);
	return is_found;
}

bool listen_queue_read(const struct process *process, uint32_t *length)
{
	struct socket_list sockets = {0};
	list_sockets(process, &sockets);
	return read_unix(process, &sockets, length) ||
	       read_tcp(process, "net/tcp", &sockets, length) ||
	       read_tcp(process, "net/tcp6", &sockets, length);
}
