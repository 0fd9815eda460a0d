// How often triggers may fire.
#pragma once

#include "libcommon/base/error.h"

#include <stddef.h>
#include <stdint.h>

struct limits {
	int64_t cooldown_ns;
	int64_t max_cooldown_ns;
	int64_t multiplier;
	size_t per_hour; // 0 for no limit
	uint64_t total;  // likewise
};

// Of one trigger in one process. All zeros has never fired.
struct cooldown {
	int64_t fired_ns;
	int64_t wait_ns;
	bool is_repeating; // the condition has held since
};

bool cooldown_is_over(const struct cooldown *cooldown, int64_t now_ns);
void cooldown_start(struct cooldown *cooldown, const struct limits *limits, int64_t now_ns);

// The condition has cleared. The shortest wait still applies, or a figure that hovers at its level
// would fire at every other poll.
void cooldown_reset(struct cooldown *cooldown, const struct limits *limits);

// The firings of all triggers and processes. Set `limits`; zeros do for the rest.
struct quota {
	const struct limits *limits;
	uint64_t count;
	int64_t *recent_ns; // the last `per_hour`, in a ring
};

// Whether the total is reached.
bool quota_is_spent(const struct quota *quota);

// Counts a firing, unless the hourly limit forbids it.
bool quota_take(struct quota *quota, int64_t now_ns, struct error *err);

void quota_free(struct quota *quota);
