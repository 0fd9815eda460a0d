#include "cmd/php-probe/probe_program.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cmd/php-probe/uprobes.h"
#include "libcommon/base/buffer.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/hash.h"

struct probe_program {
	struct probe_program_options options;
	struct bpf_object *object;
	struct bpf_program *entry;
	struct ring_buffer *ring;
	struct ring_buffer *notices;
	struct notice notice; // the one that was read last
	volatile struct control *control;
	uint32_t last_site;
};

static const unsigned char object_bytes[] __attribute__((aligned(8))) = {
#include "cmd/php-probe/probe.bpf.inc"
};

static const char *const program_names[] = {
	[MODE_EVENTS] = "report_event",
	[MODE_COUNT] = "count_call",
	[MODE_STACKS] = "report_stack",
};

static struct bpf_map *map_named(const struct probe_program *program, const char *name)
{
	return bpf_object__find_map_by_name(program->object, name);
}

static int map_fd(const struct probe_program *program, const char *name)
{
	return bpf_map__fd(map_named(program, name));
}

static bool load(struct probe_program *program, bool for_links)
{
	bpf_object__close(program->object);
	program->object = bpf_object__open_mem(object_bytes, sizeof(object_bytes), NULL);
	if (!program->object)
		return false;
	const enum mode mode = program->options.mode;
	program->entry = bpf_object__find_program_by_name(program->object, program_names[mode]);
	struct bpf_program *other;
	bpf_object__for_each_program(other, program->object)
	{
		bpf_program__set_autoload(other, other == program->entry);
	}
	if (for_links)
		bpf_program__set_expected_attach_type(program->entry, UPROBES_LINK_TYPE);
	bpf_map__set_max_entries(map_named(program, "records"), program->options.buffer_size);
	if (mode != MODE_COUNT) {
		bpf_map__set_max_entries(map_named(program, "call_totals"), 1);
		bpf_map__set_max_entries(map_named(program, "open_calls"), 1);
		bpf_map__set_max_entries(map_named(program, "far_places"), 1);
	}
	return bpf_object__load(program->object) == 0;
}

static bool explain(struct error *err)
{
	const int cause = errno;
	error_from_errno(err, "the kernel refused the probes");
	if (cause == EPERM)
		return error_append(err, ". Run with sudo; in a container add --cap-add SYS_ADMIN "
		                         "--cap-add SYS_PTRACE. php-stackwalk needs neither for "
		                         "a process of your own");
	if (cause == EMFILE)
		return error_append(err, ". Raise the hard limit (ulimit -Hn)");
	if (cause == ENOMEM)
		return error_append(err, ". Try a smaller --buffer");
	return error_append(err,
	                    ". They need root, and Linux 6.1 or later with CONFIG_UPROBE_EVENTS "
	                    "and CONFIG_BPF_EVENTS; PIPESPY_BPF_LOG=1 shows the kernel's reasons");
}

static int on_record(void *context, void *record, size_t size)
{
	const struct probe_program_options *options = context;
	return options->take(options->context, record, size) ? 0 : -EINTR;
}

// An error ends the reading after this one.
static int on_notice(void *context, void *record, size_t size)
{
	memcpy(context, record, MIN(size, sizeof(struct notice)));
	return -ENODATA;
}

static bool start(struct probe_program *program)
{
	const bool is_linked = !getenv("PIPESPY_BPF_PERF_EVENTS") && load(program, true) &&
	                       uprobes_can_link(program->entry);
	if (!is_linked && !load(program, false))
		return false;
	void *control = mmap(NULL, sizeof(struct control), PROT_READ | PROT_WRITE, MAP_SHARED,
	                     map_fd(program, ".data"), 0);
	if (control == MAP_FAILED)
		return false;
	program->control = control;
	program->control->seed = hash_bytes("", 0, 0);
	program->control->probes = program->options.probes;
	program->control->allowed_ns_per_second =
		(uint64_t)NS_PER_SECOND / 100 * program->options.max_overhead;
	program->notices =
		ring_buffer__new(map_fd(program, "notices"), on_notice, &program->notice, NULL);
	program->ring =
		ring_buffer__new(map_fd(program, "records"), on_record, &program->options, NULL);
	return program->notices && program->ring;
}

struct probe_program *probe_program_open(const struct probe_program_options *options,
                                         struct error *err)
{
	if (!getenv("PIPESPY_BPF_LOG"))
		libbpf_set_print(NULL);
	struct probe_program *program = xcalloc(1, sizeof(*program));
	program->options = *options;
	if (start(program))
		return program;
	explain(err);
	probe_program_close(program);
	return NULL;
}

void probe_program_close(struct probe_program *program)
{
	uprobes_wait_for_detaching(0);
	if (program->control)
		munmap((void *)program->control, sizeof(struct control));
	ring_buffer__free(program->ring);
	ring_buffer__free(program->notices);
	bpf_object__close(program->object);
	free(program);
}

static bool number_sites(struct probe_program *program, struct php_binary *binary, enum sapi sapi)
{
	if (binary->first_site)
		return true;
	for (uint32_t i = 0; i < binary->site_count; i++) {
		const uint32_t number = program->last_site + 1 + i;
		binary->sites[i].site.sapi = sapi;
		if (bpf_map_update_elem(map_fd(program, "sites"), &number, &binary->sites[i].site,
		                        0))
			return false;
	}
	binary->first_site = program->last_site + 1;
	program->last_site += (uint32_t)binary->site_count;
	return true;
}

