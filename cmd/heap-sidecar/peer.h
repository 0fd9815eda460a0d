// The process at the other end of a connection, as the kernel names it.
#pragma once

#include <sys/types.h>

#include "cmd/heap-sidecar/refusal_log.h"
#include "libcommon/base/str.h"

struct peer {
	int fd;    // the connection
	pid_t pid; // in our namespace; 0 if it is outside that
	uid_t uid;
	int64_t accepted_ns; // by CLOCK_BOOTTIME
	struct refusal_log *log;
};

// Takes the connection over.
struct peer peer_identify(int fd, struct refusal_log *log);

// Whether its pid still means the process that connected, as the same user, and that still waits.
// What was read between two such checks is the client's own.
bool peer_confirm(const struct peer *peer, struct error *err);

// The one line that a connection gets. It fits in the socket's buffer, so this never waits.
void peer_send(const struct peer *peer, struct str line);

// Sends the error, and logs it.
void peer_refuse(const struct peer *peer, const char *cause);
