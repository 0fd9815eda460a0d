#include "cmd/php-watch/limits.h"

#include <inttypes.h>

#include "libcommon/base/alloc.h"
#include "libcommon/base/clock.h"

#define HOUR_NS (3600 * NS_PER_SECOND)

bool cooldown_is_over(const struct cooldown *cooldown, int64_t now_ns)
{
	return now_ns - cooldown->fired_ns >= cooldown->wait_ns;
}

void cooldown_start(struct cooldown *cooldown, const struct limits *limits, int64_t now_ns)
{
	const int64_t longest_ns = MAX(limits->max_cooldown_ns, limits->cooldown_ns);
	const int64_t longer_ns = MIN(cooldown->wait_ns * limits->multiplier, longest_ns);
	cooldown->wait_ns = cooldown->is_repeating ? longer_ns : limits->cooldown_ns;
	cooldown->fired_ns = now_ns;
	cooldown->is_repeating = true;
}

void cooldown_reset(struct cooldown *cooldown, const struct limits *limits)
{
	cooldown->wait_ns = MIN(cooldown->wait_ns, limits->cooldown_ns);
	cooldown->is_repeating = false;
}

bool quota_is_spent(const struct quota *quota)
{
	return quota->limits->total > 0 && quota->count >= quota->limits->total;
}

bool quota_take(struct quota *quota, int64_t now_ns, struct error *err)
{
	const size_t per_hour = quota->limits->per_hour;
	if (per_hour > 0) {
		if (!quota->recent_ns)
			quota->recent_ns = xcalloc(per_hour, sizeof(*quota->recent_ns));
		int64_t *oldest_ns = &quota->recent_ns[quota->count % per_hour];
		if (quota->count >= per_hour && now_ns - *oldest_ns < HOUR_NS)
			return error_set(err,
			                 "the limit of %zu an hour is reached, for %" PRId64
			                 " s more. Raise --max-triggers-per-hour",
			                 per_hour,
			                 (*oldest_ns + HOUR_NS - now_ns) / NS_PER_SECOND + 1);
		*oldest_ns = now_ns;
	}
	quota->count++;
	return true;
}

void quota_free(struct quota *quota)
{
	free(quota->recent_ns);
}
