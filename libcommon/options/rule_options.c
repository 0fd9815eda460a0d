#include "libcommon/options/rule_options.h"

#include "libcommon/cli/cli.h"
#include "libcommon/target/rules/rules.h"

static void option_rules(const struct option_use *use)
{
	struct error err = {0};
	if (!rules_add_file(*(struct rules **)use->field, use->text, &err))
		cli_usage_error("%s: %s", use->name, err.message);
}

static void option_request_function(const struct option_use *use)
{
	struct error err = {0};
	if (!rules_add_request_function(*(struct rules **)use->field, str_from(use->text), &err))
		cli_usage_error("%s: %s", use->name, err.message);
}

const struct option_row rule_option_rows[] = {
	{"rules",
         0,
         option_rules,
         {0, sizeof(struct rules *)},
         "FILE",
         .is_once = true,
         .help = "more rules for routes, jobs and calls; see pipespy-rules(5)"},
	{"request-function",
         0,
         option_request_function,
         {0, sizeof(struct rules *)},
         "NAME",
         .is_repeatable = true,
         .help = "each call of that function is a request"},
	{0},
};
