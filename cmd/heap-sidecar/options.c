#include "cmd/heap-sidecar/options.h"

#include <grp.h>

#include "cmd/heap-sidecar/metadata.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/scan.h"
#include "libcommon/base/size_text.h"
#include "libcommon/base/time_text.h"
#include "libcommon/cli/cli.h"
#include "libcommon/heap/capture/pause_limit.h"

#define MAX_TIMEOUT_US (US_PER_SECOND * 24 * 60 * 60)

static const struct cli_program program = {
	.name = "heap-sidecar",
	.usage_status = EXIT_USAGE,
	.help = "Usage: heap-sidecar [OPTION]...\n"
		"Dump a PHP process when it asks over a Unix socket, as contrib/sidecar/HeapSidecar.php\n"
		"does after a memory_limit error. A client can have only itself dumped.\n"
		"\n"
		"  -s, --socket=PATH           listen there. The default is $PIPESPY_SIDECAR_SOCKET,\n"
		"                              $RELI_SIDECAR_SOCKET, or pipespy/sidecar.sock under\n"
		"                              $XDG_RUNTIME_DIR or /run\n"
		"      --socket-group=GROUP    let that group connect, such as FPM's\n"
		"  -o, --output-dir=DIR        write the dumps there (default: the current folder)\n"
		"      --disk-limit=SIZE       refuse dumps once DIR would hold more (default 1G)\n"
		"      --client-share=PERCENT  of that, for one user or process (default 75)\n"
		"      --tag=KEY=VALUE         add to each dump's metadata; may be repeated\n"
		"      --exclude-heap          leave out what C libraries allocated; keep all of PHP's\n"
		"      --request-timeout=TIME  for a client to send its request (default 5s)\n"
		"      --dump-timeout=TIME     for one dump (default 30s)\n"
		"      --max-pause=TIME        for a client that runs on (1s, and 4ms for each MiB)\n"
		"  -q, --quiet                 print nothing but errors and refusals\n"
		"  -h, --help                  show this text\n"
		"      --version               show the version\n"
		"\n"
		"Examples:\n"
		"  heap-sidecar --socket-group=www-data -o /var/lib/pipespy\n"
		"  php -r 'require \"HeapSidecar.php\"; echo Pipespy\\HeapSidecar::snapshot(\"test\");'\n"
		"  heap-graph /var/lib/pipespy/sidecar-4121-20260102-030405.dump | heap-report\n",
};

enum long_option {
	OPTION_SOCKET_GROUP = 256,
	OPTION_DISK_LIMIT,
	OPTION_CLIENT_SHARE,
	OPTION_TAG,
	OPTION_EXCLUDE_HEAP,
	OPTION_REQUEST_TIMEOUT,
	OPTION_DUMP_TIMEOUT,
	OPTION_MAX_PAUSE,
	OPTION_VERSION,
};

static const struct option long_options[] = {
	{"socket", required_argument, NULL, 's'},
	{"socket-group", required_argument, NULL, OPTION_SOCKET_GROUP},
	{"output-dir", required_argument, NULL, 'o'},
	{"disk-limit", required_argument, NULL, OPTION_DISK_LIMIT},
	{"client-share", required_argument, NULL, OPTION_CLIENT_SHARE},
	{"tag", required_argument, NULL, OPTION_TAG},
	{"exclude-heap", no_argument, NULL, OPTION_EXCLUDE_HEAP},
	{"request-timeout", required_argument, NULL, OPTION_REQUEST_TIMEOUT},
	{"dump-timeout", required_argument, NULL, OPTION_DUMP_TIMEOUT},
	{"max-pause", required_argument, NULL, OPTION_MAX_PAUSE},
	{"quiet", no_argument, NULL, 'q'},
	{"help", no_argument, NULL, 'h'},
	{"version", no_argument, NULL, OPTION_VERSION},
	{0},
};

