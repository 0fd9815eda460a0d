// rbt-to-pprof: convert a trace to a gzipped pprof profile.

#include "formats/export/pprof.h"
#include "formats/export/pprof_label_keys.h"
#include "formats/profile_input.h"
#include "libcommon/cli/cli.h"
#include "libcommon/io/output.h"

static const struct cli_program program = {
	.name = "rbt-to-pprof",
	.usage_status = EXIT_USAGE,
	.help = "Usage: rbt-to-pprof [OPTION]... [FILE]...\n"
		"Convert a trace to a gzipped pprof profile. Pids and annotations become labels.\n"
		"\n" TRACE_INPUT_HELP "\n" PROFILE_OPTIONS_HELP "\n"
		"What to write:\n"
		"      --label=KEY=VALUE add this label to every sample; may be repeated\n"
		"      --keep-labels=KEY,...\n"
		"                        which of the trace's own to keep (default: all but mem\n"
		"                        and ts)\n"
		"      --label-bytes=N   cut each label's value to at most N bytes\n" PROFILE_OUTPUT_HELP
		"\n"
		"Examples:\n"
		"  rbt-to-pprof t.rbt > t.pb.gz && go tool pprof -http=localhost:8080 t.pb.gz\n"
		"  rbt-to-pprof --label service=shop --keep-labels=uri -o t.pb.gz t.rbt\n",
};

enum option_id {
	OPTION_LABEL = PROFILE_OPTION_END,
	OPTION_KEEP_LABELS,
	OPTION_LABEL_BYTES,
};

static const struct option known_options[] = {
	PROFILE_OPTIONS,
	{"label", required_argument, NULL, OPTION_LABEL},
	{"keep-labels", required_argument, NULL, OPTION_KEEP_LABELS},
	{"label-bytes", required_argument, NULL, OPTION_LABEL_BYTES},
	{0},
};

struct options {
	struct profile_options common;
	struct pprof_label_options labels;
};

struct conversion {
	struct pprof *pprof;
	struct pprof_label_keys *keys;
};

static void options_free(struct options *opts)
{
	profile_options_free(&opts->common);
	annotation_list_free(&opts->labels.fixed);
}
DEFINE_AUTO_VALUE(struct options, options_free)

static struct annotation parse_label(const char *text)
{
	const struct str key = {text, strcspn(text, "=")};
	if (key.len == 0 || !text[key.len] || !text[key.len + 1])
		cli_usage_error("--label needs KEY=VALUE, not '%s'", text);
	if (str_starts_with(key, STR("pprof::")))
		cli_usage_error("--label: keys that start with pprof:: are reserved");
	return (struct annotation){.key = key, .value = str_from(text + key.len + 1)};
}

static void add_label(struct annotation_list *labels, struct annotation label)
{
	for (size_t i = 0; i < labels->count; i++) {
		struct annotation *known = &labels->items[i];
		if (!str_equal(known->key, label.key))
			continue;
		if (!str_equal(known->value, label.value))
			message_warn(
				"--label: '%.*s' is given more than once, so '%.*s' is ignored",
				(int)label.key.len, label.key.data, (int)known->value.len,
				known->value.data);
		known->value = label.value;
		return;
	}
	annotation_list_add(labels, label);
}

static void parse_options(struct options *opts, int argc, char **argv)
{
	for (int option;
	     (option = profile_options_next(argc, argv, known_options, "label")) != -1;) {
		if (option == OPTION_LABEL)
			add_label(&opts->labels.fixed, parse_label(optarg));
		else if (option == OPTION_KEEP_LABELS)
			opts->labels.keys = optarg;
		else if (option == OPTION_LABEL_BYTES)
			opts->labels.max_value_bytes =
				(size_t)cli_integer("--label-bytes", optarg, 4, INT32_MAX);
		else
			profile_options_take(&opts->common, option);
	}
	trace_input_take_operands(&opts->common.input, argc, argv);
	cli_refuse_terminal(opts->common.input.output_path, "binary", ".pb.gz");
}

static bool see(void *context, const struct sample *sample, struct profile_entry entry,
                struct error *err)
{
	const struct conversion *conversion = context;
	pprof_label_keys_see(conversion->keys, sample);
	return pprof_add(conversion->pprof, sample, entry, err);
}

int main(int argc, char **argv)
{
	cli_init(&program);
	AUTO(options_free) struct options opts = {0};
	parse_options(&opts, argc, argv);

	struct error err = {0};
	AUTO(profile_free) struct profile profile = {0};
	AUTO(pprof_free) struct pprof *pprof = pprof_new(&opts.labels);
	AUTO(pprof_label_keys_free) struct pprof_label_keys keys = {0};
	if (opts.labels.keys)
		pprof_label_keys_expect(&keys, opts.labels.keys);
	struct conversion conversion = {pprof, &keys};
	const struct profile_observer observer = {see, &conversion};
	AUTO(output_free)
	struct output *out =
		output_open_document(opts.common.input.output_path, OUTPUT_PRIVATE, &err);
	if (!out || !profile_load(&profile, &opts.common, &observer, &err))
		return cli_fail(&err);
	profile_warn_of_patterns(&profile);
	pprof_label_keys_warn(&keys);
	pprof_write(pprof, &profile, out);
	return output_close(out, &err) ? EXIT_SUCCESS : cli_fail(&err);
}
