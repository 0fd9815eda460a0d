#include "libcommon/kernel/traced_processes.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <pthread.h>

#include "libcommon/base/message.h"
#include "libcommon/base/string_table.h"
#include "libcommon/kernel/uprobes.h"
#include "libcommon/process/process.h"

enum {
	// More pile up only while the output stalls.
	MAX_ENDS = 1 << 16,
};

struct traced_process {
	struct probed_process probed; // has no attachment once it has been given up
	struct process *process;
};

struct traced_processes {
	pthread_mutex_t lock;
	struct traced_options options;
	struct binary_cache binaries;
	struct traced_process *items;
	size_t count;
	size_t capacity;
	uint32_t next_id;
	struct attachment_ends ends;
	struct buffer too_costly; // pids
	struct traced_counts counts;
	struct string_table told;
};

static void unlock_on_exit(struct traced_processes **traced)
{
	pthread_mutex_unlock(&(*traced)->lock);
}

// Until the end of the scope.
#define HOLD(traced)                         \
	pthread_mutex_lock(&(traced)->lock); \
	AUTO(unlock) __attribute__((unused)) struct traced_processes *held = (traced)

struct traced_processes *traced_new(const struct traced_options *options)
{
	struct traced_processes *traced = xcalloc(1, sizeof(*traced));
	*traced = (struct traced_processes){.lock = PTHREAD_MUTEX_INITIALIZER,
	                                    .options = *options,
	                                    .binaries.find_sites = options->find_sites};
	return traced;
}

void traced_free(struct traced_processes *traced)
{
	traced_close(traced);
	binary_cache_free(&traced->binaries);
	string_table_free(&traced->told);
	free(traced->ends.items);
	free(traced->items);
	buffer_free(&traced->too_costly);
	free(traced);
}

static bool check_process(struct traced_processes *traced, pid_t pid, struct loaded_php *php,
                          struct error *err)
{
	const struct traced_options *options = &traced->options;
	if (!loaded_php_find(&traced->binaries, pid, php, err))
		return false;
	if (!options->check_binary(options->context, php->binary, err))
		return error_prefix(err, "pid %d", pid);
	if (loaded_php_check(php, pid, err))
		return !options->check_process ||
		       options->check_process(options->context, php, pid, err);
	traced->counts.masters += err->code == ECHILD;
	return false;
}

static struct traced_process *find(struct traced_processes *traced, pid_t pid)
{
	for (size_t i = 0; i < traced->count; i++)
		if (traced->items[i].process->pid == pid)
			return &traced->items[i];
	return NULL;
}

static void detach(struct traced_processes *traced, struct traced_process *entry)
{
	if (!entry->probed.attachment)
		return;
	if (traced->ends.count < MAX_ENDS)
		APPEND(&traced->ends, (struct attachment_end){entry->probed.id, monotonic_ns()});
	uprobes_detach(entry->probed.attachment);
	entry->probed.attachment = NULL;
	traced->counts.live--;
}

static void drop(struct traced_processes *traced, struct traced_process *entry)
{
	detach(traced, entry);
	process_close(entry->process);
	free(entry->probed.known_places);
	*entry = traced->items[--traced->count];
}

static bool add_probes(struct traced_processes *traced, struct probed_process *probed,
                       struct error *err)
{
	const struct traced_options *options = &traced->options;
	struct loose_places places = {0};
	const bool ok = (!options->find_places ||
	                 options->find_places(options->context, probed, &places, err)) &&
	                php_uprobes_attach(&options->uprobes, probed, &places, err);
	free(places.items);
	return ok || error_prefix(err, "pid %d", probed->pid);
}

static bool attach(struct traced_processes *traced, pid_t pid, const struct loaded_php *php,
                   struct error *err)
{
	struct traced_process entry = {{.php = *php, .pid = pid, .id = traced->next_id++},
	                               process_open(pid, err)};
	if (!entry.process)
		return error_prefix(err, "pid %d", pid);
	const struct traced_options *options = &traced->options;
	if (!add_probes(traced, &entry.probed, err) ||
	    (options->begin && !options->begin(options->context, &entry.probed, err))) {
		if (entry.probed.attachment)
			uprobes_detach(entry.probed.attachment);
		process_close(entry.process);
		free(entry.probed.known_places);
		return false;
	}
	traced->counts.ever++;
	traced->counts.live++;
	APPEND(traced, entry);
	if (loaded_php_has_started(php, pid))
		return true;
	drop(traced, &traced->items[traced->count - 1]);
	return error_set_code(err, EAGAIN, "pid %d: it has just run another program", pid);
}

bool traced_add(struct traced_processes *traced, pid_t pid, struct loaded_php *php,
                struct error *err)
{
	// A process that runs the same file again has the probes of its last life until then.
	uprobes_wait_for_detaching(pid);
	HOLD(traced);
	if (traced->counts.is_closed)
		return error_set_code(err, ESRCH, "pid %d: the run is over", pid);
	return find(traced, pid) ||
	       (check_process(traced, pid, php, err) && attach(traced, pid, php, err));
}

bool traced_is_refusal(const struct error *err)
{
	return err->code != ENOEXEC && err->code != EAGAIN && err->code != ECHILD &&
	       err->code != ESRCH;
}

