// php-eg-addr: print the address of a PHP process's executor globals.

#include <inttypes.h>

#include "libcommon/base/cli.h"
#include "libcommon/base/output.h"
#include "libcommon/sampler/target.h"

static const struct cli_program program = {
	.name = "php-eg-addr",
	.usage_status = EXIT_USAGE,
	.help = "Usage: php-eg-addr -p PID [-o FILE]\n"
		"Print the address of a PHP process's executor globals.\n"
		"\n"
		"  -p, --pid=PID        the process\n"
		"  -o, --output=FILE    write there, not to standard output\n"
		"  -h, --help           show this text\n"
		"      --version        show the version\n"
		"\n"
		"Example:\n"
		"  php-stackwalk -p 4121 -x \"$(php-eg-addr -p 4121)\"\n",
};

struct options {
	pid_t pid;
	const char *output_path;
};

static struct options parse_options(int argc, char **argv)
{
	static const struct option long_options[] = {
		{"pid", required_argument, NULL, 'p'},
		{"output", required_argument, NULL, 'o'},
		{"help", no_argument, NULL, 'h'},
		{"version", no_argument, NULL, 'v'},
		{0},
	};
	struct options opts = {0};
	for (int option; (option = cli_next_option(argc, argv, ":p:o:h", long_options)) != -1;) {
		if (option == 'p')
			opts.pid = (pid_t)cli_integer("-p", optarg, 1, INT32_MAX);
		else if (option == 'o')
			opts.output_path = optarg;
		else if (option == 'h')
			cli_print_help();
		else
			cli_print_version();
	}
	if (!opts.pid || optind < argc)
		cli_usage_error("name one process, with -p PID");
	return opts;
}

int main(int argc, char **argv)
{
	cli_init(&program);
	const struct options opts = parse_options(argc, argv);
	struct error err = {0};

	const struct attach_options attach = {.patience = ATTACH_WAIT_IF_YOUNG,
	                                      .address_only = true};
	AUTO(target_free) struct target *target = target_attach(opts.pid, &attach, &err);
	if (!target)
		return cli_fail(&err);

	AUTO(output_free) struct output *out = output_open(opts.output_path, &err);
	if (!out)
		return cli_fail(&err);
	buffer_printf(&out->pending, "%#" PRIx64 "\n", target->php.executor_globals);
	return output_close(out, &err) ? EXIT_SUCCESS : cli_fail(&err);
}
