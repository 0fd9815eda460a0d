// Regular expressions from the command line: PCRE2, unanchored, matched byte by byte.
#pragma once

#include "libcommon/base/error.h"
#include "libcommon/base/str.h"

struct pattern;

// `source` must outlive the pattern.
struct pattern *pattern_compile(const char *source, struct error *err);

const char *pattern_source(const struct pattern *pattern);

// Fails when the matcher gives up, which must not pass for "no match".
bool pattern_test(struct pattern *pattern, struct str text, bool *matches, struct error *err);

// A text of several parts, and the offsets at which all but the last end.
struct pattern_subject {
	struct str text;
	const size_t *ends;
	size_t end_count;
};

// In such a pattern, `$`, `\z` and `\Z` match at the end of each part.
struct pattern *pattern_compile_for_parts(const char *source, struct error *err);

bool pattern_test_parts(struct pattern *pattern, struct pattern_subject subject, bool *matches,
                        struct error *err);

// Whether it has been tested, and has never matched.
bool pattern_has_only_failed(const struct pattern *pattern);

// Accepts NULL.
void pattern_free(struct pattern *pattern);
DEFINE_AUTO_POINTER(struct pattern, pattern_free)