void traced_tell_refusal(struct traced_processes *traced, const struct error *err)
{
	HOLD(traced);
	traced->counts.refusals++;
	// Messages start with "pid N:", and what follows is the cause.
	const size_t known = traced->told.count;
	if (string_table_intern(&traced->told, str_from(strchrnul(err->message, ':'))) == known)
		message_warn("%s", err->message);
}

void traced_extend(struct traced_processes *traced)
{
	struct error err = {0};
	{
		HOLD(traced);
		for (size_t i = 0; i < traced->count; i++) {
			struct probed_process *probed = &traced->items[i].probed;
			if (probed->known_places && probed->attachment &&
			    !add_probes(traced, probed, &err))
				detach(traced, &traced->items[i]);
		}
	}
	if (*err.message && traced_is_refusal(&err))
		traced_tell_refusal(traced, &err);
}

bool traced_has(struct traced_processes *traced, pid_t pid)
{
	HOLD(traced);
	return find(traced, pid) != NULL;
}

bool traced_has_probes(struct traced_processes *traced, pid_t pid)
{
	HOLD(traced);
	const struct traced_process *entry = find(traced, pid);
	return entry && entry->probed.attachment;
}

void traced_remove(struct traced_processes *traced, pid_t pid)
{
	HOLD(traced);
	struct traced_process *entry = find(traced, pid);
	if (entry)
		drop(traced, entry);
}

bool traced_take_notice(struct traced_processes *traced, const struct notice *notice)
{
	HOLD(traced);
	struct traced_process *entry = find(traced, (pid_t)notice->pid);
	if (entry && entry->probed.id != notice->attachment_id)
		entry = NULL;
	if (notice->kind == NOTICE_RESTARTING) {
		if (entry)
			drop(traced, entry);
		return false;
	}
	if (entry && !entry->probed.attachment)
		return false;
	if (entry)
		detach(traced, entry);
	if (traced->too_costly.len < MAX_ENDS * sizeof(pid_t))
		buffer_add(&traced->too_costly, &notice->pid, sizeof(pid_t));
	return traced->counts.too_costly++ == 0;
}

pid_t traced_next_too_costly(struct traced_processes *traced)
{
	HOLD(traced);
	struct buffer *pids = &traced->too_costly;
	if (pids->len == 0)
		return 0;
	pids->len -= sizeof(pid_t);
	return (pid_t)field_u32(pids->data, pids->len);
}

void traced_review(struct traced_processes *traced)
{
	HOLD(traced);
	for (size_t i = traced->count; i-- > 0;)
		if (!process_is_alive(traced->items[i].process))
			drop(traced, &traced->items[i]);
}

void traced_close(struct traced_processes *traced)
{
	HOLD(traced);
	traced->counts.is_closed = true;
	for (size_t i = traced->count; i-- > 0;)
		drop(traced, &traced->items[i]);
}

static int compare_ends(const void *left, const void *right)
{
	const struct attachment_end *a = left, *b = right;
	return (a->id > b->id) - (a->id < b->id);
}

struct attachment_ends traced_take_ends(struct traced_processes *traced)
{
	HOLD(traced);
	struct attachment_ends ends = traced->ends;
	traced->ends = (struct attachment_ends){0};
	ends.taken_ns = monotonic_ns();
	ends.ever = traced->next_id;
	for (size_t i = 0; i < traced->count; i++)
		if (traced->items[i].probed.attachment)
			APPEND(&ends, (struct attachment_end){traced->items[i].probed.id, 0});
	if (ends.count > 0)
		qsort(ends.items, ends.count, sizeof(*ends.items), compare_ends);
	return ends;
}

int64_t attachment_ends_find(const struct attachment_ends *ends, uint32_t id)
{
	if (id >= ends->ever)
		return 0;
	const struct attachment_end *end =
		ends->count > 0 ? bsearch(&(struct attachment_end){.id = id}, ends->items,
	                                  ends->count, sizeof(*end), compare_ends)
				: NULL;
	return end ? end->ended_ns : ends->taken_ns;
}

// Deleting a row would restart the listing, so the keys are gathered first.
void attachment_ends_sweep(const struct attachment_ends *ends, const struct bpf_map *map,
                           take_row_fn *take, void *context)
{
	const int fd = bpf_map__fd(map);
	AUTO(buffer_free) struct buffer keys = {0};
	struct thread_key key;
	for (const void *last = NULL; bpf_map_get_next_key(fd, last, &key) == 0; last = &key)
		if (attachment_ends_find(ends, key.attachment_id))
			buffer_add(&keys, &key, sizeof(key));
	AUTO(free) void *row = xcalloc(1, bpf_map__value_size(map));
	for (size_t at = 0; at < keys.len; at += sizeof(key)) {
		memcpy(&key, keys.data + at, sizeof(key));
		if (take && bpf_map_lookup_elem(fd, &key, row) == 0)
			take(context, key.item, row, attachment_ends_find(ends, key.attachment_id));
		bpf_map_delete_elem(fd, &key);
	}
}

struct traced_counts traced_count(struct traced_processes *traced)
{
	HOLD(traced);
	return traced->counts;
}
