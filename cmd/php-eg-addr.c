// php-eg-addr: print the address of a PHP process's executor globals.

#include <inttypes.h>

#include "libcommon/base/display.h"
#include "libcommon/cli/cli.h"
#include "libcommon/io/output.h"
#include "libcommon/options/attach_options.h"
#include "libcommon/target/thread_choice.h"

struct options {
	pid_t pid;
	struct attach_options attach;
	const char *output_path;
};

#define AT(field) OPTION_FIELD(struct options, field)

static const struct option_row options[] = {
	ONE_PID_ROW(AT(pid)),
	OPTION_OUTPUT_ROW(AT(output_path)),
	OPTION_HELP_ROW,
	OPTION_VERSION_ROW,
	{.table = attach_option_rows, .at = AT(attach)},
	{0},
};

static const struct program program = {
	.name = "php-eg-addr",
	.usage = "Usage: php-eg-addr -p PID [-o FILE]\n"
		 "Print the address of a PHP process's executor globals. A thread-safe PHP with\n"
		 "several threads gets a line for each: its id, its address and its name.\n",
	.options = options,
	.examples = "  php-stackwalk -p 4121 -x \"$(php-eg-addr -p 4121)\"\n",
	.too_many_operands = "belongs to no option. Name one process, with -p PID",
};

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
	struct options opts = {.attach = {.any_thread_will_do = true, .address_only = true}};
	options_parse(&program, argc, argv, &opts);
	if (!opts.pid)
		cli_usage_error("name one process, with -p PID");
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