static gid_t parse_group(const char *text)
{
	uint64_t number;
	if (scan_whole_number(str_from(text), &number) && number < NO_GROUP)
		return (gid_t)number;
	const struct group *group = getgrnam(text);
	if (!group)
		cli_usage_error("--socket-group: there is no group '%s'. Give a name or a number",
		                text);
	return group->gr_gid;
}

static int64_t parse_timeout(const char *option, const char *text)
{
	int64_t us;
	if (!duration_parse(text, &us) || us <= 0 || us > MAX_TIMEOUT_US)
		cli_usage_error("%s needs a time such as 500ms or 10s, up to a day, not '%s'",
		                option, text);
	return us * NS_PER_US;
}

static const char *variable(const char *name)
{
	const char *value = getenv(name);
	return value && *value ? value : NULL;
}

static char *choose_socket(const char *given, gid_t group)
{
	if (!given)
		given = variable("PIPESPY_SIDECAR_SOCKET");
	if (!given)
		given = variable("RELI_SIDECAR_SOCKET");
	// No other user can enter that folder.
	const char *own_folder = group == NO_GROUP ? variable("XDG_RUNTIME_DIR") : NULL;
	struct buffer path = {0};
	if (given)
		buffer_add_str(&path, str_from(given));
	else
		buffer_printf(&path, "%s/pipespy/sidecar.sock", own_folder ? own_folder : "/run");
	buffer_cstring(&path);
	return path.data;
}

static void apply(struct options *opts, int option)
{
	switch (option) {
	case OPTION_SOCKET_GROUP:
		opts->socket_group = parse_group(optarg);
		break;
	case 'o':
		if (!*optarg)
			cli_usage_error("--output-dir needs a folder");
		opts->spool.folder = optarg;
		break;
	case OPTION_DISK_LIMIT:
		if (!size_parse(optarg, &opts->spool.limit) || opts->spool.limit == 0)
			cli_usage_error("--disk-limit needs a size such as 500M or 2G, not '%s'",
			                optarg);
		break;
	case OPTION_CLIENT_SHARE:
		opts->client_share_percent =
			(uint32_t)cli_integer("--client-share", optarg, 1, 100);
		break;
	case OPTION_TAG:
		if (!tags_add(&opts->tags, optarg))
			cli_usage_error("--tag needs KEY=VALUE in UTF-8, not '%s'", optarg);
		break;
	case OPTION_EXCLUDE_HEAP:
		opts->plan.exclude_heap = true;
		break;
	case OPTION_REQUEST_TIMEOUT:
		opts->request_timeout_ns = parse_timeout("--request-timeout", optarg);
		break;
	case OPTION_DUMP_TIMEOUT:
		opts->dump_timeout_ns = parse_timeout("--dump-timeout", optarg);
		break;
	case OPTION_MAX_PAUSE:
		opts->max_pause_ns = pause_limit_parse(optarg);
		break;
	case 'q':
		opts->is_quiet = true;
		break;
	case 'h':
		cli_print_help();
	default:
		cli_print_version();
	}
}

struct options parse_options(int argc, char **argv)
{
	cli_init(&program);
	struct options opts = {
		.socket_group = NO_GROUP,
		.client_share_percent = 75,
		.spool = {".", SPOOL_DEFAULT_LIMIT},
		.request_timeout_ns = 5 * NS_PER_SECOND,
		.dump_timeout_ns = 30 * NS_PER_SECOND,
	};
	const char *socket_path = NULL;
	for (int option; (option = cli_next_option(argc, argv, ":s:o:qh", long_options)) != -1;)
		if (option == 's')
			socket_path = optarg;
		else
			apply(&opts, option);
	if (optind < argc)
		cli_usage_error("'%s' is not an option. Name the socket with --socket",
		                argv[optind]);
	opts.socket_path = choose_socket(socket_path, opts.socket_group);
	return opts;
}

void options_free(struct options *opts)
{
	free(opts->socket_path);
	tags_free(opts->tags);
}
