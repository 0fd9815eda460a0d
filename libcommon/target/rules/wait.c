#include "libcommon/target/rules/wait.h"

#include <arpa/inet.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "libcommon/base/scan.h"
#include "libcommon/base/small_file.h"
#include "libcommon/base/system_call.h"

enum {
	FIRST_EPHEMERAL_PORT = 32768,
	CGROUPS_SIZE = 8192,
};

enum wait_shape {
	WAIT_UNKNOWN,
	WAIT_SLEEP,
	WAIT_CHILD,
	WAIT_SEMAPHORE,
	// These have a descriptor.
	WAIT_TRANSFER,
	WAIT_POLL,
	WAIT_FLOCK,
	WAIT_FCNTL,
};

static enum wait_shape shape_of(int64_t number)
{
	switch (number) {
	case SYS_nanosleep:
	case SYS_clock_nanosleep:
		return WAIT_SLEEP;
	case SYS_wait4:
	case SYS_waitid:
		return WAIT_CHILD;
	case SYS_semop:
	case SYS_semtimedop:
		return WAIT_SEMAPHORE;
	case SYS_read:
	case SYS_readv:
	case SYS_pread64:
	case SYS_write:
	case SYS_writev:
	case SYS_pwrite64:
	case SYS_recvfrom:
	case SYS_recvmsg:
	case SYS_sendto:
	case SYS_sendmsg:
	case SYS_connect:
	case SYS_fsync:
	case SYS_fdatasync:
	case SYS_getdents64:
		return WAIT_TRANSFER;
#ifdef SYS_poll
	case SYS_poll:
#endif
	case SYS_ppoll:
		return WAIT_POLL;
	case SYS_flock:
		return WAIT_FLOCK;
	case SYS_fcntl:
		return WAIT_FCNTL;
	default:
		return WAIT_UNKNOWN;
	}
}

bool wait_has_descriptor(int64_t number)
{
	return shape_of(number) >= WAIT_TRANSFER;
}

struct wait wait_of_call(const struct blocked_call *call)
{
	const enum wait_shape shape = shape_of(call->number);
	const int command = (int)call->arguments[1];
	const bool is_lock =
		shape == WAIT_FLOCK || shape == WAIT_SEMAPHORE ||
		(shape == WAIT_FCNTL && (command == F_SETLKW || command == F_OFD_SETLKW));
	return (struct wait){.kind = is_lock               ? CALL_LOCK
	                             : shape == WAIT_SLEEP ? CALL_SLEEP
	                             : shape == WAIT_CHILD ? CALL_PROCESS
	                                                   : CALL_NONE};
}

// -1 unless it waits for just one.
static int descriptor_of(struct space *space, const struct blocked_call *call)
{
	struct pollfd polled;
	if (shape_of(call->number) != WAIT_POLL)
		return wait_has_descriptor(call->number) ? (int)call->arguments[0] : -1;
	return call->arguments[1] == 1 &&
	                       space_read(space, call->arguments[0], &polled, sizeof(polled))
	               ? polled.fd
	               : -1;
}

// The line of a list of cgroups that has that controller.
static struct str cgroup_line(struct str list, struct str controller)
{
	list = scan_skip(list, scan_find(list, controller));
	return scan_field(&list, STR("\n"));
}

static bool may_copy_descriptors;
static bool has_traffic_classes;

static void test_system(void)
{
	may_copy_descriptors = !system_call_is_filtered(SYS_pidfd_open) &&
	                       !system_call_is_filtered(SYS_pidfd_getfd);
	char room[CGROUPS_SIZE];
	const struct str ours = small_file_read(AT_FDCWD, "/proc/self/cgroup", room, CGROUPS_SIZE);
	has_traffic_classes =
		scan_contains(ours, STR("net_cls")) || scan_contains(ours, STR("net_prio"));
}

// With cgroups of version 1, a socket takes the traffic class of whoever gets a copy of it.
static bool has_our_traffic_class(const struct process *thread)
{
	char our_room[CGROUPS_SIZE], their_room[CGROUPS_SIZE];
	const struct str ours =
		small_file_read(AT_FDCWD, "/proc/self/cgroup", our_room, CGROUPS_SIZE);
	const struct str theirs =
		small_file_read(thread->dir_fd, "cgroup", their_room, CGROUPS_SIZE);
	return str_equal(cgroup_line(ours, STR("net_cls")), cgroup_line(theirs, STR("net_cls"))) &&
	       str_equal(cgroup_line(ours, STR("net_prio")), cgroup_line(theirs, STR("net_prio")));
}

