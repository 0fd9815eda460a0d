// Lists of annotations, and looking a key up in a sample.
//
// A key can occur more than once, as when a peeked variable is in several frames. Wherever one
// value is wanted, it is the last.
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/base/error.h"
#include "libcommon/trace/sample.h"

// All zeros is an empty list.
struct annotation_list {
	struct annotation *items;
	size_t count;
	size_t capacity;
	struct arena arena;
};

// The key and value are borrowed.
static inline void annotation_list_add(struct annotation_list *list, struct annotation annotation)
{
	APPEND(list, annotation);
}

void annotation_list_add_copy(struct annotation_list *list, struct annotation annotation);

// Makes the list a copy of `items`, which are not its own.
void annotation_list_assign(struct annotation_list *list, const struct annotation *items,
                            size_t count);

bool annotation_list_equals(const struct annotation_list *list, const struct annotation *items,
                            size_t count);

// Leaves each key once, in its first place and with its last value.
void annotation_list_merge_keys(struct annotation_list *list);

void annotation_list_clear(struct annotation_list *list);

void annotation_list_free(struct annotation_list *list);
DEFINE_AUTO_VALUE(struct annotation_list, annotation_list_free)

// Finds what a sample says about `key`: its pid, state, period, request, route, call or call_kind,
// an annotation, or its segment's metadata. The "glopeek " or "varpeek " that starts a key may be
// left out. Numbers are written into `scratch`. The keys of the other fields are found in a sample
// that `is_spelled`.
bool sample_lookup(const struct sample *sample, struct str key, struct buffer *scratch,
                   struct str *value);

// The sample's own pid, or else that of its segment's metadata. Fails with how to record pids.
bool sample_need_pid(const struct sample *sample, const char *option, uint64_t *pid,
                     struct error *err);

// Fails, with how to record times, if the sample has none.
bool sample_need_time(const struct sample *sample, const char *option, struct error *err);

// What tells the sample's process from others, written into `scratch`: "pid 41 tid 42 host web1",
// less what it does not say.
struct str sample_process_name(const struct sample *sample, struct buffer *scratch);
