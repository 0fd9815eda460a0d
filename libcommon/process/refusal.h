// Why the kernel would not let us at a process, and what an administrator can do about it.
#pragma once

#include "libcommon/process/process.h"

enum access_kind {
	ACCESS_READ,
	ACCESS_PAUSE,
};

// `cause` is the errno value of the refused call. Sets the code to EPERM, and returns false.
bool refusal_explain(const struct process *process, enum access_kind kind, int cause,
                     struct error *err);
