#include "libcommon/options/heap_options.h"

#include "formats/heap/rmem.h"
#include "libcommon/heap/capture/capture.h"
#include "libcommon/io/input.h"

#define AT(field) OPTION_FIELD(struct capture_options, field)

const struct option_row dump_option_rows[] = {
	{"exclude-heap", 0, option_flag, AT(plan.exclude_heap),
         .help = "leave out what C libraries allocated; keep all of PHP's"},
	{"max-pause", 0, option_duration, AT(max_pause_ns), "TIME", .min = 1, .max = DAY_NS,
         .help = "past this, resume the process and fail the dump (1s, and 4ms for each MiB)"},
	{0},
};

const char *heap_operand(struct operands files)
{
	return files.count ? files.words[0] : "-";
}

bool graph_files_open(struct graph_files *files, const char *const *paths, size_t count,
                      const char *output_path, struct error *err)
{
	if (!input_check_paths(paths, count, output_path, err))
		return false;
	for (size_t i = 0; i < count; i++) {
		files->graphs[i] = rmem_open(paths[i], err);
		if (!files->graphs[i])
			return false;
	}
	files->out = output_open_document(output_path, OUTPUT_PRIVATE, err);
	return files->out != NULL;
}

void graph_files_free(struct graph_files *files)
{
	if (files->out)
		output_free(files->out);
	for (size_t i = 0; i < ARRAY_LENGTH(files->graphs) && files->graphs[i]; i++)
		graph_free(files->graphs[i]);
}
