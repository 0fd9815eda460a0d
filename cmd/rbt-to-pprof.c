// rbt-to-pprof: convert a trace to a gzipped pprof profile.

#include "formats/export/pprof.h"
#include "libcommon/base/scan.h"
#include "libcommon/cli/cli.h"
#include "libcommon/options/profile_options.h"
#include "libcommon/trace/key_list.h"

struct options {
	struct profile_options common;
	struct pprof_label_options labels;
};

struct pprof_export {
	struct pprof *pprof;
	struct key_list keys; // watches for those of --keep-labels
};

static struct annotation parse_label(const char *text)
{
	const struct str key = {text, strcspn(text, "=")};
	if (key.len == 0 || !text[key.len] || !text[key.len + 1])
		cli_usage_error("--label needs KEY=VALUE, not '%s'", text);
	if (str_starts_with(key, STR("pprof::")))
		cli_usage_error("--label: keys that start with pprof:: are reserved");
	return (struct annotation){.key = key, .value = str_from(text + key.len + 1)};
}

static void take_label(const struct option_use *use)
{
	struct annotation_list *labels = use->field;
	const struct annotation label = parse_label(use->text);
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

#define AT(field) OPTION_FIELD(struct options, field)

static const struct option_row options[] = {
	{.table = profile_rows},
	{.help = "What to write:"},
	{"label", 0, take_label, AT(labels.fixed), "KEY=VALUE", .is_repeatable = true,
         .help = "add this label to every sample; may be repeated"},
	{"keep-labels", 0, option_text, AT(labels.keys), "KEY,...",
         .help = "which of the trace's own to keep (default: all but request, mem, ts and bytes)"},
	{"label-bytes", 0, option_integer, AT(labels.max_value_bytes), "N", .min = 4,
         .max = INT32_MAX, .help = "cut each label's value to at most N bytes"},
	{.table = profile_output_rows},
	{0},
};

static const struct program program = {
	.name = "rbt-to-pprof",
	.usage = "Usage: rbt-to-pprof [OPTION]... [FILE]...\n"
		 "Convert a trace to a gzipped pprof profile. Routes, calls, states, pids and\n"
		 "annotations become labels.\n"
		 "\n" TRACE_INPUT_HELP,
	.options = options,
	.examples = "  rbt-to-pprof t.rbt > t.pb.gz && go tool pprof -http=localhost:8080 t.pb.gz\n"
		    "  rbt-to-pprof --label service=shop --keep-labels=route -o t.pb.gz t.rbt\n",
	.max_operands = OPERANDS_UNLIMITED,
};

static bool see(void *context, const struct sample *sample, struct profile_entry entry,
                struct error *err)
{
	struct pprof_export *conversion = context;
	if (conversion->keys.missing.count > 0)
		key_list_see(&conversion->keys, sample);
	return pprof_add(conversion->pprof, sample, entry, err);
}

static void write_pprof(void *context, const struct profile *profile, struct output *out)
{
	struct pprof_export *conversion = context;
	const struct key_list *keys = &conversion->keys;
	key_list_warn(keys, "--keep-labels", keys->missing.items, keys->missing.count);
	pprof_write(conversion->pprof, profile, out);
}

int main(int argc, char **argv)
{
	struct options opts = {0};
	profile_options_parse(&program, argc, argv, &opts.common);
	cli_refuse_terminal(opts.common.input.output_path, "binary", ".pb.gz");

	struct pprof_export conversion = {.pprof = pprof_new(&opts.labels)};
	for (struct str rest = str_from(opts.labels.keys ? opts.labels.keys : ""); rest.len > 0;) {
		const struct str key = scan_field(&rest, STR(","));
		if (key.len > 0)
			APPEND(&conversion.keys.missing, key);
	}
	const struct exporter exporter = {OUTPUT_PRIVATE, {see, &conversion}, .write = write_pprof};
	const int status = profile_export(&opts.common, &exporter);
	pprof_free(conversion.pprof);
	key_list_free(&conversion.keys);
	annotation_list_free(&opts.labels.fixed);
	return status;
}
