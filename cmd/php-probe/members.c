#include "cmd/php-probe/members.h"

#include <errno.h>
#include <pthread.h>

#include "cmd/php-probe/uprobes.h"
#include "libcommon/base/cli.h"
#include "libcommon/base/string_table.h"
#include "libcommon/process/process.h"

struct live_member {
	uint32_t number;
	struct process *process;
	struct attachment *attachment;
	bool is_starting;
};

struct members {
	pthread_mutex_t lock;
	struct tracer *tracer;
	const struct options *opts;
	struct binary_cache binaries;
	struct member_facts *facts; // by number
	size_t fact_capacity;
	struct live_member *live;
	size_t live_capacity;
	struct member_counts counts;
	struct string_table told;
	bool is_closed;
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
	free(members->facts);
	free(members->live);
	free(members);
}

// Messages start with "pid N:", and what follows is the cause.
static void tell_once(struct members *members, const char *message)
{
	const size_t known = members->told.count;
	if (string_table_intern(&members->told, str_from(strchrnul(message, ':'))) == known)
		cli_warn("%s", message);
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

bool members_add(struct members *members, pid_t pid, enum dtrace_switch state, struct error *err)
{
	HOLD(members);
	if (members->is_closed)
		return error_set_code(err, ESRCH, "pid %d: the run is over", pid);
	struct loaded_php php;
	if (!binary_find(&members->binaries, pid, &php, err))
		return false;
	if (!check_binary(members->opts, php.binary, err))
		return error_prefix(err, "pid %d", pid);
	if (php.state != SWITCH_UNKNOWN)
		state = php.state;
	if (!check_switch(members, pid, state, err))
		return false;

	struct member_counts *counts = &members->counts;
	struct live_member member = {.number = (uint32_t)counts->ever,
	                             .process = process_open(pid, err),
	                             .is_starting = state == SWITCH_UNKNOWN};
	if (!member.process)
		return error_prefix(err, "pid %d", pid);
	// A process that has run the same file again would also hit the probes of its last life.
	uprobes_wait_for_detaching(pid);
	member.attachment = tracer_attach(members->tracer, php.binary, pid, member.number, err);
	if (!member.attachment) {
		process_close(member.process);
		return error_prefix(err, "pid %d", pid);
	}
	RESERVE(members->facts, members->fact_capacity, counts->ever + 1);
	members->facts[counts->ever++] = (struct member_facts){.pid = pid};
	RESERVE(members->live, members->live_capacity, counts->live + 1);
	members->live[counts->live++] = member;
	return true;
}

void members_tell_refusal(struct members *members, const struct error *err)
{
	HOLD(members);
	members->counts.refusals++;
	tell_once(members, err->message);
}

static struct live_member *find_live(struct members *members, pid_t pid)
{
	for (size_t i = 0; i < members->counts.live; i++)
		if (members->live[i].process->pid == pid)
			return &members->live[i];
	return NULL;
}

static void drop(struct members *members, struct live_member *member)
{
	members->facts[member->number].ended_ns = monotonic_ns();
	uprobes_detach(member->attachment);
	process_close(member->process);
	*member = members->live[--members->counts.live];
}

bool members_has(struct members *members, pid_t pid)
{
	HOLD(members);
	return find_live(members, pid) != NULL;
}

void members_remove(struct members *members, pid_t pid)
{
	HOLD(members);
	struct live_member *member = find_live(members, pid);
	if (member)
		drop(members, member);
}

static bool is_worth_keeping(struct members *members, struct live_member *member)
{
	const pid_t pid = member->process->pid;
	struct loaded_php php;
	struct error err = {0};
	if (!process_is_alive(member->process))
		return false;
	if (!member->is_starting || !binary_find(&members->binaries, pid, &php, &err))
		return true;
	member->is_starting = php.state == SWITCH_UNKNOWN;
	if (check_switch(members, pid, php.state, &err))
		return true;
	members->counts.refusals++;
	tell_once(members, err.message);
	return false;
}

void members_review(struct members *members)
{
	HOLD(members);
	for (size_t i = members->counts.live; i-- > 0;)
		if (!is_worth_keeping(members, &members->live[i]))
			drop(members, &members->live[i]);
}

void members_close(struct members *members)
{
	HOLD(members);
	members->is_closed = true;
	for (size_t i = members->counts.live; i-- > 0;)
		drop(members, &members->live[i]);
}

struct member_facts members_find(struct members *members, uint32_t number)
{
	HOLD(members);
	return number < members->counts.ever ? members->facts[number] : (struct member_facts){0};
}

struct member_counts members_count(struct members *members)
{
	HOLD(members);
	return members->counts;
}
