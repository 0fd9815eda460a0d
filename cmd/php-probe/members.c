#include "cmd/php-probe/members.h"

#include <errno.h>
#include <pthread.h>

#include "cmd/php-probe/uprobes.h"
#include "libcommon/base/message.h"
#include "libcommon/base/string_table.h"
#include "libcommon/process/process.h"

enum {
	// More pile up only while the output stalls.
	MAX_ENDS = 1 << 16,
};

struct member {
	uint32_t number;
	struct process *process;
	struct attachment *attachment; // NULL once it has been given up
};

struct members {
	pthread_mutex_t lock;
	struct tracer *tracer;
	const struct options *opts;
	struct binary_cache binaries;
	struct member *items;
	size_t count;
	size_t capacity;
	struct member_ends ends;
	struct buffer too_costly; // pids
	struct member_counts counts;
	struct string_table told;
};

static void unlock_on_exit(struct members **members)
{
	pthread_mutex_unlock(&(*members)->lock);
}

// Until the end of the scope.
#define HOLD(members)                         \
	pthread_mutex_lock(&(members)->lock); \
	AUTO(unlock) __attribute__((unused)) struct members *held = (members)

struct members *members_new(struct tracer *tracer, const struct options *opts)
{
	struct members *members = xcalloc(1, sizeof(*members));
	*members =
		(struct members){.lock = PTHREAD_MUTEX_INITIALIZER, .tracer = tracer, .opts = opts};
	return members;
}

void members_free(struct members *members)
{
	members_close(members);
	binary_cache_free(&members->binaries);
	string_table_free(&members->told);
	free(members->ends.items);
	free(members->items);
	buffer_free(&members->too_costly);
	free(members);
}

// Messages start with "pid N:", and what follows is the cause.
static void tell_once(struct members *members, const char *message)
{
	const size_t known = members->told.count;
	if (string_table_intern(&members->told, str_from(strchrnul(message, ':'))) == known)
		message_warn("%s", message);
}

// Fails if none of the probes would fire, and warns if only some would.
static bool check_switch(struct members *members, pid_t pid, enum dtrace_switch state,
                         struct error *err)
{
	const probe_set wanted = members->opts->probes & PROBES_ALL;
	if (state != SWITCH_OFF || !(wanted & ~PROBES_ALWAYS_ON))
		return true;
	error_set(
		err,
		"pid %d: it was started without USE_ZEND_DTRACE=1, so only the probes of requests "
		"and exceptions fire. Restart it with that in its environment (for FPM, in the "
		"master's, not with env[] in a pool), or sample it with php-stackwalk",
		pid);
	if (!(wanted & PROBES_ALWAYS_ON))
		return false;
	tell_once(members, err->message);
	return true;
}

static bool check_binary(const struct options *opts, const struct binary *binary, struct error *err)
{
	return binary_check_probes(binary, opts->probes, err) &&
	       (binary->has_layout || opts->mode != MODE_STACKS ||
	        error_set(err,
	                  "%s is thread-safe, or of a version whose frames are unknown, so "
	                  "--stacks cannot read it. Use --count, or php-stackwalk",
	                  binary->path));
}

static bool check_process(struct members *members, pid_t pid, struct loaded_php *php,
                          struct error *err)
{
	if (!loaded_php_find(&members->binaries, pid, php, err))
		return false;
	if (!check_binary(members->opts, php->binary, err))
		return error_prefix(err, "pid %d", pid);
	if (loaded_php_check(php, pid, err))
		return check_switch(members, pid, php->state, err);
	members->counts.masters += err->code == ECHILD;
	return false;
}

static struct member *find(struct members *members, pid_t pid)
{
	for (size_t i = 0; i < members->count; i++)
		if (members->items[i].process->pid == pid)
			return &members->items[i];
	return NULL;
}

static void add_end(struct member_ends *ends, uint32_t number, int64_t ended_ns)
{
	RESERVE(ends->items, ends->capacity, ends->count + 1);
	ends->items[ends->count++] = (struct member_end){number, ended_ns};
}

static void detach(struct members *members, struct member *member)
{
	if (!member->attachment)
		return;
	if (members->ends.count < MAX_ENDS)
		add_end(&members->ends, member->number, monotonic_ns());
	uprobes_detach(member->attachment);
	member->attachment = NULL;
	members->counts.live--;
}

static void drop(struct members *members, struct member *member)
{
	detach(members, member);
	process_close(member->process);
	*member = members->items[--members->count];
}

