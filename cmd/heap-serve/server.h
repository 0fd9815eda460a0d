// The HTTP server. One thread serves everyone, and never waits for any one client.
#pragma once

#include "cmd/heap-serve/guard.h"
#include "cmd/heap-serve/routes.h"

// Takes over the listening socket, and serves until a stop signal comes or a client asks for that.
bool server_run(int listener_fd, const struct guard *guard, struct heap_site *site,
                struct error *err);
