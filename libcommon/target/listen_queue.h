// How many connections wait to be accepted by a process.
#pragma once

#include "libcommon/process/process.h"

// On the first Unix or TCP socket that it listens on. This reads the lists of its own network
// namespace, so it takes time in proportion to the sockets there. False if it listens on none.
bool listen_queue_read(const struct process *process, uint32_t *length);
