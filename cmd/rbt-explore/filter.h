// Text that rows must contain. Case is ignored unless the text has a capital.
#pragma once

#include "libcommon/trace/selection.h"

// All zeros admits everything.
struct row_filter {
	struct buffer text;
	bool ignores_case;
	struct id_cache verdicts; // by key
	struct buffer scratch;
};

static inline bool filter_is_set(const struct row_filter *filter)
{
	return filter->text.len > 0;
}

void filter_set(struct row_filter *filter, const char *text);
bool filter_admits(struct row_filter *filter, struct str text);
bool filter_admits_key(struct row_filter *filter, const struct trace_selection *selection,
                       uint32_t key);
void filter_free(struct row_filter *filter);
