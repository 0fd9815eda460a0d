#include "cmd/heap-sidecar/options.h"

#include <grp.h>

#include "libcommon/base/scan.h"
#include "libcommon/cli/cli.h"
#include "libcommon/options/heap_options.h"

static void option_group(const struct option_use *use)
{
	uint64_t number;
	if (!scan_whole_number(str_from(use->text), &number) || number >= NO_GROUP) {
		const struct group *group = getgrnam(use->text);
		if (!group)
			cli_usage_error(
				"--socket-group: there is no group '%s'. Give a name or a number",
				use->text);
		number = group->gr_gid;
	}
	*(gid_t *)use->field = (gid_t)number;
}

static void option_tag(const struct option_use *use)
{
	const char *sign = strchrnul(use->text, '=');
	AUTO(buffer_free) struct buffer key = {0};
	buffer_add(&key, use->text, (size_t)(sign - use->text));
	if (!*sign || key.len == 0 ||
	    json_object_set_new(*(json_t **)use->field, buffer_cstring(&key),
	                        json_string(sign + 1)) != 0)
		option_refuse(use, "KEY=VALUE in UTF-8");
}

#define AT(field) OPTION_FIELD(struct options, field)

static const struct option_row options[] = {
	{"socket", 's', option_text, AT(given_socket_path), "PATH",
         .help = "listen there. The default is $PIPESPY_SIDECAR_SOCKET, $RELI_SIDECAR_SOCKET, "
                 "or pipespy/sidecar.sock under $XDG_RUNTIME_DIR or /run"},
	{"socket-group", 0, option_group, AT(socket_group), "GROUP",
         .help = "let that group connect, such as FPM's"},
	{"output-dir", 'o', option_text, AT(spool.folder), "DIR", .min = 1,
         .help = "write the dumps there (default: the current folder)"},
	{"disk-limit", 0, option_size, AT(spool.limit), "SIZE", .min = 1,
         .help = "refuse dumps once DIR would hold more (default 1G)"},
	{"client-share", 0, option_integer, AT(client_share_percent), "PERCENT", .min = 1,
         .max = 100, .help = "of that, for one user or process (default 75)"},
	{"tag", 0, option_tag, AT(tags), "KEY=VALUE", .is_repeatable = true,
         .help = "add to each dump's metadata; may be repeated"},
	{.table = dump_option_rows, .at = AT(capture)},
	{"request-timeout", 0, option_duration, AT(request_timeout_ns), "TIME", .min = 1,
         .max = DAY_NS, .help = "for a client to send its request (default 5s)"},
	{"dump-timeout", 0, option_duration, AT(dump_timeout_ns), "TIME", .min = 1, .max = DAY_NS,
         .help = "for one dump (default 30s)"},
	{"quiet", 'q', option_flag, AT(is_quiet), .help = "print nothing but errors and refusals"},
	OPTION_HELP_ROW,
	OPTION_VERSION_ROW,
	{0},
};

static const struct program program = {
	.name = "heap-sidecar",
	.usage =
		"Usage: heap-sidecar [OPTION]...\n"
		"Dump a PHP process when it asks over a Unix socket, as contrib/sidecar/HeapSidecar.php\n"
		"does after a memory_limit error. A client can have only itself dumped.\n",
	.options = options,
	.examples =
		"  heap-sidecar --socket-group=www-data -o /var/lib/pipespy\n"
		"  php -r 'require \"HeapSidecar.php\"; echo Pipespy\\HeapSidecar::snapshot(\"test\");'\n"
		"  heap-graph /var/lib/pipespy/sidecar-4121-20260102-030405.dump | heap-report\n",
	.too_many_operands = "is not an option. Name the socket with --socket",
	.overrides_silently = true,
};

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

struct options parse_options(int argc, char **argv)
{
	struct options opts = {
		.socket_group = NO_GROUP,
		.client_share_percent = 75,
		.spool = {".", SPOOL_DEFAULT_LIMIT},
		.tags = json_object(),
		.request_timeout_ns = 5 * NS_PER_SECOND,
		.dump_timeout_ns = 30 * NS_PER_SECOND,
	};
	options_parse(&program, argc, argv, &opts);
	opts.socket_path = choose_socket(opts.given_socket_path, opts.socket_group);
	return opts;
}

void options_free(struct options *opts)
{
	free(opts->socket_path);
	json_decref(opts->tags);
}