// The places of one attachment, in the order in which they are put in and taken out.
struct places {
	uint64_t *offsets;
	uint64_t *semaphores;
	uint64_t *cookies;
	uint32_t count;
};

static void add_places(struct places *places, const struct php_binary *binary, uint32_t probe,
                       uint64_t cookie)
{
	for (size_t i = 0; i < binary->site_count; i++) {
		const struct binary_site *site = &binary->sites[i];
		if (site->site.probe != probe)
			continue;
		places->offsets[places->count] = site->offset;
		places->semaphores[places->count] = site->semaphore_offset;
		places->cookies[places->count++] = cookie | (binary->first_site + i);
	}
}

static probe_set probes_needed(const struct probe_program_options *options)
{
	probe_set probes = options->probes;
	// By its end, a request's URI is gone.
	if (probes & PROBE_BIT(PROBE_REQUEST_SHUTDOWN))
		probes |= PROBE_BIT(PROBE_REQUEST_STARTUP);
	return options->max_overhead ? probes | PROBE_BIT(PROBE_SET_TIMEOUT) : probes;
}

struct uprobe_attachment *probe_program_attach(struct probe_program *program,
                                               const struct loaded_php *php, pid_t pid,
                                               uint32_t attachment_id, struct error *err)
{
	struct php_binary *binary = php->binary;
	if (!number_sites(program, binary, php->sapi)) {
		explain(err);
		return NULL;
	}
	AUTO(free) uint64_t *offsets = xcalloc(2 * binary->site_count, sizeof(uint64_t));
	AUTO(free) uint64_t *semaphores = xcalloc(2 * binary->site_count, sizeof(uint64_t));
	AUTO(free) uint64_t *cookies = xcalloc(2 * binary->site_count, sizeof(uint64_t));
	struct places places = {offsets, semaphores, cookies, 0};
	const uint64_t cookie = ((uint64_t)attachment_id << COOKIE_PID_BITS | (uint64_t)pid)
	                        << COOKIE_SITE_BITS;
	// The guard is listed twice, so that it is there for as long as any other probe is.
	const bool is_guarded = !program->options.is_exec_followed && sapi_can_move_code(php->sapi);
	if (is_guarded)
		add_places(&places, binary, PROBE_MODULE_STARTUP, cookie);
	// The process is running meanwhile. What ends a call comes first, so that none stays open.
	for (uint32_t probe = PROBE_SET_TIMEOUT + 1; probe-- > 0;)
		if (probes_needed(&program->options) & PROBE_BIT(probe))
			add_places(&places, binary, probe, cookie);
	if (is_guarded)
		add_places(&places, binary, PROBE_MODULE_STARTUP, cookie);
	const struct descriptor_path path = php_binary_path(binary);
	struct uprobe_attachment *attachment = uprobes_attach(
		program->entry, &(struct uprobes){path.text, pid, places.count, offsets, semaphores,
	                                          cookies, is_guarded});
	if (!attachment)
		explain(err);
	return attachment;
}

bool probe_program_read(struct probe_program *program)
{
	return ring_buffer__consume(program->ring) >= 0;
}

bool probe_program_next_notice(struct probe_program *program, int64_t wait_ns,
                               struct notice *notice)
{
	const int wait_ms = (int)((MAX(wait_ns, 0) + NS_PER_MS - 1) / NS_PER_MS);
	if (ring_buffer__poll(program->notices, wait_ms) != -ENODATA)
		return false;
	*notice = program->notice;
	return true;
}

void probe_program_set_generation(struct probe_program *program, uint32_t generation)
{
	program->control->generation = generation;
}

void probe_program_stop(struct probe_program *program)
{
	program->control->is_stopped = true;
}

uint64_t probe_program_losses(const struct probe_program *program, enum loss cause)
{
	return program->control->losses[cause];
}

// Deleting a row would restart the listing, so the keys are gathered first.
static void sweep_map(int fd, const struct probe_program_sweep *sweep, bool has_totals)
{
	AUTO(buffer_free) struct buffer keys = {0};
	struct thread_key key;
	for (const void *last = NULL; bpf_map_get_next_key(fd, last, &key) == 0; last = &key)
		if (sweep->has_ended(sweep->context, key.attachment_id))
			buffer_add(&keys, &key, sizeof(key));
	for (size_t at = 0; at < keys.len; at += sizeof(key)) {
		memcpy(&key, keys.data + at, sizeof(key));
		struct call_totals totals;
		if (has_totals && bpf_map_lookup_elem(fd, &key, &totals) == 0)
			sweep->take(sweep->context, &key, &totals);
		bpf_map_delete_elem(fd, &key);
	}
}

void probe_program_sweep(struct probe_program *program, const struct probe_program_sweep *sweep)
{
	sweep_map(map_fd(program, "call_totals"), sweep, true);
	sweep_map(map_fd(program, "open_calls"), sweep, false);
	sweep_map(map_fd(program, "far_places"), sweep, false);
	sweep_map(map_fd(program, "threads"), sweep, false);
}
