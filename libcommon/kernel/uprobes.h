// Attaching a program to places in a file, for one process.
//
// Linux 6.10 and later do it with one link for all places. Before that each place takes a perf
// event, and these are removed one at a time, which is slow for a large pool.
#pragma once

#include <bpf/libbpf.h>

#include "libcommon/base/error.h"

// BPF_TRACE_UPROBE_MULTI, which older headers lack. A program must be loaded for it.
#define UPROBES_LINK_TYPE ((enum bpf_attach_type)48)

struct uprobes {
	const char *path;
	pid_t pid;
	uint32_t count; // of places, in the order in which they are put in and taken out
	uint64_t *offsets;
	uint64_t *semaphore_offsets;
	uint64_t *cookies;
	// The program may stop the process. If we die, the kernel then sends it SIGCONT.
	bool may_stop;
};

// For a program that was loaded for UPROBES_LINK_TYPE.
bool uprobes_can_link(const struct bpf_program *program);

// NULL, with errno, on failure.
struct uprobe_attachment *uprobes_attach(const struct bpf_program *program,
                                         const struct uprobes *places);

// Makes it a part of `whole`, which may be NULL, and returns the result. The latest part is taken
// out first.
struct uprobe_attachment *uprobes_join(struct uprobe_attachment *whole,
                                       struct uprobe_attachment *part);

// In the background, where the kernel's waits for several can overlap.
void uprobes_detach(struct uprobe_attachment *attachment);

// From that process, or with 0 from all.
void uprobes_wait_for_detaching(pid_t pid);
