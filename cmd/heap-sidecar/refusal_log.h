// Logs refusals, but only so many a minute: a client can cause any number, and logs fill disks.
#pragma once

#include <sys/types.h>

#include "libcommon/base/error.h"

struct refusal_log;

// Child processes share its count.
struct refusal_log *refusal_log_new(struct error *err);

void refusal_log_add(struct refusal_log *log, pid_t pid, const char *cause);

void refusal_log_free(struct refusal_log *log);
DEFINE_AUTO_POINTER(struct refusal_log, refusal_log_free)
