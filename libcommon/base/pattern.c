#include "libcommon/base/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "libcommon/base/alloc.h"

struct pattern {
	const char *source;
	pcre2_code *code;
	pcre2_match_data *match;
};

static bool append_cause(struct error *err, int code)
{
	PCRE2_UCHAR cause[256];
	pcre2_get_error_message(code, cause, sizeof(cause));
	return error_append(err, ": %s", (const char *)cause);
}

struct pattern *pattern_compile(const char *source, struct error *err)
{
	int fault;
	PCRE2_SIZE offset;
	pcre2_code *code =
		pcre2_compile((PCRE2_SPTR)source, PCRE2_ZERO_TERMINATED, 0, &fault, &offset, NULL);
	if (!code) {
		error_set(err, "pattern '%s', at offset %zu", source, offset);
		append_cause(err, fault);
		if (strchr(source, '\\'))
			error_append(err, " (write the \\ of a namespace as \\\\)");
		return NULL;
	}
	// Where there is no compiler to machine code, the interpreter does the matching.
	pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);

	struct pattern *pattern = xcalloc(1, sizeof(*pattern));
	*pattern = (struct pattern){source, code, pcre2_match_data_create(1, NULL)};
	return pattern;
}

const char *pattern_source(const struct pattern *pattern)
{
	return pattern->source;
}

bool pattern_test(struct pattern *pattern, struct str text, bool *matches, struct error *err)
{
	const PCRE2_SPTR subject = (PCRE2_SPTR)(text.len ? text.data : "");
	int result = pcre2_match(pattern->code, subject, text.len, 0, 0, pattern->match, NULL);
	if (result == PCRE2_ERROR_JIT_STACKLIMIT)
		result = pcre2_match(pattern->code, subject, text.len, 0, PCRE2_NO_JIT,
		                     pattern->match, NULL);
	*matches = result >= 0;
	if (result >= 0 || result == PCRE2_ERROR_NOMATCH)
		return true;
	error_set(err, "pattern '%s'", pattern->source);
	append_cause(err, result);
	return error_append(err, "; use a simpler one");
}

void pattern_free(struct pattern *pattern)
{
	if (!pattern)
		return;
	pcre2_match_data_free(pattern->match);
	pcre2_code_free(pattern->code);
	free(pattern);
}
