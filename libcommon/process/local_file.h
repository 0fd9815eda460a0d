// Reading a file that a process names, without waiting for a server or leaving that process's root.
#pragma once

#include "libcommon/process/process.h"

// Adds the whole of a regular file, and sets `id`. False if it is larger than `max_size`, if its
// path is not absolute or has a link or "..", if it is not on a local disk or in memory, and before
// Linux 5.6.
bool local_file_read(const struct process *process, struct str path, size_t max_size,
                     struct buffer *text, struct file_id *id);

// When such a file last changed, by the real-time clock. 0 if it is no such file.
int64_t local_file_changed_ns(const struct process *process, struct str path);

// For a path that has been read: what it leads to now. All zeros if nothing.
struct file_id local_file_id(const struct process *process, struct str path);
