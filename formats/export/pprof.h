// pprof's profile.proto, gzipped. Samples with the same stack and labels become one.
#pragma once

#include "formats/export/pprof_labels.h"
#include "libcommon/io/output.h"
#include "libcommon/trace/profile.h"

// What a profile does not keep: its samples' labels and times.
struct pprof;

// `options` must outlive it.
struct pprof *pprof_new(const struct pprof_label_options *options);

// Takes each sample that the profile kept.
bool pprof_add(struct pprof *pprof, const struct sample *sample, struct profile_entry entry,
               struct error *err);

void pprof_write(struct pprof *pprof, const struct profile *profile, struct output *out);

void pprof_free(struct pprof *pprof);
