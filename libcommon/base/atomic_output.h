// Output that is of use only when whole, and that may hold secrets.
//
// It is an output_file.h that is published when it is committed.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "libcommon/base/error.h"

struct atomic_output;

// Ends with a usage error if the output would go to a terminal. `suffix` is like ".rdump".
void atomic_output_refuse_terminal(const char *path, const char *suffix);

// NULL or "-" is standard output. `path` must outlive the output.
struct atomic_output *atomic_output_open(const char *path, struct error *err);

// For what holds no secrets: the mode follows the umask, and is no wider than an older file's.
struct atomic_output *atomic_output_open_public(const char *path, struct error *err);

// A private file in `folder`, which atomic_output_commit_as() names. A write that would take it
// past `allowance` bytes fails with the code EDQUOT. `folder` must outlive the output.
struct atomic_output *atomic_output_open_in(const char *folder, uint64_t allowance,
                                            struct error *err);

// Not buffered: gather small pieces first.
bool atomic_output_write(struct atomic_output *out, const void *bytes, size_t len,
                         struct error *err);

// Puts the file in its place, or lets the next stage of a pipe see the end.
// Still needs atomic_output_abandon().
bool atomic_output_commit(struct atomic_output *out, struct error *err);

// For atomic_output_open_in(). It replaces nothing: after the code EEXIST, try another path.
bool atomic_output_commit_as(struct atomic_output *out, const char *path, struct error *err);

// Frees the output, and discards a file that was not committed.
void atomic_output_abandon(struct atomic_output *out);
DEFINE_AUTO_POINTER(struct atomic_output, atomic_output_abandon)
