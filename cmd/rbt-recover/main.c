// rbt-recover: keep what can be believed of a damaged .rbt.

#include "cmd/rbt-recover/recovery.h"
#include "libcommon/base/size_text.h"
#include "libcommon/cli/cli.h"
#include "libcommon/io/input.h"
#include "libcommon/io/whole_file.h"
#include "libcommon/options/trace_options.h"

struct options {
	const char *output_path;
	bool keeps_doubtful;
};

#define AT(field) OPTION_FIELD(struct options, field)

static const struct option_row options[] = {
	{"keep-doubtful", 0, option_flag, AT(keeps_doubtful),
         .help = "also keep samples that parse but fail a checksum or a count; some of them may never have been taken"},
	OPTION_OUTPUT_ROW(AT(output_path)),
	OPTION_HELP_ROW,
	OPTION_VERSION_ROW,
	{0},
};

static const struct program program = {
	.name = "rbt-recover",
	.usage =
		"Usage: rbt-recover [OPTION]... [FILE]...\n"
		"Write a valid .rbt of the samples that can be believed in a damaged one.\n"
		"\n"
		"Each FILE is .rbt, gzipped or not. With no FILE, or for -, reads standard input.\n",
	.options = options,
	.examples = "  rbt-recover crashed.rbt > t.rbt\n"
		    "  rbt-recover half.rbt.gz | rbt-analyze\n",
	.max_operands = OPERANDS_UNLIMITED,
};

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
	struct options opts = {0};
	const struct operands files = options_parse(&program, argc, argv, &opts);
	cli_refuse_terminal(opts.output_path, "binary", ".rbt");
	size_t path_count;
	const char *const *paths = trace_operands(files, &path_count);
	struct error err = {0};
	if (!input_check_paths(paths, path_count, opts.output_path, &err))
		return cli_fail(&err);
	AUTO(output_free) struct output *out = output_open(opts.output_path, &err);
	if (!out)
		return cli_fail(&err);

	// A file that is past saving does not cost the others.
	int status = EXIT_SUCCESS;
	struct recovery recovery = {.out = out, .keeps_doubtful = opts.keeps_doubtful};
	for (size_t i = 0; i < path_count; i++) {
		err = (struct error){0};
		AUTO(whole_file_close)
		struct whole_file *file = whole_file_open_raw(paths[i], &err);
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
