#include "cmd/heap-sidecar/refusal_log.h"

#include <stdatomic.h>
#include <sys/mman.h>

#include "libcommon/base/clock.h"
#include "libcommon/base/message.h"

#define MINUTE_NS (60 * NS_PER_SECOND)

enum {
	LINES_A_MINUTE = 100,
};

struct refusal_log {
	_Atomic int64_t minute_ends_ns;
	_Atomic uint64_t count;
};

struct refusal_log *refusal_log_new(struct error *err)
{
	struct refusal_log *log =
		mmap(NULL, sizeof(*log), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (log != MAP_FAILED)
		return log;
	error_from_errno(err, "cannot map memory");
	return NULL;
}

void refusal_log_add(struct refusal_log *log, pid_t pid, const char *cause)
{
	const int64_t now = monotonic_ns();
	int64_t end = atomic_load(&log->minute_ends_ns);
	if (now >= end &&
	    atomic_compare_exchange_strong(&log->minute_ends_ns, &end, now + MINUTE_NS))
		atomic_store(&log->count, 0);
	const uint64_t earlier = atomic_fetch_add(&log->count, 1);
	if (earlier < LINES_A_MINUTE)
		message_warn("refused pid %d: %s", pid, cause);
	else if (earlier == LINES_A_MINUTE)
		message_warn(
			"over %d refusals in a minute; the rest of that minute's are not logged",
			LINES_A_MINUTE);
}

void refusal_log_free(struct refusal_log *log)
{
	munmap(log, sizeof(*log));
}
