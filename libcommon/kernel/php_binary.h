// The file that holds PHP, and where its probes are.
#pragma once

#include <gelf.h>

#include "libcommon/base/file_id.h"
#include "libcommon/kernel/records.h"
#include "libcommon/space/space.h"
#include "libcommon/zend/layout/layout.h"

typedef uint32_t probe_set;

#define PROBE_BIT(probe) ((probe_set)1 << (probe))

struct binary_site {
	struct probe_site site;
	uint64_t offset; // in the file, as is the next; 0 for a loose site
	uint64_t semaphore_offset;
};

struct php_binary {
	struct file_id id;
	const char *path;            // as the first process to map it saw it
	int fd;                      // -1 unless it is PHP
	Elf *elf;                    // only while its sites are being found
	const struct layout *layout; // NULL if its version is not built in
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
	uint64_t bailout_addr; // of the function through which a fatal error leaves all calls
	uint64_t globals_addr; // 0 in a thread-safe PHP
	uint64_t compiler_globals_addr;
	uint64_t switch_addr;
	uint64_t started_addr; // of a byte that is 1 once PHP and its extensions have started
	uint64_t sapi_module_addr;
	uint64_t sapi_globals_addr; // 0 in a thread-safe PHP
	struct php_binary *next;
};

// Adds a program's sites to a file that has just been opened. Those of the guards are there.
typedef void find_sites_fn(struct php_binary *binary);

// `site` has its probe and arguments. An address that is not in the file adds nothing.
void php_binary_add_site(struct php_binary *binary, struct probe_site site, uint64_t addr,
                         uint64_t semaphore);

// A site with no place in the file, to stand for a probe's places that differ between processes.
void php_binary_add_loose_site(struct php_binary *binary, uint32_t probe);

// Each file that was looked at. Set the first, and leave the rest zero.
struct binary_cache {
	find_sites_fn *find_sites;
	struct php_binary *first;
	struct arena arena;
};

void binary_cache_free(struct binary_cache *cache);
DEFINE_AUTO_VALUE(struct binary_cache, binary_cache_free)

struct php_binary *php_binary_open(struct binary_cache *cache, const char *path, struct error *err);

// The same for a descriptor, which it takes. NULL if the file is not PHP.
struct php_binary *php_binary_examine(struct binary_cache *cache, int fd, const char *path);
