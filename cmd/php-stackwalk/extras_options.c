#include "cmd/php-stackwalk/extras_options.h"

#include <ctype.h>

#include "libcommon/base/scan.h"
#include "libcommon/cli/cli.h"

// It lasts as long as the program, and so do the arguments that it points into.
static struct extras_plan plan = {
	.trace_every = 1,
	.trace_limits = {.depth = 2, .items = 16, .characters = 200, .bytes = 64 * 1024UL},
};

static void parse_request_parts(const char *text)
{
	static const char letters[] = "upqc"; // in the order of enum request_part
	plan.with_request = false;
	for (const char *letter = text; *letter; letter++) {
		const char *known = strchr(letters, tolower((unsigned char)*letter));
		if (!known)
			cli_usage_error("-r needs the letters u (URI), p (path), q (query) or "
			                "c (cookies), not '%s'",
			                text);
		plan.request.parts[known - letters] = *known == *letter;
	}
	for (enum request_part part = 0; part < REQUEST_PART_COUNT; part++)
		plan.with_request |= plan.request.parts[part];
}

static bool scan_line_range(struct str text, struct line_peek *peek)
{
	uint64_t first;
	if (!scan_number(&text, &first))
		return false;
	uint64_t last = first;
	if (scan_prefix(&text, STR("-")) && !scan_number(&text, &last))
		return false;
	peek->first_line = (int64_t)first;
	peek->last_line = (int64_t)last;
	return text.len == 0 && first <= last;
}

static void add_line_peek(const char *text)
{
	struct str rest = str_from(text), lines;
	struct line_peek peek = {.name = scan_field(&rest, STR("@"))};
	scan_prefix(&peek.name, STR("$"));
	if (peek.name.len == 0 || !scan_split_last(rest, STR(":"), &peek.file, &lines) ||
	    peek.file.len == 0 || !scan_line_range(lines, &peek))
		cli_usage_error("-e needs NAME@FILE:LINE or NAME@FILE:FIRST-LAST, not '%s'", text);
	plan.line_peeks = xreallocarray(plan.line_peeks, plan.line_peek_count + 1, sizeof(peek));
	plan.line_peeks[plan.line_peek_count++] = peek;
}

static struct global_peek parse_global_peek(const char *text)
{
	static const struct {
		const char *scope;
		const char *array;
	} scopes[] = {
		{"get.", "_GET"},       {"post.", "_POST"},   {"cookie.", "_COOKIE"},
		{"server.", "_SERVER"}, {"files.", "_FILES"}, {"globals.", ""},
	};
	struct str key = str_from(text);
	for (size_t i = 0; i < ARRAY_LENGTH(scopes); i++)
		if (scan_prefix(&key, str_from(scopes[i].scope)))
			return (struct global_peek){str_from(text), str_from(scopes[i].array), key};
	cli_usage_error("-g needs SCOPE.KEY, where SCOPE is get, post, cookie, server, files or "
	                "globals, not '%s'",
	                text);
}

static void add_global_peek(const char *text)
{
	const struct global_peek peek = parse_global_peek(text);
	for (size_t i = 0; i < plan.global_peek_count; i++)
		if (str_equal(plan.global_peeks[i].label, peek.label))
			return;
	plan.global_peeks =
		xreallocarray(plan.global_peeks, plan.global_peek_count + 1, sizeof(peek));
	plan.global_peeks[plan.global_peek_count++] = peek;
}

static void add_traced(const char *text)
{
	struct error err = {0};
	struct expression expression;
	if (!expression_parse(str_from(text), &expression, &err))
		cli_usage_error("--trace-var '%s': %s", text, err.message);
	if (strstr(text, " = "))
		cli_usage_error("--trace-var '%s': a comment's key cannot hold ' = '", text);
	plan.traced = xreallocarray(plan.traced, plan.traced_count + 1, sizeof(expression));
	plan.traced[plan.traced_count++] = expression;
}

void parse_extras_option(int option, struct sampler_options *sampler)
{
	switch (option) {
	case 'r':
		parse_request_parts(optarg);
		break;
	case 'm':
		plan.with_memory = true;
		break;
	case 'e':
		add_line_peek(optarg);
		break;
	case 'g':
		add_global_peek(optarg);
		break;
	case 'D':
		plan.with_queries = true;
		break;
	case OPTION_TRACE_VAR:
		add_traced(optarg);
		break;
	case OPTION_TRACE_VAR_EVERY:
		plan.trace_every = (uint64_t)cli_integer("--trace-var-every", optarg, 1, INT64_MAX);
		break;
	case OPTION_TRACE_VAR_ON_FUNCTION:
		plan.trace_function = str_from(optarg);
		scan_prefix(&plan.trace_function, STR("\\"));
		break;
	default:
		return;
	}
	const bool asks_for_any = plan.with_request || plan.with_memory || plan.with_queries ||
	                          plan.line_peek_count + plan.global_peek_count + plan.traced_count;
	sampler->extras = asks_for_any ? &plan : NULL;
}

void finish_extras_options(const struct sampler_options *sampler, bool has_routed_uri)
{
	if (plan.traced_count == 0 && (plan.trace_every > 1 || plan.trace_function.len > 0))
		cli_usage_error("--trace-var-every and --trace-var-on-function need a --trace-var");
	if (sampler->extras)
		plan.request.has_routed_uri = has_routed_uri;
}
