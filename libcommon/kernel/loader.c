#include "libcommon/kernel/loader.h"

#include <errno.h>
#include <sys/mman.h>

#include "libcommon/base/alloc.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/hash.h"
#include "libcommon/kernel/uprobes.h"

struct bpf_object *loader_open_object(struct str object)
{
	if (!getenv("PIPESPY_BPF_LOG"))
		libbpf_set_print(NULL);
	return bpf_object__open_mem(object.data, object.len, NULL);
}

struct bpf_map *loader_map(const struct loader *loader, const char *name)
{
	return bpf_object__find_map_by_name(loader->object, name);
}

static int map_fd(const struct loader *loader, const char *name)
{
	return bpf_map__fd(loader_map(loader, name));
}

static bool load(struct loader *loader, bool for_links)
{
	const struct loader_options *options = &loader->options;
	bpf_object__close(loader->object);
	loader->object = loader_open_object(options->object);
	if (!loader->object)
		return false;
	loader->program = bpf_object__find_program_by_name(loader->object, options->entry);
	struct bpf_program *other;
	bpf_object__for_each_program(other, loader->object)
	{
		const bool is_tracepoint = options->tracepoint && strcmp(bpf_program__name(other),
		                                                         options->tracepoint) == 0;
		bpf_program__set_autoload(other, other == loader->program || is_tracepoint);
	}
	if (for_links)
		bpf_program__set_expected_attach_type(loader->program, UPROBES_LINK_TYPE);
	bpf_map__set_max_entries(loader_map(loader, "records"), options->buffer_size);
	for (const char *const *name = options->unused_maps; name && *name; name++)
		bpf_map__set_max_entries(loader_map(loader, *name), 1);
	return bpf_object__load(loader->object) == 0;
}

bool loader_explain(const struct loader *loader, struct error *err)
{
	const int cause = errno;
	error_from_errno(err, "the kernel refused the probes");
	if (cause == EPERM)
		return error_append(err, ". Run with sudo; in a container add --cap-add SYS_ADMIN "
		                         "--cap-add SYS_PTRACE. Plain php-stackwalk needs neither "
		                         "for a process of your own");
	if (cause == EMFILE)
		return error_append(err, ". Raise the hard limit (ulimit -Hn)");
	if (cause == ENOMEM)
		return error_append(err, ". %s", loader->options.memory_advice);
	return error_append(err,
	                    ". They need root, and Linux 6.1 or later with CONFIG_UPROBE_EVENTS "
	                    "and CONFIG_BPF_EVENTS; PIPESPY_BPF_LOG=1 shows the kernel's reasons");
}

static int on_record(void *context, void *record, size_t size)
{
	const struct loader_options *options = context;
	return options->take(options->context, record, size) ? 0 : -EINTR;
}

// An error ends the reading after this one.
static int on_notice(void *context, void *record, size_t size)
{
	memcpy(context, record, MIN(size, sizeof(struct notice)));
	return -ENODATA;
}

static bool start(struct loader *loader)
{
	const bool is_linked = !getenv("PIPESPY_BPF_PERF_EVENTS") && load(loader, true) &&
	                       uprobes_can_link(loader->program);
	if (!is_linked && !load(loader, false))
		return false;
	const char *tracepoint = loader->options.tracepoint;
	if (tracepoint && !(loader->tracepoint = bpf_program__attach(
				    bpf_object__find_program_by_name(loader->object, tracepoint))))
		return false;
	void *control = mmap(NULL, sizeof(struct control), PROT_READ | PROT_WRITE, MAP_SHARED,
	                     map_fd(loader, ".data"), 0);
	if (control == MAP_FAILED)
		return false;
	loader->control = control;
	loader->control->seed = hash_bytes("", 0, 0);
	loader->notices =
		ring_buffer__new(map_fd(loader, "notices"), on_notice, &loader->notice, NULL);
	loader->records =
		ring_buffer__new(map_fd(loader, "records"), on_record, &loader->options, NULL);
	return loader->notices && loader->records;
}

struct loader *loader_open(const struct loader_options *options, struct error *err)
{
	struct loader *loader = xcalloc(1, sizeof(*loader));
	loader->options = *options;
	if (start(loader))
		return loader;
	loader_explain(loader, err);
	loader_close(loader);
	return NULL;
}

void loader_close(struct loader *loader)
{
	uprobes_wait_for_detaching(0);
	if (loader->control)
		munmap((void *)loader->control, sizeof(struct control));
	ring_buffer__free(loader->records);
	ring_buffer__free(loader->notices);
	bpf_link__destroy(loader->tracepoint);
	bpf_object__close(loader->object);
	free(loader);
}

bool loader_read(struct loader *loader)
{
	return ring_buffer__consume(loader->records) >= 0;
}

bool loader_next_notice(struct loader *loader, int64_t wait_ns, struct notice *notice)
{
	const int wait_ms = (int)((MAX(wait_ns, 0) + NS_PER_MS - 1) / NS_PER_MS);
	if (ring_buffer__poll(loader->notices, wait_ms) != -ENODATA)
		return false;
	*notice = loader->notice;
	return true;
}