static bool attach(struct members *members, pid_t pid, const struct loaded_php *php,
                   struct error *err)
{
	struct member member = {.number = (uint32_t)members->counts.ever,
	                        .process = process_open(pid, err)};
	if (!member.process)
		return error_prefix(err, "pid %d", pid);
	member.attachment = tracer_attach(members->tracer, php, pid, member.number, err);
	if (!member.attachment) {
		process_close(member.process);
		return error_prefix(err, "pid %d", pid);
	}
	members->counts.ever++;
	members->counts.live++;
	RESERVE(members->items, members->capacity, members->count + 1);
	members->items[members->count++] = member;
	if (loaded_php_has_started(php, pid))
		return true;
	drop(members, &members->items[members->count - 1]);
	return error_set_code(err, EAGAIN, "pid %d: it has just run another program", pid);
}

bool members_add(struct members *members, pid_t pid, struct loaded_php *php, struct error *err)
{
	struct loaded_php unwanted;
	php = php ? php : &unwanted;
	// A process that runs the same file again has the probes of its last life until then.
	uprobes_wait_for_detaching(pid);
	HOLD(members);
	if (members->counts.is_closed)
		return error_set_code(err, ESRCH, "pid %d: the run is over", pid);
	return find(members, pid) ||
	       (check_process(members, pid, php, err) && attach(members, pid, php, err));
}

bool members_is_refusal(const struct error *err)
{
	return err->code != ENOEXEC && err->code != EAGAIN && err->code != ECHILD &&
	       err->code != ESRCH;
}

void members_tell_refusal(struct members *members, const struct error *err)
{
	HOLD(members);
	members->counts.refusals++;
	tell_once(members, err->message);
}

bool members_has(struct members *members, pid_t pid)
{
	HOLD(members);
	return find(members, pid) != NULL;
}

void members_remove(struct members *members, pid_t pid)
{
	HOLD(members);
	struct member *member = find(members, pid);
	if (member)
		drop(members, member);
}

void members_take_notice(struct members *members, const struct notice *notice)
{
	HOLD(members);
	struct member *member = find(members, (pid_t)notice->pid);
	if (member && member->number != notice->member)
		member = NULL;
	if (notice->kind == NOTICE_RESTARTING) {
		if (member)
			drop(members, member);
		return;
	}
	if (member && !member->attachment)
		return;
	if (member)
		detach(members, member);
	if (members->too_costly.len < MAX_ENDS * sizeof(pid_t))
		buffer_add(&members->too_costly, &notice->pid, sizeof(pid_t));
	// The number of the others is told at the end.
	if (members->counts.too_costly++ == 0)
		message_warn(
			"pid %u: no longer traced, because the probes had used %u%% of its "
			"max_execution_time of %u s. Raise that limit or --max-overhead, or sample it "
			"with php-stackwalk",
			notice->pid, members->opts->max_overhead, notice->limit_seconds);
}

pid_t members_next_too_costly(struct members *members)
{
	HOLD(members);
	struct buffer *pids = &members->too_costly;
	if (pids->len == 0)
		return 0;
	pids->len -= sizeof(pid_t);
	return (pid_t)field_u32(pids->data, pids->len);
}

void members_review(struct members *members)
{
	HOLD(members);
	for (size_t i = members->count; i-- > 0;)
		if (!process_is_alive(members->items[i].process))
			drop(members, &members->items[i]);
}

void members_close(struct members *members)
{
	HOLD(members);
	members->counts.is_closed = true;
	for (size_t i = members->count; i-- > 0;)
		drop(members, &members->items[i]);
}

static int compare_ends(const void *left, const void *right)
{
	const struct member_end *a = left, *b = right;
	return (a->number > b->number) - (a->number < b->number);
}

struct member_ends members_take_ends(struct members *members)
{
	HOLD(members);
	struct member_ends ends = members->ends;
	members->ends = (struct member_ends){0};
	ends.taken_ns = monotonic_ns();
	ends.ever = members->counts.ever;
	for (size_t i = 0; i < members->count; i++)
		if (members->items[i].attachment)
			add_end(&ends, members->items[i].number, 0);
	if (ends.count > 0)
		qsort(ends.items, ends.count, sizeof(*ends.items), compare_ends);
	return ends;
}

int64_t member_ends_find(const struct member_ends *ends, uint32_t number)
{
	if (number >= ends->ever)
		return 0;
	const struct member_end *end =
		ends->count > 0 ? bsearch(&(struct member_end){.number = number}, ends->items,
	                                  ends->count, sizeof(*end), compare_ends)
				: NULL;
	return end ? end->ended_ns : ends->taken_ns;
}

struct member_counts members_count(struct members *members)
{
	HOLD(members);
	return members->counts;
}