static int copy_descriptor(const struct process *thread, pid_t pid, int fd)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, test_system);
	if (!may_copy_descriptors || (has_traffic_classes && !has_our_traffic_class(thread)))
		return -1;
	const int process = (int)syscall(SYS_pidfd_open, pid, 0);
	if (process < 0)
		return -1;
	const int copy = (int)syscall(SYS_pidfd_getfd, process, fd, 0);
	close(process);
	return copy;
}

union socket_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
	struct sockaddr_un local;
	char with_nul[sizeof(struct sockaddr_un) + 2];
};

// Both families have their port in one place.
static uint16_t port_of(const union socket_address *address)
{
	return ntohs(address->v4.sin_port);
}

static void add_address(const union socket_address *address, struct buffer *out)
{
	const sa_family_t family = address->any.sa_family;
	const bool is_v4 = family == AF_INET;
	char host[INET6_ADDRSTRLEN];
	if (family == AF_UNIX)
		fold_file_path(str_from(address->with_nul + offsetof(struct sockaddr_un, sun_path)),
		               false, out);
	else if (inet_ntop(family,
	                   is_v4 ? (const void *)&address->v4.sin_addr
	                         : (const void *)&address->v6.sin6_addr,
	                   host, sizeof(host)))
		buffer_printf(out, is_v4 ? "%s:%u" : "[%s]:%u", host, port_of(address));
}

// The kernel does not say. But a connection inherits SO_REUSEADDR from its listener, which nearly
// every server sets and a client has no use for.
static bool was_accepted(int socket, const union socket_address *own,
                         const union socket_address *peer)
{
	if (own->any.sa_family == AF_UNIX)
		return own->local.sun_path[0] && !peer->local.sun_path[0];
	int reuses_address = 0;
	getsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &reuses_address,
	           &(socklen_t){sizeof(reuses_address)});
	return reuses_address || port_of(own) < MIN(port_of(peer), FIRST_EPHEMERAL_PORT);
}

// A client's address is nothing to record, and would make each wait a call of its own.
static void add_peer(int socket, struct buffer *out)
{
	union socket_address peer = {.with_nul = {0}}, own = {.with_nul = {0}};
	if (getpeername(socket, &peer.any, &(socklen_t){sizeof(peer.local)}) != 0 ||
	    getsockname(socket, &own.any, &(socklen_t){sizeof(own.local)}) != 0)
		return;
	const sa_family_t family = own.any.sa_family;
	if (family != AF_UNIX && family != AF_INET && family != AF_INET6)
		return;
	const bool is_ours = was_accepted(socket, &own, &peer);
	if (is_ours)
		buffer_add_str(out, STR("client of "));
	add_address(is_ours ? &own : &peer, out);
}

struct wait wait_read(const struct process *thread, pid_t pid, struct space *space,
                      const struct blocked_call *call)
{
	struct wait wait = wait_of_call(call);
	const int fd = descriptor_of(space, call);
	if (fd < 0)
		return wait;
	char link[32], path[PATH_MAX];
	snprintf(link, sizeof(link), "fd/%d", fd);
	const ssize_t len = readlinkat(thread->dir_fd, link, path, sizeof(path));
	struct str name = {path, (size_t)MAX(len, 0)};
	AUTO(buffer_free) struct buffer target = {0};
	enum call_kind kind = CALL_FILE;
	if (str_starts_with(name, STR("socket:"))) {
		kind = CALL_SOCKET;
		const int socket = copy_descriptor(thread, pid, fd);
		if (socket >= 0) {
			add_peer(socket, &target);
			close(socket);
		}
	} else if (str_starts_with(name, STR("pipe:"))) {
		buffer_add_str(&target, STR("(pipe)"));
	} else if (str_starts_with(name, STR("/"))) {
		if (str_ends_with(name, STR(" (deleted)")))
			name.len -= STR(" (deleted)").len;
		fold_file_path(name, false, &target);
	} else {
		return wait;
	}
	wait.kind = wait.kind ? wait.kind : kind;
	wait.target_len = MIN(target.len, sizeof(wait.target));
	if (wait.target_len > 0)
		memcpy(wait.target, target.data, wait.target_len);
	return wait;
}

void sight_add_wait(struct rule_sight *sight, const struct wait *wait)
{
	struct call *call = &sight->call;
	if (!wait->kind || !sight_wants_wait(sight) ||
	    (!sight->lacks_target && wait->kind != CALL_LOCK))
		return;
	call->kind = wait->kind;
	if (sight->lacks_target && (call->target.len == 0 || wait->kind == CALL_SOCKET))
		call->target = (struct str){wait->target, wait->target_len};
}
