// php-eg-addr: print the address of a PHP process's executor globals.

#include <inttypes.h>

#include "libcommon/base/display.h"
#include "libcommon/cli/cli.h"
#include "libcommon/io/output.h"
#include "libcommon/options/attach_options.h"
#include "libcommon/target/thread_choice.h"

static const struct cli_program program = {
	.name = "php-eg-addr",
	.usage_status = EXIT_USAGE,
	.help = "Usage: php-eg-addr -p PID [-o FILE]\n"
		"Print the address of a PHP process's executor globals. A thread-safe PHP with\n"
		"several threads gets a line for each: its id, its address and its name.\n"
		"\n"
		"  -p, --pid=PID        the process, or one of its threads\n"
		"  -o, --output=FILE    write there, not to standard output\n"
		"  -h, --help           show this text\n"
		"      --version        show the version\n"
		"\n" ATTACH_HELP "\n"
		"Example:\n"
		"  php-stackwalk -p 4121 -x \"$(php-eg-addr -p 4121)\"\n",
};

struct options {
	pid_t pid;
	struct attach_options attach;
	const char *output_path;
};

static struct options parse_options(int argc, char **argv)
{
	static const struct option long_options[] = {
		{"pid", required_argument, NULL, 'p'},
		{"output", required_argument, NULL, 'o'},
		{"help", no_argument, NULL, 'h'},
		{"version", no_argument, NULL, 'v'},
		ATTACH_LONG_OPTIONS,
		{0},
	};
	struct options opts = {.attach = {.any_thread_will_do = true, .address_only = true}};
	for (int option; (option = cli_next_option(argc, argv, ":p:o:h", long_options)) != -1;) {
		if (option == 'p')
			opts.pid = attach_parse_only_pid(optarg, opts.pid);
		else if (option == 'o')
			opts.output_path = optarg;
		else if (option == 'h')
			cli_print_help();
		else if (!attach_parse_option(option, optarg, &opts.attach))
			cli_print_version();
	}
	if (!opts.pid || optind < argc)
		cli_usage_error("name one process, with -p PID");
	return opts;
}

static void add_addresses(struct buffer *out, const struct target *target)
{
	AUTO(live_threads_free) struct live_threads threads = {0};
	if (target->stands_for_all)
		live_threads_read(&threads, &target->php, target->pid);
	if (threads.count <= 1) {
		buffer_printf(out, "%#" PRIx64 "\n", target->php.executor_globals);
		return;
	}
	for (size_t i = 0; i < threads.count; i++) {
		const struct live_thread *thread = &threads.items[i];
		buffer_printf(out, "%d %#" PRIx64 " ", thread->task.tid, thread->executor_globals);
		display_add(out, str_from(thread->task.name));
		buffer_add_char(out, '\n');
	}
}

int main(int argc, char **argv)
{
	cli_init(&program);
	const struct options opts = parse_options(argc, argv);
	struct error err = {0};

	AUTO(target_free) struct target *target = target_attach(opts.pid, &opts.attach, &err);
	if (!target)
		return cli_fail(&err);

	AUTO(output_free)
	struct output *out = output_open_document(opts.output_path, OUTPUT_PUBLIC, &err);
	if (!out)
		return cli_fail(&err);
	add_addresses(&out->pending, target);
	return output_close(out, &err) ? EXIT_SUCCESS : cli_fail(&err);
}
