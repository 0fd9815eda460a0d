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

// Accepts NULL.
void pattern_free(struct pattern *pattern);
DEFINE_AUTO_POINTER(struct pattern, pattern_free)
