// rbt-filter: cut a trace down to the samples and frames of interest, as it arrives.

#include "cmd/rbt-filter/growth.h"
#include "cmd/rbt-filter/options.h"
#include "formats/profile_input.h"
#include "formats/rbt_relay.h"
#include "libcommon/base/size_text.h"
#include "libcommon/cli/cli.h"

static const struct cli_program program = {
	.name = "rbt-filter",
	.usage_status = EXIT_USAGE,
	.help = "Usage: rbt-filter [OPTION]... [FILE]...\n"
		"Write as .rbt the samples that pass every test, as they arrive.\n"
		"\n" TRACE_INPUT_HELP "\n"
		"Tests. RE is a PCRE2 pattern; a frame reads FUNCTION FILE:LINE.\n"
		"      --match=RE        some frame matches\n"
		"      --exclude=RE      no frame matches\n"
		"      --pid=PID,...     it is of one of these processes\n"
		"      --from=TIME       it is no earlier: 90s or 5m after the first sample,\n"
		"                        2026-03-01T14:30, or @UNIX_SECONDS\n"
		"      --until=TIME      it is earlier\n"
		"      --where=TEST      KEY=VALUE, KEY!=VALUE, KEY~RE or KEY!~RE, of an\n"
		"                        annotation; may be repeated\n"
		"Changes, made after the tests:\n"
		"      --hide=RE         remove the frames that match\n"
		"      --map-path=OLD=NEW  move files from one folder to another; may be repeated\n"
		"\n"
		"  -o, --output=FILE     write there instead of standard output\n" TRACE_PERIOD_HELP
		"  -h, --help            show this help\n"
		"      --version         show the version\n"
		"\n"
		"Examples:\n"
		"  rbt-filter --where='uri~^/checkout' t.rbt | rbt-analyze\n"
		"  rbt-filter --from=5m --until=6m --hide=/vendor/ t.rbt > spike.rbt\n"
		"  tail -c +1 -f t.rbt | rbt-filter --match='^PDO::' | rbt-decode\n",
};

struct filter {
	struct options opts;
	struct growth_keeper growth;
	bool has_read;
	bool has_kept;
};

static bool filter_sample(void *context, const struct sample **sample, struct error *err)
{
	struct filter *filter = context;
	const struct sample *source = *sample;
	bool is_chosen;
	if (!selection_test(&filter->opts.selection, *sample, &is_chosen, err))
		return false;
	if (!is_chosen)
		*sample = NULL;
	else if (!frame_editor_apply(&filter->opts.editor, sample, err))
		return false;
	filter->has_read = true;
	filter->has_kept |= *sample != NULL;
	return growth_keep(&filter->growth, source, sample, err);
}

static void warn_of_idle_edits(const struct frame_editor *editor)
{
	profile_warn_if_unmatched(editor->hide, "--hide");
	profile_warn_if_unmatched(editor->exclude, "--exclude");
	for (size_t i = 0; i < editor->map_count; i++) {
		const struct path_map *map = &editor->maps[i];
		if (!map->was_used)
			message_warn(
				"--map-path: no file is under '%.*s/', or an earlier --map-path took them all",
				(int)map->from.len, map->from.data);
	}
}

static void warn_of_surprises(const struct filter *filter)
{
	const bool is_explained = selection_warn(&filter->opts.selection);
	if (filter->has_kept)
		warn_of_idle_edits(&filter->opts.editor);
	const uint64_t emptied = filter->opts.editor.emptied;
	if (emptied > 0)
		message_warn("left out %s sample%s whose frames are all hidden",
		             count_text(emptied).text, emptied == 1 ? "" : "s");
	else if (!filter->has_kept && !is_explained)
		message_warn("no sample passed; the output is an empty trace");
}

int main(int argc, char **argv)
{
	cli_init(&program);
	struct filter filter = {0};
	options_parse(&filter.opts, argc, argv);

	const int status = rbt_relay(&filter.opts.input, filter_sample, &filter);
	if (status == EXIT_SUCCESS && filter.has_read)
		warn_of_surprises(&filter);
	selection_free(&filter.opts.selection);
	frame_editor_free(&filter.opts.editor);
	growth_keeper_free(&filter.growth);
	return status;
}
