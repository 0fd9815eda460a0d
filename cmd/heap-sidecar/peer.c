#include "cmd/heap-sidecar/peer.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cmd/heap-sidecar/request.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/json_writer.h"
#include "libcommon/process/process.h"

// Linux 6.5 has it, and older headers lack it.
#ifndef SO_PEERPIDFD
#define SO_PEERPIDFD 77
#endif

struct peer peer_identify(int fd, struct refusal_log *log)
{
	struct ucred credentials = {.uid = (uid_t)-1};
	socklen_t size = sizeof(credentials);
	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &size);
	return (struct peer){fd, credentials.pid, credentials.uid, clock_ns(CLOCK_BOOTTIME), log};
}

static bool has_event(int fd, short events)
{
	return poll(&(struct pollfd){.fd = fd, .events = events}, 1, 0) != 0;
}

// A child may keep the connection after the process that made it has ended and lost its number.
static bool has_ended(const struct peer *peer)
{
	int pidfd;
	socklen_t size = sizeof(pidfd);
	if (getsockopt(peer->fd, SOL_SOCKET, SO_PEERPIDFD, &pidfd, &size) == 0) {
		const bool is_over = has_event(pidfd, POLLIN);
		close(pidfd);
		return is_over;
	}
	struct process_stat stat;
	return errno != ENOPROTOOPT || !process_peek_stat(peer->pid, &stat) ||
	       stat.started_ns > peer->accepted_ns;
}

bool peer_confirm(const struct peer *peer, struct error *err)
{
	if (peer->pid == 0)
		return error_set(err,
		                 "the client is outside the sidecar's pid namespace. Run the "
		                 "sidecar on the host, or let the containers share a namespace");
	struct process_status status;
	if (!process_peek_status(peer->pid, &status) || has_ended(peer))
		return error_set(err, "the process that connected has ended");
	if (status.uid != peer->uid)
		return error_set(err, "the process has changed its user since it connected");
	if (has_event(peer->fd, 0))
		return error_set(
			err, "the client gave up before its memory was copied. Raise its timeout");
	return true;
}

void peer_send(const struct peer *peer, struct str line)
{
	send(peer->fd, line.data, line.len, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void peer_refuse(const struct peer *peer, const char *cause)
{
	AUTO(buffer_free) struct buffer line = {0};
	struct json_writer json = {.out = &line};
	jsonw_open_object(&json, NULL);
	jsonw_int(&json, "protocol_version", PROTOCOL_VERSION);
	jsonw_string(&json, "status", STR("error"));
	jsonw_string(&json, "message", str_from(cause));
	jsonw_close_object(&json);
	buffer_add_char(&line, '\n');
	peer_send(peer, buffer_str(&line));
	refusal_log_add(peer->log, peer->pid, cause);
}
