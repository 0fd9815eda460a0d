// heap-explore: browse a heap in the terminal.

#include <inttypes.h>

#include "cmd/heap-explore/actions.h"
#include "cmd/heap-explore/bus_link.h"
#include "cmd/heap-explore/draw.h"
#include "formats/heap/rmem.h"
#include "libcommon/cli/cli.h"
#include "libcommon/options/heap_options.h"
#include "libcommon/screen/screen.h"

struct options {
	const char *input_path;
	const char *bus_url;     // or NULL
	const char *keymap_path; // or NULL
	struct path_maps maps;
	node_id node; // or NODE_NONE
	uint64_t address;
};

static void option_address(const struct option_use *use)
{
	if (!address_parse(str_from(use->text), use->field))
		option_refuse(use, "a hexadecimal number");
}

#define AT(field) OPTION_FIELD(struct options, field)

static const struct option_row options[] = {
	{"node", 0, option_integer, AT(node), "ID", .max = GRAPH_MAX_COUNT - 1,
         .excludes = "address", .help = "start at that node"},
	{"address", 0, option_address, AT(address), "HEX",
         .help = "start at the node with that address"},
	{"path-map", 0, option_path_map, AT(maps), "FROM=TO", .is_repeatable = true,
         .help = "show source files under FROM as under TO; may be repeated"},
	{"bus", 0, option_text, AT(bus_url), "URL", .help = BUS_URL_HELP},
	{"keymap", 0, option_text, AT(keymap_path), "FILE",
         .help = "take other keys from a JSON file"},
	OPTION_HELP_ROW,
	OPTION_VERSION_ROW,
	{0},
};

static const struct program program = {
	.name = "heap-explore",
	.usage =
		"Usage: heap-explore [OPTION]... [FILE]\n"
		"Browse a PHP heap (.rmem) in the terminal: what is large, what it holds, and what\n"
		"keeps it alive. With no FILE, or for -, reads standard input. ? lists the keys.\n",
	.options = options,
	.examples = "  heap-dump -p 4121 | heap-graph | heap-explore\n"
		    "  heap-explore --path-map=/var/www=. worker.rmem\n"
		    "  heap-explore --bus=\"$(cat url)\" worker.rmem\n",
	.max_operands = 1,
	.too_many_operands = ONE_GRAPH_ONLY,
	.overrides_silently = true,
};

// `*start` is NODE_NONE if no option chooses it.
static bool find_start(const struct graph *graph, const struct options *opts, node_id *start,
                       struct error *err)
{
	const bool has_address = option_is_given("address");
	*start = has_address ? node_at_address(graph, opts->address) : opts->node;
	if (has_address && *start == NODE_NONE)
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
		return !option_is_given("bus") &&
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
	static struct options opts = {.node = NODE_NONE}; // its maps last as long as the program
	opts.input_path = heap_operand(options_parse(&program, argc, argv, &opts));
	opts.bus_url = bus_choose_url(opts.bus_url);
	struct error err = {0};
	if ((opts.keymap_path && !keymap_load(&keys, opts.keymap_path, &err)) ||
	    !screen_check(&err))
		return cli_fail(&err);
	AUTO(graph_free) struct graph *graph = rmem_open(opts.input_path, &err);
	return graph && explore(graph, &opts, &err) ? EXIT_SUCCESS : cli_fail(&err);
}
