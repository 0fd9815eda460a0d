#include "cmd/heap-serve/options.h"

#include <stdio.h>

#include "libcommon/cli/cli.h"

static const struct cli_program program = {
	.name = "heap-serve",
	.usage_status = EXIT_USAGE,
	.help = "Usage: heap-serve [OPTION]... [FILE]\n"
		"Serve a PHP heap (.rmem) as a live page and as JSON, and keep browsers, heap-explore\n"
		"and heap-mcp on the same node. With no FILE, or for -, reads standard input.\n"
		"Prints a URL with a secret token, and runs until it is interrupted.\n"
		"\n"
		"      --port=N           listen on that port; the default is any that is free\n"
		"      --host=ADDRESS     listen there instead of 127.0.0.1; nothing is encrypted\n"
		"      --allow-host=NAME  also answer when reached by that name; may be repeated\n"
		"  -h, --help             show this help\n"
		"      --version          show the version\n"
		"\n"
		"Examples:\n"
		"  heap-dump -p 4121 | heap-graph | heap-serve\n"
		"  heap-serve --port=8080 worker.rmem    # elsewhere: ssh -L 8080:127.0.0.1:8080 HOST\n"
		"  curl \"http://127.0.0.1:8080/api/query/class_ranking?limit=5&token=$TOKEN\"\n",
};

// An IPv6 address may come with brackets or without.
static bool parse_host(const char *text, int64_t port, struct authority *authority)
{
	const bool needs_brackets = text[0] != '[' && strchr(text, ':');
	char whole[sizeof(authority->text) + 1];
	snprintf(whole, sizeof(whole), "%s%s%s:%d", needs_brackets ? "[" : "", text,
	         needs_brackets ? "]" : "", (int)port);
	return authority_parse(str_from(whole), authority);
}

static void allow_host(struct options *opts, const char *text)
{
	if (opts->allowed_host_count == MAX_ALLOWED_HOSTS)
		cli_usage_error("--allow-host can be given %d times at most", MAX_ALLOWED_HOSTS);
	struct authority *authority = &opts->allowed_hosts[opts->allowed_host_count++];
	if (!authority_parse(str_from(text), authority) && !parse_host(text, 0, authority))
		cli_usage_error("--allow-host needs a host's name or address, not '%s'", text);
}

void parse_options(int argc, char **argv, struct options *opts)
{
	static const struct option known[] = {
		{"port", required_argument, NULL, 'p'},
		{"host", required_argument, NULL, 'H'},
		{"allow-host", required_argument, NULL, 'a'},
		{"help", no_argument, NULL, 'h'},
		{"version", no_argument, NULL, 'v'},
		{0},
	};
	cli_init(&program);
	*opts = (struct options){.input_path = "-"};
	const char *host = "127.0.0.1";
	int64_t port = 0;
	for (int option; (option = cli_next_option(argc, argv, ":h", known)) != -1;) {
		switch (option) {
		case 'p':
			port = cli_integer("--port", optarg, 0, UINT16_MAX);
			break;
		case 'H':
			host = optarg;
			break;
		case 'a':
			allow_host(opts, optarg);
			break;
		case 'h':
			cli_print_help();
		default:
			cli_print_version();
		}
	}
	struct authority authority;
	if (!parse_host(host, port, &authority) || !authority_address(&authority, &opts->address))
		cli_usage_error("--host needs localhost or an IP address, with no port, not '%s'",
		                host);
	if (argc - optind > 1)
		cli_usage_error("one graph at a time; start a server for each");
	if (optind < argc)
		opts->input_path = argv[optind];
}
