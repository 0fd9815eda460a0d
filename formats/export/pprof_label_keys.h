// Finds the keys that --keep-labels names and no sample has.
#pragma once

#include "libcommon/trace/key_list.h"

// All zeros looks for nothing.
struct pprof_label_keys {
	struct str *missing; // borrowed from the list
	size_t missing_count;
	size_t missing_capacity;
	struct key_list seen;
};

// `list` has commas between the keys.
void pprof_label_keys_expect(struct pprof_label_keys *keys, const char *list);

void pprof_label_keys_see(struct pprof_label_keys *keys, const struct sample *sample);

// Names each missing key, and the keys that there are.
void pprof_label_keys_warn(const struct pprof_label_keys *keys);

void pprof_label_keys_free(struct pprof_label_keys *keys);
DEFINE_AUTO_VALUE(struct pprof_label_keys, pprof_label_keys_free)
