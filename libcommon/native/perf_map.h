// The names of generated code, which PHP appends to /tmp/perf-PID.map under opcache.jit_debug=16.
#pragma once

#include <sys/types.h>

#include "libcommon/native/routines.h"

// The workers of a pool write to one file, which is then read once. All zeros is an empty set.
struct perf_map_set {
	struct perf_map *first;
};

// That of the process, or of the one that it was forked from; NULL if there is none.
struct perf_map *perf_map_open(struct perf_map_set *set, pid_t pid);
void perf_map_close(struct perf_map_set *set, struct perf_map *map);

// Reads what has been appended. This ends the life of every routine that was found.
void perf_map_refresh(struct perf_map *map);

// The routine that covers `addr`, or NULL.
const struct routine *perf_map_find(const struct perf_map *map, uint64_t addr);
