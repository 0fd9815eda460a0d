// The options of php-stackwalk that ask for requests, memory usage and variables.
#pragma once

#include "libcommon/sampler/sampling.h"

enum {
	OPTION_TRACE_VAR = 512,
	OPTION_TRACE_VAR_EVERY,
	OPTION_TRACE_VAR_ON_FUNCTION,
};

#define EXTRAS_SHORT_OPTIONS "r:a:me:g:D"

// clang-format off
#define EXTRAS_LONG_OPTIONS \
	{"request-info", required_argument, NULL, 'r'}, \
	{"addr-sapi-globals", required_argument, NULL, 'a'}, \
	{"memory-usage", no_argument, NULL, 'm'}, \
	{"peek-var", required_argument, NULL, 'e'}, \
	{"peek-global", required_argument, NULL, 'g'}, \
	{"peek-pdo", no_argument, NULL, 'D'}, \
	{"trace-var", required_argument, NULL, OPTION_TRACE_VAR}, \
	{"trace-var-every", required_argument, NULL, OPTION_TRACE_VAR_EVERY}, \
	{"trace-var-on-function", required_argument, NULL, OPTION_TRACE_VAR_ON_FUNCTION}

#define EXTRAS_HELP \
	"Add to each sample:\n" \
	"  -r, --request-info=upqc    the request's URI, path, query and cookies\n" \
	"  -a, --addr-sapi-globals=HEX\n" \
	"                             where PHP keeps those (found)\n" \
	"  -m, --memory-usage         the bytes in use, and their peak\n" \
	"  -e, --peek-var=NAME@FILE:LINE[-LINE]\n" \
	"                             a variable, while those lines run\n" \
	"  -g, --peek-global=SCOPE.KEY\n" \
	"                             an item of get, post, cookie, server, files, globals\n" \
	"  -D, --peek-pdo             the SQL that PDO is running, and its parameters\n" \
	"      --trace-var=EXPR       an expression of php-peek(1)\n" \
	"      --trace-var-every=N    read those only on every Nth sample\n" \
	"      --trace-var-on-function=NAME\n" \
	"                             and only while that function is on the stack\n"
// clang-format on

// Takes its value from `optarg`. Ignores an option that is not one of these.
void parse_extras_option(int option, struct sampler_options *sampler);

// After the last option. For `has_routed_uri`, see struct request_wishes.
void finish_extras_options(const struct sampler_options *sampler, bool has_routed_uri);
