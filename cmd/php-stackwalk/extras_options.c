#include "cmd/php-stackwalk/extras_options.h"

#include <ctype.h>

#include "libcommon/base/scan.h"
#include "libcommon/cli/cli.h"

static void option_request_parts(const struct option_use *use)
{
	struct extras_plan *plan = use->field;
	static const char letters[] = "upqc"; // in the order of enum request_part
	plan->with_request = false;
	for (const char *letter = use->text; *letter; letter++) {
		const char *known = strchr(letters, tolower((unsigned char)*letter));
		if (!known)
			option_refuse(use,
			              "the letters u (URI), p (path), q (query) or c (cookies)");
		plan->request.parts[known - letters] = *known == *letter;
	}
	for (enum request_part part = 0; part < REQUEST_PART_COUNT; part++)
		plan->with_request |= plan->request.parts[part];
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

static void option_line_peek(const struct option_use *use)
{
	struct extras_plan *plan = use->field;
	struct str rest = str_from(use->text), lines;
	struct line_peek peek = {.name = scan_field(&rest, STR("@"))};
	scan_prefix(&peek.name, STR("$"));
	if (peek.name.len == 0 || !scan_split_last(rest, STR(":"), &peek.file, &lines) ||
	    peek.file.len == 0 || !scan_line_range(lines, &peek))
		option_refuse(use, "NAME@FILE:LINE or NAME@FILE:FIRST-LAST");
	plan->line_peeks = xreallocarray(plan->line_peeks, plan->line_peek_count + 1, sizeof(peek));
	plan->line_peeks[plan->line_peek_count++] = peek;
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

static void option_global_peek(const struct option_use *use)
{
	struct extras_plan *plan = use->field;
	const struct global_peek peek = parse_global_peek(use->text);
	for (size_t i = 0; i < plan->global_peek_count; i++)
		if (str_equal(plan->global_peeks[i].label, peek.label))
			return;
	plan->global_peeks =
		xreallocarray(plan->global_peeks, plan->global_peek_count + 1, sizeof(peek));
	plan->global_peeks[plan->global_peek_count++] = peek;
}

static void option_traced(const struct option_use *use)
{
	struct error err = {0};
	if (!extras_plan_trace(use->field, use->text, &err))
		cli_usage_error("--trace-var '%s': %s", use->text, err.message);
	if (strstr(use->text, " = "))
		cli_usage_error("--trace-var '%s': a comment's key cannot hold ' = '", use->text);
}

static void option_function(const struct option_use *use)
{
	*(struct str *)use->field = str_from(use->text);
	scan_prefix(use->field, STR("\\"));
}

#define AT(field) OPTION_FIELD(struct extras_plan, field)

const struct option_row extras_option_rows[] = {
	{"request-info", 'r', option_request_parts, .value = "upqc",
         .help = "the request's URI, path, query and cookies", IN_PHPSPY},
	{"memory-usage", 'm', option_flag, AT(with_memory),
         .help = "the bytes in use, and their peak", IN_PHPSPY},
	{"peek-var", 'e', option_line_peek, .value = "NAME@FILE:LINE[-LINE]",
         .help = "a variable, while those lines run", IN_PHPSPY},
	{"peek-global", 'g', option_global_peek, .value = "SCOPE.KEY",
         .help = "an item of get, post, cookie, server, files, globals", IN_PHPSPY},
	{"peek-pdo", 'D', option_flag, AT(with_queries),
         .help = "the SQL that PDO is running, and its parameters"},
	{"trace-var", 0, option_traced, .value = "EXPR", .help = "an expression of php-peek(1)",
         .is_repeatable = true},
	{"trace-var-every", 0, option_integer, AT(trace_every), "N",
         "read those only on every Nth sample", .min = 1},
	{"trace-var-on-function", 0, option_function, AT(trace_function), "NAME",
         .help = "and only while that function is on the stack"},
	{0},
};
