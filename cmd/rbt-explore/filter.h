// Text that rows must contain. Case is ignored unless the text has a capital.
#pragma once

#include "cmd/rbt-explore/lens.h"

// All zeros admits everything.
struct filter {
	struct buffer text;
	bool ignores_case;
	struct id_cache verdicts; // by key
	struct buffer scratch;
};

static inline bool filter_is_set(const struct filter *filter)
{
	return filter->text.len > 0;
}

void filter_set(struct filter *filter, const char *text);
bool filter_admits(struct filter *filter, struct str text);
bool filter_admits_key(struct filter *filter, const struct lens *lens, uint32_t key);
void filter_free(struct filter *filter);
