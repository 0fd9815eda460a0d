// heap-graph: work out from a dump of PHP's memory what keeps what alive.

#include <stdio.h>

#include "formats/heap/rdump.h"
#include "formats/heap/rdump_tracking.h"
#include "formats/heap/rmem.h"
#include "libcommon/cli/cli.h"
#include "libcommon/heap/walk/walk.h"
#include "libcommon/io/input.h"
#include "libcommon/options/attach_options.h"
#include "libcommon/options/heap_options.h"
#include "libcommon/zend/stack/collector.h"

struct options {
	const char *input_path;
	const char *output_path;
	const struct layout *layout; // or NULL
};

#define AT(field) OPTION_FIELD(struct options, field)

static const struct option_row options[] = {
	OPTION_OUTPUT_ROW(AT(output_path)),
	{"layout", 0, option_layout, AT(layout), "FILE",
         .help = "a table for a PHP version that is not built in"},
	OPTION_HELP_ROW,
	OPTION_VERSION_ROW,
	{0},
};

static const struct program program = {
	.name = "heap-graph",
	.usage =
		"Usage: heap-graph [OPTION]... [FILE]\n"
		"Turn a dump of PHP's memory (.rdump) into a graph of what keeps what alive (.rmem).\n"
		"With no FILE, or for -, reads standard input.\n",
	.options = options,
	.examples = "  heap-dump -p 4121 | heap-graph | heap-report\n"
		    "  heap-graph worker.rdump -o worker.rmem\n",
	.max_operands = 1,
	.too_many_operands = "is one too many: one dump at a time",
	.overrides_silently = true,
};

static const struct layout *choose_layout(const struct dump_facts *facts,
                                          const struct layout *given, struct error *err)
{
	const uint32_t major = facts->php_major, minor = facts->php_minor;
	const struct layout *own = layout_find(major, minor);
	if (given && own && !layout_is_for(given, major, minor)) {
		error_set(
			err,
			"it is from PHP %u.%u, not the %u.%u that --layout names. Leave --layout out",
			major, minor, given->major, given->minor);
		return NULL;
	}
	if (!given && !own) {
		AUTO(buffer_free) struct buffer known = {0};
		error_set(
			err,
			"it is from PHP %u.%u, which this build has no layout for (it has %s). " LAYOUT_ADVICE,
			major, minor, layout_list_versions(".", &known));
	}
	return given ? given : own;
}

static void describe_collector(const struct interpreter *php, remote_addr globals,
                               struct heap_summary *summary)
{
	struct collector_status status;
	if (!collector_read_status(php, globals, &status))
		return;
	summary->gc_is_known = true;
	summary->gc_is_enabled = status.is_enabled;
	summary->gc_runs = status.runs;
	summary->gc_collected = status.collected;
	summary->gc_roots = status.roots;
	summary->gc_threshold = status.threshold;
}

static struct graph *make_graph(const struct rdump *dump, const struct layout *given,
                                struct error *err)
{
	const struct dump_facts *facts = &dump->facts;
	const struct layout *layout = choose_layout(facts, given, err);
	if (!layout)
		return NULL;
	AUTO(tracking_free) struct tracking tracking = {0};
	const bool is_tracked = facts->tracking.len > 0;
	if (is_tracked && !rdump_tracking_decode(facts->tracking, &tracking, err))
		return NULL;
	const struct interpreter php = interpreter_of_dump(dump->space, facts, layout);
	char short_version[32];
	snprintf(short_version, sizeof(short_version), "%u.%u", facts->php_major, facts->php_minor);

	AUTO(graph_builder_free) struct graph_builder *builder = graph_builder_new();
	struct arena *arena = graph_builder_arena(builder);
	const char *version = *facts->php_version ? facts->php_version : short_version;
	struct heap_summary summary = {
		.php_version = arena_copy(arena, str_from(version)),
		.pid = facts->pid,
		.captured_at = facts->captured_at,
		.rss_bytes = facts->rss_bytes,
		.anonymous_bytes = facts->anonymous_bytes,
		.file_bytes = facts->file_bytes,
		.shared_bytes = facts->shared_bytes,
		.malloc_unknown = facts->excludes_heap ? MALLOC_UNKNOWN_NOT_IN_DUMP : STR(""),
		.is_thread_safe = facts->is_thread_safe,
		.may_be_torn = facts->may_be_torn,
		.has_new_block = facts->has_new_block,
		.limit_file = arena_copy(arena, str_from(facts->limit_error.file)),
		.limit_stack = facts->limit_error.is_now ? LIMIT_STACK_WHOLE : STR(""),
		.limit_line = facts->limit_error.line,
		.limit_requested_bytes = facts->limit_error.requested_bytes,
	};
	describe_collector(&php, facts->collector_globals, &summary);
	return heap_walk(&php, builder, is_tracked ? &tracking : NULL, &summary, err)
	               ? graph_finish(builder, &summary, err)
	               : NULL;
}

static struct graph *load_graph(const struct options *opts, struct error *err)
{
	AUTO(rdump_close) struct rdump *dump = rdump_open_unverified(opts->input_path, err);
	if (!dump)
		return NULL;
	struct graph *graph = make_graph(dump, opts->layout, err);
	if (!graph)
		error_prefix(err, "%s", dump->file->name);
	if (rdump_verify(dump, err))
		return graph;
	if (graph)
		graph_free(graph);
	return NULL;
}

int main(int argc, char **argv)
{
	struct options opts = {0};
	opts.input_path = heap_operand(options_parse(&program, argc, argv, &opts));
	cli_refuse_terminal(opts.output_path, "binary", ".rmem");
	struct error err = {0};
	if (!input_check_paths(&opts.input_path, 1, opts.output_path, &err))
		return cli_fail(&err);

	AUTO(output_free)
	struct output *out = output_open_document(opts.output_path, OUTPUT_PRIVATE, &err);
	AUTO(graph_free) struct graph *graph = out ? load_graph(&opts, &err) : NULL;
	if (!graph || !rmem_write(graph, out, &err) || !output_close(out, &err))
		return cli_fail(&err);
	return EXIT_SUCCESS;
}
