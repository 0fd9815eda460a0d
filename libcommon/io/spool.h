// A folder that collects dumps and traces, under a limit on their total size.
//
// Files named *.rdump, *.dump, *.rbt, *.rbt.gz and *.meta.json count, whoever wrote them. Nothing
// is removed or replaced to make room. A new file has mode 0600 and, unless it is a stream, appears
// only when it is whole.
// Several processes may share a folder. At the limit, the error's code is EDQUOT.
#pragma once

#include "libcommon/io/output.h"

#define SPOOL_DEFAULT_LIMIT (UINT64_C(1) << 30)

enum {
	SPOOL_MAX_LABEL = 64, // bytes of it in a name
};

struct spool {
	const char *folder;
	uint64_t limit; // in bytes
};

// PREFIX-PID-YYYYMMDD-HHMMSS[-LABEL][.N]SUFFIX, in UTC. N tells apart names that would be equal.
struct spool_name {
	const char *prefix;
	uint64_t pid;
	uint64_t time;    // Unix time in seconds
	struct str label; // any bytes: all but letters, digits, '-' and '_' become '_'
	const char *suffix;
};

// Makes the folder, with mode 0700, if it is missing, and checks that files can be created in it.
bool spool_prepare(const struct spool *spool, struct error *err);

// Whether more than `size` bytes are left; `room` is all that is. Ask before a costly capture.
bool spool_find_room(const struct spool *spool, uint64_t size, uint64_t *room, struct error *err);

// A file of at least `size` bytes, which may be 0. Writes to it fail at the limit.
struct output *spool_begin(const struct spool *spool, uint64_t size, struct error *err);

// Names the file, and replaces the contents of `path` with its path. The output still needs
// output_free().
bool spool_commit(const struct spool *spool, struct output *out, const struct spool_name *name,
                  struct buffer *path, struct error *err);

// A file that has its name at once, if there is room for `size` bytes. The caller keeps it within
// the limit. `path` is filled as above, and must outlive the output.
struct output *spool_open_stream(const struct spool *spool, uint64_t size,
                                 const struct spool_name *name, struct buffer *path,
                                 struct error *err);
