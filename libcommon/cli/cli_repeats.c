#include "libcommon/cli/cli_repeats.h"

#include "libcommon/base/scan.h"

enum {
	MAX_OPTIONS = 128,
};

static bool is_listed(const char *list, const char *name)
{
	for (struct str rest = str_from(list); rest.len > 0;)
		if (str_equal(scan_field(&rest, STR(" ")), str_from(name)))
			return true;
	return false;
}

int cli_next_option_once(int argc, char **argv, const char *short_options,
                         const struct option *long_options, const char *exempt)
{
	static const char *values[MAX_OPTIONS];
	const int option = cli_next_option(argc, argv, short_options, long_options);
	for (size_t i = 0; i < MAX_OPTIONS && long_options[i].name; i++) {
		const struct option *known = &long_options[i];
		if (known->val != option || known->has_arg == no_argument ||
		    is_listed(exempt, known->name))
			continue;
		const char *value = optarg ? optarg : "";
		if (values[i] && strcmp(values[i], value) != 0)
			message_warn("--%s is given more than once, so '%s' is ignored",
			             known->name, values[i]);
		values[i] = value;
	}
	return option;
}
