#include "libcommon/kernel/uprobes.h"

#include <errno.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libcommon/base/alloc.h"
#include "libcommon/base/thread.h"
#include "libcommon/process/sigcont_guard.h"

struct uprobe_attachment {
	struct uprobe_attachment *next_detaching;
	struct uprobe_attachment *earlier_part;
	pid_t pid;
	int link_fd;                 // or -1
	struct sigcont_guard *guard; // or NULL
	size_t event_count;
	struct bpf_link *events[];
};

// The part of union bpf_attr for such a link.
struct link_request {
	uint32_t program_fd;
	uint32_t target_fd;
	uint32_t attach_type;
	uint32_t flags;
	const char *path;
	const uint64_t *offsets;
	const uint64_t *semaphore_offsets;
	const uint64_t *cookies;
	uint32_t count;
	uint32_t link_flags;
	pid_t pid;
	uint32_t padding;
};

static struct uprobe_attachment *detaching;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t detached = PTHREAD_COND_INITIALIZER;

static int create_link(const struct bpf_program *program, const struct uprobes *places)
{
	const struct link_request request = {
		.program_fd = (uint32_t)bpf_program__fd(program),
		.attach_type = UPROBES_LINK_TYPE,
		.path = places->path,
		.offsets = places->offsets,
		.semaphore_offsets = places->semaphore_offsets,
		.cookies = places->cookies,
		.count = places->count,
		.pid = places->pid,
	};
	return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));
}

// A folder cannot be probed, so both requests fail; how they do tells the kernel's age. The first
// kernels with such links saw only a process's first thread, and the same fix made them refuse a
// negative pid.
bool uprobes_can_link(const struct bpf_program *program)
{
	uint64_t offset = 0;
	struct uprobes places = {.path = "/", .pid = getpid(), .count = 1, .offsets = &offset};
	if (create_link(program, &places) >= 0 || errno != EBADF)
		return false;
	places.pid = -1;
	return create_link(program, &places) < 0 && errno == EINVAL;
}

static void release(struct uprobe_attachment *attachment)
{
	if (attachment->link_fd >= 0)
		close(attachment->link_fd);
	for (size_t i = 0; i < attachment->event_count; i++)
		bpf_link__destroy(attachment->events[i]);
	if (attachment->guard)
		sigcont_guard_cancel(attachment->guard);
}

static bool add_events(struct uprobe_attachment *attachment, const struct bpf_program *program,
                       const struct uprobes *places)
{
	for (size_t i = 0; i < places->count; i++) {
		const struct bpf_uprobe_opts options = {
			.sz = offsetof(struct bpf_uprobe_opts, retprobe),
			.ref_ctr_offset = places->semaphore_offsets[i],
			.bpf_cookie = places->cookies[i],
		};
		attachment->events[i] = bpf_program__attach_uprobe_opts(
			program, places->pid, places->path, places->offsets[i], &options);
		if (!attachment->events[i])
			return false;
		attachment->event_count++;
	}
	return true;
}

static bool add_probes(struct uprobe_attachment *attachment, const struct bpf_program *program,
                       const struct uprobes *places)
{
	if (bpf_program__expected_attach_type(program) != UPROBES_LINK_TYPE)
		return add_events(attachment, program, places);
	attachment->link_fd = create_link(program, places);
	return attachment->link_fd >= 0;
}

struct uprobe_attachment *uprobes_attach(const struct bpf_program *program,
                                         const struct uprobes *places)
{
	struct uprobe_attachment *attachment =
		xcalloc(1, sizeof(*attachment) + places->count * sizeof(*attachment->events));
	attachment->pid = places->pid;
	attachment->link_fd = -1;
	if ((!places->may_stop || (attachment->guard = sigcont_guard_new(places->pid))) &&
	    add_probes(attachment, program, places))
		return attachment;
	const int cause = errno;
	release(attachment);
	free(attachment);
	errno = cause;
	return NULL;
}

struct uprobe_attachment *uprobes_join(struct uprobe_attachment *whole,
                                       struct uprobe_attachment *part)
{
	part->earlier_part = whole;
	return part;
}

static void *detach(void *argument)
{
	struct uprobe_attachment *attachment = argument;
	release(attachment);
	for (struct uprobe_attachment *part; (part = attachment->earlier_part); free(part)) {
		release(part);
		attachment->earlier_part = part->earlier_part;
	}
	pthread_mutex_lock(&lock);
	struct uprobe_attachment **link = &detaching;
	while (*link != attachment)
		link = &(*link)->next_detaching;
	*link = attachment->next_detaching;
	free(attachment);
	pthread_cond_broadcast(&detached);
	pthread_mutex_unlock(&lock);
	return NULL;
}

void uprobes_detach(struct uprobe_attachment *attachment)
{
	pthread_mutex_lock(&lock);
	attachment->next_detaching = detaching;
	detaching = attachment;
	pthread_mutex_unlock(&lock);
	pthread_t thread;
	struct error ignored;
	if (thread_start(&thread, detach, attachment, &ignored))
		pthread_detach(thread);
	else
		detach(attachment);
}

static bool is_detaching(pid_t pid)
{
	const struct uprobe_attachment *attachment = detaching;
	while (attachment && pid && attachment->pid != pid)
		attachment = attachment->next_detaching;
	return attachment != NULL;
}

void uprobes_wait_for_detaching(pid_t pid)
{
	pthread_mutex_lock(&lock);
	while (is_detaching(pid))
		pthread_cond_wait(&detached, &lock);
	pthread_mutex_unlock(&lock);
}
