// The keys that samples have, for telling a user who asked for one that none has.
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/base/string_table.h"
#include "libcommon/trace/sample.h"

// Holds only the first few. All zeros has seen no sample.
struct key_list {
	bool has_samples;
	struct string_table keys;
	// Keys to watch for, which are borrowed. Each is taken out once a sample has it.
	struct {
		struct str *items;
		size_t count;
		size_t capacity;
	} missing;
};

void key_list_see(struct key_list *list, const struct sample *sample);

// How to record a trace that has the key.
const char *key_advice(struct str key);

// Says that no sample has the option's `missing` keys, and which keys there are. Silent if no
// sample was seen.
void key_list_warn(const struct key_list *list, const char *option, const struct str *missing,
                   size_t count);

static inline void key_list_free(struct key_list *list)
{
	string_table_free(&list->keys);
	free(list->missing.items);
}
