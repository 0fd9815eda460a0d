// Where a command's output goes: standard output, a device or FIFO, or a file.
//
// A file has no name until it is published, so a failure or a kill leaves an older file as it was
// and nothing beside it. Only on a file system without O_TMPFILE, such as NFS, does a kill leave a
// temporary file. An older file that cannot be replaced, because its folder is closed to us or it
// is a mount point, is emptied at the first write instead. Paths go through safe_path.h.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "libcommon/base/error.h"

enum output_audience {
	// It can hold a target's data. The mode is 0600, also of an empty file on standard output.
	OUTPUT_PRIVATE,
	// The mode follows the umask, or is an older file's.
	OUTPUT_PUBLIC,
};

struct output_file {
	const char *name; // for messages
	int fd;
	bool is_published; // what is written can be read
	bool has_older;    // a file of that name is still as it was
	bool may_feed_us;  // as in `cat t.rbt | rbt-filter -o t.rbt`, so it must not be refilled
};

// NULL, "-" and "/dev/stdout".
bool output_file_is_standard(const char *path);

// `path` must outlive the file.
struct output_file *output_file_open(const char *path, enum output_audience audience,
                                     struct error *err);

// A private file in `folder`, which output_file_publish_as() names. `folder` must outlive it.
struct output_file *output_file_open_in(const char *folder, struct error *err);

// Opens a log, which is made private if everyone could read it. Returns a descriptor, or -1.
int output_file_open_append(const char *path, struct error *err);

// Call it before each write to `fd`.
bool output_file_prepare_write(struct output_file *file, struct error *err);

// Writes as much as it can to any descriptor, and returns how much. On failure errno says why.
size_t output_write_all(int fd, const void *bytes, size_t len);

// Makes errno the reason why `name` could not be written, and returns false.
bool output_explain_failure(const char *name, bool is_stream, struct error *err);

// Removes the last bytes that were written, if they are at the end of a regular file.
void output_take_back(int fd, uint64_t count);

// Gives the file its name, in place of an older one. Writing can go on.
bool output_file_publish(struct output_file *file, struct error *err);

// The same for a private stream, but an older file of our own is refilled, so that `tail -f` on
// it goes on.
bool output_file_publish_in_place(struct output_file *file, struct error *err);

// It replaces nothing: after the code EEXIST, try another path, in the same folder.
bool output_file_publish_as(struct output_file *file, const char *path, struct error *err);

// Publishes the file and closes it, so that the next stage of a pipe sees the end.
bool output_file_close(struct output_file *file, struct error *err);

// For a public file that turns out to get a target's data. Call it before the first write.
void output_file_make_private(struct output_file *file);

// Takes its name from a file that was published where there had been none.
void output_file_withdraw(struct output_file *file);

// Discards a file that was not published.
void output_file_free(struct output_file *file);
DEFINE_AUTO_POINTER(struct output_file, output_file_free)
