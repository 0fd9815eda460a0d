// Loading an embedded BPF program into the kernel, and hearing from it.
//
// Its object includes bpf/hit.h and bpf/guards.h, whose maps are used here. All of it is held by
// descriptors, and ends with us however we end.
#pragma once

#include <bpf/libbpf.h>

#include "libcommon/base/error.h"
#include "libcommon/base/str.h"
#include "libcommon/kernel/records.h"

// Returns false to pause the reading. The record lasts until it returns.
typedef bool record_fn(void *context, const struct record_head *record, size_t size);

struct loader_options {
	struct str object;              // aligned to 8 bytes
	const char *entry;              // the one of its programs to load
	const char *tracepoint;         // or NULL; another, which is attached at once
	const char *const *unused_maps; // or NULL. They get no room. Ends with NULL
	uint32_t buffer_size;           // rounded up to a power of two
	const char *memory_advice;      // for when the kernel has too little
	record_fn *take;
	void *context;
};

struct loader {
	struct loader_options options;
	struct bpf_object *object;
	struct bpf_program *program;
	struct bpf_link *tracepoint;
	volatile struct control *control; // shared with the program as it runs
	struct ring_buffer *records;
	struct ring_buffer *notices;
	struct notice notice; // the one that was read last
	uint32_t last_site;
};

// The first step alone, for programs that are not uprobes. NULL, with errno, on failure.
struct bpf_object *loader_open_object(struct str object);

struct loader *loader_open(const struct loader_options *options, struct error *err);

// Waits until all that was detached is gone.
void loader_close(struct loader *loader);
DEFINE_AUTO_POINTER(struct loader, loader_close)

// Says, from errno, why the kernel refused and what to do. Returns false.
bool loader_explain(const struct loader *loader, struct error *err);

struct bpf_map *loader_map(const struct loader *loader, const char *name);

// Passes on the records that are waiting. False if `take` paused it.
bool loader_read(struct loader *loader);

// Waits until there is a notice, a signal comes, or that time has passed. False if there is none.
bool loader_next_notice(struct loader *loader, int64_t wait_ns, struct notice *notice);
