// Takes requests from many clients at once, and has each dumped by a child process.
//
// It never waits for a client. It reads nothing of a client's but its request.
#pragma once

#include "cmd/heap-sidecar/listener.h"
#include "cmd/heap-sidecar/options.h"

// Holds back the signals that end the server, so that none leaves the socket behind.
void server_block_signals(void);

// Returns true after SIGINT, SIGTERM or SIGHUP.
bool server_run(const struct options *opts, const struct socket_listener *listener,
                struct error *err);
