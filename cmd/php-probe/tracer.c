#include "cmd/php-probe/tracer.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cmd/php-probe/uprobes.h"
#include "libcommon/base/buffer.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/hash.h"

struct tracer {
	struct tracer_options options;
	struct bpf_object *object;
	struct bpf_program *program;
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

static struct bpf_map *map_named(const struct tracer *tracer, const char *name)
{
	return bpf_object__find_map_by_name(tracer->object, name);
}

static int map_fd(const struct tracer *tracer, const char *name)
{
	return bpf_map__fd(map_named(tracer, name));
}

static bool load(struct tracer *tracer, bool for_links)
{
	bpf_object__close(tracer->object);
	tracer->object = bpf_object__open_mem(object_bytes, sizeof(object_bytes), NULL);
	if (!tracer->object)
		return false;
	const enum mode mode = tracer->options.mode;
	tracer->program = bpf_object__find_program_by_name(tracer->object, program_names[mode]);
	struct bpf_program *program;
	bpf_object__for_each_program(program, tracer->object)
	{
		bpf_program__set_autoload(program, program == tracer->program);
	}
	if (for_links)
		bpf_program__set_expected_attach_type(tracer->program, UPROBES_LINK_TYPE);
	bpf_map__set_max_entries(map_named(tracer, "records"), tracer->options.buffer_size);
	if (mode != MODE_COUNT) {
		bpf_map__set_max_entries(map_named(tracer, "tallies"), 1);
		bpf_map__set_max_entries(map_named(tracer, "open_calls"), 1);
		bpf_map__set_max_entries(map_named(tracer, "far_places"), 1);
	}
	return bpf_object__load(tracer->object) == 0;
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
	const struct tracer_options *options = context;
	return options->take(options->context, record, size) ? 0 : -EINTR;
}

// An error ends the reading after this one.
static int on_notice(void *context, void *record, size_t size)
{
	memcpy(context, record, MIN(size, sizeof(struct notice)));
	return -ENODATA;
}

static bool start(struct tracer *tracer)
{
	const bool is_linked = !getenv("PIPESPY_BPF_PERF_EVENTS") && load(tracer, true) &&
	                       uprobes_can_link(tracer->program);
	if (!is_linked && !load(tracer, false))
		return false;
	void *control = mmap(NULL, sizeof(struct control), PROT_READ | PROT_WRITE, MAP_SHARED,
	                     map_fd(tracer, ".data"), 0);
	if (control == MAP_FAILED)
		return false;
	tracer->control = control;
	tracer->control->seed = hash_bytes("", 0, 0);
	tracer->control->probes = tracer->options.probes;
	tracer->control->allowed_ns_per_second =
		(uint64_t)NS_PER_SECOND / 100 * tracer->options.max_overhead;
	tracer->notices =
		ring_buffer__new(map_fd(tracer, "notices"), on_notice, &tracer->notice, NULL);
	tracer->ring =
		ring_buffer__new(map_fd(tracer, "records"), on_record, &tracer->options, NULL);
	return tracer->notices && tracer->ring;
}

struct tracer *tracer_open(const struct tracer_options *options, struct error *err)
{
	if (!getenv("PIPESPY_BPF_LOG"))
		libbpf_set_print(NULL);
	struct tracer *tracer = xcalloc(1, sizeof(*tracer));
	tracer->options = *options;
	if (start(tracer))
		return tracer;
	explain(err);
	tracer_close(tracer);
	return NULL;
}

void tracer_close(struct tracer *tracer)
{
	uprobes_wait_for_detaching(0);
	if (tracer->control)
		munmap((void *)tracer->control, sizeof(struct control));
	ring_buffer__free(tracer->ring);
	ring_buffer__free(tracer->notices);
	bpf_object__close(tracer->object);
	free(tracer);
}

static bool number_sites(struct tracer *tracer, struct binary *binary, enum sapi sapi)
{
	if (binary->first_site)
		return true;
	for (uint32_t i = 0; i < binary->site_count; i++) {
		const uint32_t number = tracer->last_site + 1 + i;
		binary->sites[i].site.sapi = sapi;
		if (bpf_map_update_elem(map_fd(tracer, "sites"), &number, &binary->sites[i].site,
		                        0))
			return false;
	}
	binary->first_site = tracer->last_site + 1;
	tracer->last_site += (uint32_t)binary->site_count;
	return true;
}

// The places of one attachment, in the order in which they are put in and taken out.
struct places {
	uint64_t *offsets;
	uint64_t *semaphores;
	uint64_t *cookies;
	uint32_t count;
};

static void add_places(struct places *places, const struct binary *binary, uint32_t probe,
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

static probe_set probes_needed(const struct tracer_options *options)
{
	probe_set probes = options->probes;
	// By its end, a request's URI is gone.
	if (probes & PROBE_BIT(PROBE_REQUEST_SHUTDOWN))
		probes |= PROBE_BIT(PROBE_REQUEST_STARTUP);
	return options->max_overhead ? probes | PROBE_BIT(PROBE_SET_TIMEOUT) : probes;
}

struct attachment *tracer_attach(struct tracer *tracer, const struct loaded_php *php, pid_t pid,
                                 uint32_t member, struct error *err)
{
	struct binary *binary = php->binary;
	if (!number_sites(tracer, binary, php->sapi)) {
		explain(err);
		return NULL;
	}
	AUTO(free) uint64_t *offsets = xcalloc(2 * binary->site_count, sizeof(uint64_t));
	AUTO(free) uint64_t *semaphores = xcalloc(2 * binary->site_count, sizeof(uint64_t));
	AUTO(free) uint64_t *cookies = xcalloc(2 * binary->site_count, sizeof(uint64_t));
	struct places places = {offsets, semaphores, cookies, 0};
	const uint64_t cookie = ((uint64_t)member << COOKIE_PID_BITS | (uint64_t)pid)
	                        << COOKIE_SITE_BITS;
	// The guard is listed twice, so that it is there for as long as any other probe is.
	const bool is_guarded = !tracer->options.is_exec_followed && sapi_can_move_code(php->sapi);
	if (is_guarded)
		add_places(&places, binary, PROBE_MODULE_STARTUP, cookie);
	// The process is running meanwhile. What ends a call comes first, so that none stays open.
	for (uint32_t probe = PROBE_SET_TIMEOUT + 1; probe-- > 0;)
		if (probes_needed(&tracer->options) & PROBE_BIT(probe))
			add_places(&places, binary, probe, cookie);
	if (is_guarded)
		add_places(&places, binary, PROBE_MODULE_STARTUP, cookie);
	const struct descriptor_path path = binary_path(binary);
	struct attachment *attachment = uprobes_attach(
		tracer->program, &(struct uprobes){path.text, pid, places.count, offsets,
	                                           semaphores, cookies, is_guarded});
	if (!attachment)
		explain(err);
	return attachment;
}

bool tracer_read(struct tracer *tracer)
{
	return ring_buffer__consume(tracer->ring) >= 0;
}

bool tracer_next_notice(struct tracer *tracer, int64_t wait_ns, struct notice *notice)
{
	const int wait_ms = (int)((MAX(wait_ns, 0) + NS_PER_MS - 1) / NS_PER_MS);
	if (ring_buffer__poll(tracer->notices, wait_ms) != -ENODATA)
		return false;
	*notice = tracer->notice;
	return true;
}

void tracer_set_generation(struct tracer *tracer, uint32_t generation)
{
	tracer->control->generation = generation;
}

void tracer_stop(struct tracer *tracer)
{
	tracer->control->is_stopped = true;
}

uint64_t tracer_losses(const struct tracer *tracer, enum loss cause)
{
	return tracer->control->losses[cause];
}

// Deleting a row would restart the listing, so the keys are gathered first.
static void sweep_map(int fd, const struct tracer_sweep *sweep, bool has_tallies)
{
	AUTO(buffer_free) struct buffer keys = {0};
	struct thread_key key;
	for (const void *last = NULL; bpf_map_get_next_key(fd, last, &key) == 0; last = &key)
		if (sweep->has_ended(sweep->context, key.member))
			buffer_add(&keys, &key, sizeof(key));
	for (size_t at = 0; at < keys.len; at += sizeof(key)) {
		memcpy(&key, keys.data + at, sizeof(key));
		struct tally tally;
		if (has_tallies && bpf_map_lookup_elem(fd, &key, &tally) == 0)
			sweep->take(sweep->context, &key, &tally);
		bpf_map_delete_elem(fd, &key);
	}
}

void tracer_sweep(struct tracer *tracer, const struct tracer_sweep *sweep)
{
	sweep_map(map_fd(tracer, "tallies"), sweep, true);
	sweep_map(map_fd(tracer, "open_calls"), sweep, false);
	sweep_map(map_fd(tracer, "far_places"), sweep, false);
	sweep_map(map_fd(tracer, "threads"), sweep, false);
}
