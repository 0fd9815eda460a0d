// The file that holds PHP, and where its probes are.
#pragma once

#include <sys/types.h>

#include "cmd/php-probe/probes.h"
#include "libcommon/base/error.h"
#include "libcommon/base/file_id.h"
#include "libcommon/space/space.h"

struct binary_site {
	struct probe_site site;
	uint64_t offset; // in the file, as is the next
	uint64_t semaphore_offset;
};

struct php_binary {
	struct file_id id;
	const char *path; // as the first process to map it saw it
	int fd;           // -1 unless it is PHP
	char version[8];  // major and minor; empty if it is not known
	bool has_layout;  // so PHP's frames and allocator can be read
	probe_set probes;
	probe_set unreadable; // those with an argument in a place that we cannot decode
	struct binary_site *sites;
	size_t site_count;
	size_t site_capacity;
	uint32_t first_site; // the BPF program's number for it; 0 until it has one
	// Addresses as linked.
	uint64_t base; // of the file's first byte
	uint64_t code_start;
	uint64_t code_end;
	uint64_t switch_addr;
	uint64_t started_addr; // of a byte that is 1 once PHP and its extensions have started
	uint64_t sapi_module_addr;
	uint64_t sapi_globals_addr; // 0 in a thread-safe PHP
	struct php_binary *next;
};

// Each file that was looked at. All zeros is empty.
struct binary_cache {
	struct php_binary *first;
	struct arena arena;
};

void binary_cache_free(struct binary_cache *cache);
DEFINE_AUTO_VALUE(struct binary_cache, binary_cache_free)

struct php_binary *php_binary_open(struct binary_cache *cache, const char *path, struct error *err);

// The same for a descriptor, which it takes. NULL if the file is not PHP.
struct php_binary *php_binary_examine(struct binary_cache *cache, int fd, const char *path);

// Fails, with the way out, unless it has some of those probes and all of these can be read.
bool php_binary_check_probes(const struct php_binary *binary, probe_set wanted, struct error *err);

struct descriptor_path {
	char text[32];
};

// A path that leads to the file from here, whatever root it lies in, and even if it was deleted.
struct descriptor_path php_binary_path(const struct php_binary *binary);
