#include "libcommon/base/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "libcommon/base/buffer.h"

struct pattern {
	const char *source;
	pcre2_code *code;
	pcre2_match_data *match;
	pcre2_match_context *context; // only if the pattern asks where parts end
	bool was_tested;
	bool has_matched;
};

static bool append_cause(struct error *err, int code)
{
	PCRE2_UCHAR cause[256];
	pcre2_get_error_message(code, cause, sizeof(cause));
	return error_append(err, ": %s", (const char *)cause);
}

static struct pattern *compile(const char *source, const char *spelling, uint32_t options,
                               struct error *err)
{
	int fault;
	PCRE2_SIZE offset;
	pcre2_code *code = pcre2_compile((PCRE2_SPTR)spelling, PCRE2_ZERO_TERMINATED, options,
	                                 &fault, &offset, NULL);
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
	*pattern = (struct pattern){source, code, .match = pcre2_match_data_create(1, NULL)};
	return pattern;
}

struct pattern *pattern_compile(const char *source, struct error *err)
{
	return compile(source, source, 0, err);
}

static int note_item(pcre2_callout_enumerate_block *item, void *starts_item)
{
	((bool *)starts_item)[item->pattern_position] = true;
	return 0;
}

// Puts a callout for each anchor at the end, and returns whether there was one. PCRE2 says where
// its items start, so a $ in a class or a comment is left alone.
static bool respell_anchors(const struct pattern *itemised, struct buffer *out)
{
	const char *source = itemised->source;
	AUTO(free) bool *starts_item = xcalloc(strlen(source) + 1, sizeof(*starts_item));
	pcre2_callout_enumerate(itemised->code, note_item, starts_item);
	bool has_anchor = false;
	bool is_quoted = false;
	for (size_t i = 0, len; source[i]; i += len) {
		const char *at = source + i;
		len = at[0] == '\\' && (is_quoted ? at[1] == 'E' : at[1] != '\0') ? 2 : 1;
		if (len == 2)
			is_quoted = at[1] == 'Q';
		const bool is_anchor = starts_item[i] && !is_quoted &&
		                       (len == 1 ? at[0] == '$' : ascii_lower(at[1]) == 'z');
		buffer_add_str(out, is_anchor ? STR("(?C1)") : (struct str){at, len});
		has_anchor |= is_anchor;
	}
	return has_anchor;
}

struct pattern *pattern_compile_for_parts(const char *source, struct error *err)
{
	AUTO(pattern_free)
	struct pattern *itemised = compile(source, source, PCRE2_AUTO_CALLOUT, err);
	AUTO(buffer_free) struct buffer spelling = {0};
	if (!itemised)
		return NULL;
	if (!respell_anchors(itemised, &spelling))
		return pattern_compile(source, err);
	// PCRE2 does not know that a callout can fail, and would not backtrack to one.
	struct pattern *pattern =
		compile(source, buffer_cstring(&spelling), PCRE2_NO_AUTO_POSSESS, err);
	if (pattern)
		pattern->context = pcre2_match_context_create(NULL);
	return pattern;
}

const char *pattern_source(const struct pattern *pattern)
{
	return pattern->source;
}

bool pattern_has_only_failed(const struct pattern *pattern)
{
	return pattern->was_tested && !pattern->has_matched;
}

// 0 lets the match go on.
static int fail_unless_at_end(pcre2_callout_block *place, void *context)
{
	const struct pattern_subject *subject = context;
	for (size_t i = 0; i < subject->end_count; i++)
		if (place->current_position == subject->ends[i])
			return 0;
	return place->current_position != subject->text.len;
}

bool pattern_test(struct pattern *pattern, struct str text, bool *matches, struct error *err)
{
	return pattern_test_parts(pattern, (struct pattern_subject){.text = text}, matches, err);
}

bool pattern_test_parts(struct pattern *pattern, struct pattern_subject subject, bool *matches,
                        struct error *err)
{
	const size_t len = subject.text.len;
	const PCRE2_SPTR text = (PCRE2_SPTR)(len ? subject.text.data : "");
	if (pattern->context)
		pcre2_set_callout(pattern->context, fail_unless_at_end, &subject);
	int result = pcre2_match(pattern->code, text, len, 0, 0, pattern->match, pattern->context);
	if (result == PCRE2_ERROR_JIT_STACKLIMIT)
		result = pcre2_match(pattern->code, text, len, 0, PCRE2_NO_JIT, pattern->match,
		                     pattern->context);
	*matches = result >= 0;
	pattern->was_tested = true;
	pattern->has_matched |= *matches;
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
	pcre2_match_context_free(pattern->context);
	pcre2_code_free(pattern->code);
	free(pattern);
}
