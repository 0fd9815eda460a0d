// rbt-recover: keep what can be believed of a damaged .rbt.

#include "cmd/rbt-recover/recovery.h"
#include "formats/rbt_relay.h"
#include "libcommon/base/size_text.h"
#include "libcommon/cli/cli.h"
#include "libcommon/io/whole_file.h"

static const struct cli_program program = {
	.name = "rbt-recover",
	.usage_status = EXIT_USAGE,
	.help = "Usage: rbt-recover [OPTION]... [FILE]...\n"
		"Write a valid .rbt of the samples that can be believed in a damaged one.\n"
		"\n"
		"Each FILE is .rbt, gzipped or not. With no FILE, or for -, reads standard input.\n"
		"\n"
		"      --keep-doubtful   also keep samples that parse but fail a checksum or a\n"
		"                        count; some of them may never have been taken\n"
		"  -o, --output=FILE     write there instead of standard output\n"
		"  -h, --help            show this help\n"
		"      --version         show the version\n"
		"\n"
		"Examples:\n"
		"  rbt-recover crashed.rbt > t.rbt\n"
		"  rbt-recover half.rbt.gz | rbt-analyze\n",
};

struct options {
	struct trace_input_options input;
	bool keeps_doubtful;
};

static struct options parse_options(int argc, char **argv)
{
	enum {
		OPTION_KEEP_DOUBTFUL = 256,
		OPTION_VERSION,
	};
	static const struct option known[] = {
		{"keep-doubtful", no_argument, NULL, OPTION_KEEP_DOUBTFUL},
		{"output", required_argument, NULL, 'o'},
		{"help", no_argument, NULL, 'h'},
		{"version", no_argument, NULL, OPTION_VERSION},
		{0},
	};
	struct options opts = {0};
	for (int option; (option = cli_next_option(argc, argv, ":ho:", known)) != -1;) {
		if (option == OPTION_KEEP_DOUBTFUL)
			opts.keeps_doubtful = true;
		else if (option == 'o')
			opts.input.output_path = optarg;
		else if (option == 'h')
			cli_print_help();
		else
			cli_print_version();
	}
	cli_refuse_terminal(opts.input.output_path, "binary", ".rbt");
	trace_input_take_operands(&opts.input, argc, argv);
	return opts;
}

static void summarise(const struct recovery *recovery)
{
	AUTO(buffer_free) struct buffer line = {0};
	buffer_printf(&line, "kept %s sample%s", count_text(recovery->kept).text,
	              recovery->kept == 1 ? "" : "s");
	if (recovery->faults == 0)
		buffer_add_str(&line, STR("; found no damage"));
	else
		buffer_printf(&line, "; found %s fault%s", count_text(recovery->faults).text,
		              recovery->faults == 1 ? "" : "s");
	if (recovery->doubtful > 0)
		buffer_printf(&line, "; %s %s", count_text(recovery->doubtful).text,
		              recovery->keeps_doubtful
		                      ? "of the samples failed a check, and may be wrong"
		                      : "more failed a check, and --keep-doubtful keeps them");
	message_warn("%s", buffer_cstring(&line));
}

int main(int argc, char **argv)
{
	cli_init(&program);
	const struct options opts = parse_options(argc, argv);
	const struct trace_input_options *input = &opts.input;
	struct error err = {0};
	if (!input_check_paths(input->paths, input->path_count, input->output_path, &err))
		return cli_fail(&err);
	AUTO(output_free) struct output *out = output_open(input->output_path, &err);
	if (!out)
		return cli_fail(&err);

	// A file that is past saving does not cost the others.
	int status = EXIT_SUCCESS;
	struct recovery recovery = {.out = out, .keeps_doubtful = opts.keeps_doubtful};
	for (size_t i = 0; i < input->path_count; i++) {
		err = (struct error){0};
		AUTO(whole_file_close)
		struct whole_file *file = whole_file_open_raw(input->paths[i], &err);
		if (file && file->bytes.len == 0 && out->file->has_older)
			error_set(&err, "%s: it is empty, so %s is left as it was", file->name,
			          out->name);
		else if (file && recover_file(&recovery, file->name, file->bytes, &err))
			continue;
		status = cli_fail(&err);
		const bool is_write_failure = file && err.code != 0;
		if (is_write_failure)
			return status;
	}
	const bool is_kept = status == EXIT_SUCCESS || output_note_failure(out);
	if (!output_close(out, &err))
		return cli_fail(&err);
	if (status == EXIT_SUCCESS || (is_kept && recovery.kept > 0))
		summarise(&recovery);
	return status;
}
