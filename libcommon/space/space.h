// An address space: the memory of a process, wherever it now lives.
//
// Everything that decodes a target's structures reads through this interface. The bytes belong to
// a program that may be changing them, so every pointer and length found there is a guess.
#pragma once

#include <stdint.h>

#include "libcommon/base/arena.h"
#include "libcommon/base/error.h"

// An address in the target. Never dereferenced here.
typedef uint64_t remote_addr;

struct span {
	remote_addr addr;
	void *into;
	size_t len;
	size_t got; // set by a read: the leading bytes that were there
};

struct mapping {
	remote_addr start;
	remote_addr end;
	uint64_t file_offset;
	uint64_t inode;   // 0 if no file is behind it
	const char *path; // as the target sees it; may be empty
	uint32_t device_major;
	uint32_t device_minor;
	bool readable;
	bool writable;
	bool executable;
	bool shared;
	bool is_program; // the file is the process's executable
};

// In order of address. All zeros is an empty list.
struct mapping_list {
	struct mapping *items;
	size_t count;
	size_t capacity;
	struct arena paths;
};

void mapping_list_free(struct mapping_list *list);
DEFINE_AUTO_VALUE(struct mapping_list, mapping_list_free)

// A run of the target's memory that lies in ours, not necessarily aligned.
struct region {
	remote_addr start;
	uint64_t size;
	const char *bytes;
};

struct space {
	const struct space_backend *backend;
	// An errno value once a read finds the whole space gone (ESRCH) or refused; otherwise 0.
	int failure;
	// In a snapshot, all that it holds, in order of address and without overlap. Otherwise
	// none.
	const struct region *regions;
	size_t region_count;
};

struct space_backend {
	void (*read_spans)(struct space *space, struct span *spans, size_t count);
	bool (*list_mappings)(struct space *space, struct mapping_list *list, struct error *err);
	// NULL in a snapshot: a file of the same name here need not be the one that was mapped.
	int (*open_mapped_file)(struct space *space, const struct mapping *mapping);
	void (*close)(struct space *space);
};

// Fills as much of every span as is mapped, in one system call where the backend allows it.
static inline void space_read_spans(struct space *space, struct span *spans, size_t count)
{
	space->backend->read_spans(space, spans, count);
}

// True if all of it was there.
bool space_read(struct space *space, remote_addr addr, void *into, size_t len);

// The pointer stored at `addr`, or 0 if it cannot be read.
remote_addr space_read_pointer(struct space *space, remote_addr addr);

// Copies the start of a C string, and ends it with a NUL. Returns the size of that, or 0 if the
// string cannot be read.
size_t space_read_text(struct space *space, remote_addr addr, char *into, size_t size);

// The region of a snapshot that holds `addr`, or NULL.
const struct region *space_find_region(const struct space *space, remote_addr addr);

// The first run of bytes from `start` up to `end` that a snapshot holds. Its size is 0 if there is
// none.
struct region space_first_held(const struct space *space, remote_addr start, remote_addr end);

// Adds to an empty list.
static inline bool space_list_mappings(struct space *space, struct mapping_list *list,
                                       struct error *err)
{
	return space->backend->list_mappings(space, list, err);
}

// A descriptor for the regular file that is really mapped there, or -1.
static inline int space_open_mapped_file(struct space *space, const struct mapping *mapping)
{
	return space->backend->open_mapped_file ? space->backend->open_mapped_file(space, mapping)
	                                        : -1;
}

static inline void space_close(struct space *space)
{
	space->backend->close(space);
}
DEFINE_AUTO_POINTER(struct space, space_close)

// Fields of a structure that was copied out of a space.

static inline uint64_t field_u64(const void *copy, size_t offset)
{
	uint64_t value;
	memcpy(&value, (const char *)copy + offset, sizeof(value));
	return value;
}

static inline uint32_t field_u32(const void *copy, size_t offset)
{
	uint32_t value;
	memcpy(&value, (const char *)copy + offset, sizeof(value));
	return value;
}
