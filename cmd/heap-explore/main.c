// heap-explore: browse a heap in the terminal.

#include <inttypes.h>

#include "cmd/heap-explore/actions.h"
#include "cmd/heap-explore/bus_link.h"
#include "cmd/heap-explore/draw.h"
#include "cmd/heap-explore/options.h"
#include "formats/heap/rmem.h"
#include "libcommon/cli/cli.h"
#include "libcommon/screen/screen.h"

// `*start` is NODE_NONE if no option chooses it.
static bool find_start(const struct graph *graph, const struct options *opts, node_id *start,
                       struct error *err)
{
	*start = opts->has_address ? node_at_address(graph, opts->address) : opts->node;
	if (opts->has_address && *start == NODE_NONE)
		return error_set(
			err, "--address: no node starts at 0x%" PRIx64 ". Is it from this heap?",
			opts->address);
	if (*start != NODE_NONE && *start >= graph->node_count)
		return error_set(err, "--node: there is no node %u; this heap's are 0 to %u",
		                 *start, graph->node_count - 1);
	return true;
}

static void run(struct heap_explorer *explorer)
{
	while (!explorer->is_done) {
		explorer_draw(screen_begin(), explorer);
		if (explorer->bus)
			bus_select(explorer->bus, explorer_node(explorer));
		const struct screen_event event =
			screen_wait(explorer->bus ? bus_fd(explorer->bus) : -1, -1);
		if (event.kind == EVENT_HANGUP)
			explorer->is_done = true;
		else if (event.kind == EVENT_READY)
			link_receive(explorer);
		else if (event.kind != EVENT_NONE)
			actions_handle(explorer, &event);
	}
}

static bool explore(const struct graph *graph, const struct options *opts, struct error *err)
{
	node_id start;
	if (!find_start(graph, opts, &start, err))
		return false;
	AUTO(analyses_free) struct analyses analyses = analyses_make(&graph, 1);
	const bool is_piped = strcmp(opts->input_path, "-") == 0;
	AUTO(explorer_free)
	struct heap_explorer explorer = {
		.context = context_make(&analyses.of[0], &opts->maps),
		.name = is_piped ? STR("(standard input)")
	                         : str_after_last(str_from(opts->input_path), '/'),
	};
	explorer_show(&explorer, view_of_heap(graph, VIEW_ROOTS));
	if (start != NODE_NONE)
		explorer_show_node(&explorer, start);
	if (opts->bus_url && !link_join(&explorer, opts->bus_url, start != NODE_NONE, err))
		return opts->is_bus_inherited &&
		       error_append(err, " (the URL is from $%s; --bus= ignores it)",
		                    BUS_URL_VARIABLE);
	if (!screen_open(err))
		return false;
	run(&explorer);
	screen_close();
	return true;
}

int main(int argc, char **argv)
{
	AUTO(options_free) struct options opts = parse_options(argc, argv);
	struct error err = {0};
	if ((opts.keymap_path && !keymap_load(&keys, opts.keymap_path, &err)) ||
	    !screen_check(&err))
		return cli_fail(&err);
	AUTO(graph_free) struct graph *graph = rmem_open(opts.input_path, &err);
	return graph && explore(graph, &opts, &err) ? EXIT_SUCCESS : cli_fail(&err);
}
