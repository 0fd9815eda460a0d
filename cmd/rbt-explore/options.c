#include "cmd/rbt-explore/options.h"

#include "libcommon/cli/cli.h"

enum option_id {
	OPTION_WITH_OPCODE = PROFILE_OPTION_END,
	OPTION_ENDPOINT,
	OPTION_PID,
	OPTION_PATH_MAP,
	OPTION_KEYMAP,
	OPTION_DIAGNOSE,
};

static const struct option known_options[] = {
	PROFILE_OPTIONS,
	{"with-opcode", no_argument, NULL, OPTION_WITH_OPCODE},
	{"endpoint", required_argument, NULL, OPTION_ENDPOINT},
	{"pid", required_argument, NULL, OPTION_PID},
	{"path-map", required_argument, NULL, OPTION_PATH_MAP},
	{"keymap", required_argument, NULL, OPTION_KEYMAP},
	{"diagnose", no_argument, NULL, OPTION_DIAGNOSE},
	{0},
};

static void take_option(struct options *opts, int option)
{
	switch (option) {
	case OPTION_WITH_OPCODE:
		opts->common.view.with_opcode = true;
		break;
	case OPTION_ENDPOINT:
		opts->narrowings[FACET_ENDPOINT] = optarg;
		break;
	case OPTION_PID:
		cli_integer("--pid", optarg, 1, INT64_MAX);
		opts->narrowings[FACET_PID] = optarg + strspn(optarg, " +0");
		break;
	case OPTION_PATH_MAP:
		if (!path_maps_add(&opts->path_maps, optarg))
			cli_usage_error("--path-map needs FROM=TO, not '%s'", optarg);
		break;
	case OPTION_KEYMAP:
		opts->keymap = optarg;
		break;
	case OPTION_DIAGNOSE:
		opts->diagnose = true;
		break;
	case 'o':
		cli_usage_error(
			"it draws on a terminal only; rbt-analyze writes a report to a file");
	default:
		profile_options_take(&opts->common, option);
	}
}

struct options options_parse(int argc, char **argv)
{
	struct options opts = {0};
	for (int option;
	     (option = profile_options_next(argc, argv, known_options, "path-map")) != -1;)
		take_option(&opts, option);
	if (!opts.diagnose)
		trace_input_take_operands(&opts.common.input, argc, argv);
	return opts;
}

void options_free(struct options *opts)
{
	profile_options_free(&opts->common);
	path_maps_free(&opts->path_maps);
}
