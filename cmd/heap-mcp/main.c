// heap-mcp: let a model question a heap, over the Model Context Protocol.

#include <unistd.h>

#include "cmd/heap-mcp/protocol.h"
#include "formats/heap/rmem.h"
#include "libcommon/base/size_text.h"
#include "libcommon/bus/url.h"
#include "libcommon/cli/cli.h"
#include "libcommon/cli/option_types.h"
#include "libcommon/io/input.h"

enum {
	DEFAULT_ROWS = 20,
	DEFAULT_REPLY_BYTES = 24 * 1024,
	LEAST_REPLY_BYTES = 8 * 1024,
	MOST_REPLY_BYTES = 1024 * 1024,
};

struct options {
	struct service_options service;
	const char *bus_url; // or NULL
};

static void option_reply_size(const struct option_use *use)
{
	uint64_t bytes;
	if (!size_parse(use->text, &bytes) || bytes < LEAST_REPLY_BYTES || bytes > MOST_REPLY_BYTES)
		option_refuse(use, "a size from 8K to 1M");
	*(size_t *)use->field = bytes;
}

#define AT(field) OPTION_FIELD(struct options, field)

static const struct option_row options[] = {
	{"bus", 0, option_text, AT(bus_url), "URL", .help = BUS_URL_HELP},
	{"max-reply", 0, option_reply_size, AT(service.max_reply_bytes), "SIZE",
         .help = "cut lists so that a reply fits (8K to 1M; default 24K)"},
	OPTION_HELP_ROW,
	OPTION_VERSION_ROW,
	{0},
};

static const struct program program = {
	.name = "heap-mcp",
	.usage =
		"Usage: heap-mcp [OPTION]... FILE\n"
		"Offer a PHP heap (.rmem) to a model: a Model Context Protocol server on standard\n"
		"input and output, for an MCP client to start. The model sees the heap's keys and\n"
		"the starts of its strings, which may be secrets.\n",
	.options = options,
	.examples =
		"  {\"mcpServers\": {\"heap\": {\"command\": \"heap-mcp\", \"args\": [\"/tmp/w.rmem\"]}}}\n"
		"  echo '{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"tools/list\"}' | heap-mcp w.rmem\n",
	.max_operands = OPERANDS_UNLIMITED,
	.overrides_silently = true,
};

static struct options parse_options(int argc, char **argv)
{
	struct options opts = {
		.service = {.max_reply_bytes = DEFAULT_REPLY_BYTES, .default_limit = DEFAULT_ROWS},
	};
	const struct operands files = options_parse(&program, argc, argv, &opts);
	if (files.count != 1 || strcmp(files.words[0], "-") == 0)
		cli_usage_error("name one .rmem file; standard input carries the protocol");
	opts.service.path = files.words[0];
	opts.bus_url = bus_choose_url(opts.bus_url);
	struct bus_url url;
	struct error err;
	if (opts.bus_url && !bus_url_parse(str_from(opts.bus_url), &url, &err))
		cli_usage_error("%s", err.message);
	return opts;
}

int main(int argc, char **argv)
{
	const struct options opts = parse_options(argc, argv);
	struct error err = {0};
	if (!input_check_paths(&opts.service.path, 1, NULL, &err))
		return cli_fail(&err);
	AUTO(graph_free) struct graph *graph = rmem_open(opts.service.path, &err);
	if (!graph)
		return cli_fail(&err);

	AUTO(service_free) struct service *service = service_new(graph, &opts.service);
	AUTO(tools_free) struct tools tools = {.service = service, .bus_url = opts.bus_url};
	if (opts.bus_url && !tools_join_bus(&tools, &err))
		message_warn("%s. The queries work without it", err.message);
	if (isatty(STDIN_FILENO))
		message_warn(
			"waiting for JSON-RPC, which an MCP client would send. Ctrl-D ends it.");
	return protocol_serve(&tools, &err) ? EXIT_SUCCESS : cli_fail(&err);
}
