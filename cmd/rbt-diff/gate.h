// Whether a comparison lets a build pass.
#pragma once

#include "libcommon/trace/diff/profile_diff.h"

// The file's name, and the run's number if the file has several.
void add_run_name(struct buffer *out, const struct diff_side *side, size_t index);

// Fails if a run's command was killed or ended with a status other than 0. With `is_server`, the
// signals that stop one are no failure.
bool gate_check_exits(const struct diff_side *side, bool is_server, struct error *err);

// Fails if a run failed, if what was recorded cannot be trusted to show a rise, or if something
// rose by more than `allowed` points. Warns of a rise that passes all the same.
bool gate_check(const struct profile_diff *diff, double allowed, struct error *err);
