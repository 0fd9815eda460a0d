// Lets a thread with no priority and no short slice wake on time.
//
// Since Linux 6.6, a task that wakes does not displace one that has had no more than its share, and
// one that had the CPU to itself has had exactly that. So we would wait until PHP went to sleep,
// and find it there. If another thread wakes a moment before us, PHP is ahead of that one by the
// time we wake, and loses the CPU. That is all the helper's thread does.
#pragma once

#include <stdint.h>

#include "libcommon/base/error.h"

struct wake_helper *wake_helper_start(struct error *err);

// The caller is about to sleep until then.
void wake_helper_expect(struct wake_helper *helper, int64_t wake_ns);

void wake_helper_stop(struct wake_helper *helper);
