// Findings about memory that no variable holds: the call stack, compiled code, and lost references.

#include "libcommon/heap/findings/rules.h"

// What is under one of the engine's own roots, such as {VM stack}.
static uint64_t root_bytes(const struct path_view *view, struct str name)
{
	const struct merged_path *paths = view->tree->paths;
	for (path_id path = paths[PATH_ROOT].first_child; path; path = paths[path].next_sibling)
		if (str_equal(paths[path].step.text, name))
			return view->totals[path].total_bytes;
	return 0;
}

// The function that has the most frames among some from the middle of the stack.
static struct str recursing_function(const struct heap_summary *summary)
{
	enum {
		SAMPLE = 64
	};
	const struct heap_call *calls = summary->calls + summary->call_count / 2;
	size_t best = 0;
	size_t most = 0;
	for (size_t i = 0; i < SAMPLE; i++) {
		size_t count = 0;
		for (size_t j = 0; j < SAMPLE; j++)
			count += str_equal(calls[i].function, calls[j].function);
		if (count > most ||
		    (count == most && str_compare(calls[i].function, calls[best].function) < 0)) {
			most = count;
			best = i;
		}
	}
	return calls[best].function;
}

void find_deep_recursion(struct rule_context *context)
{
	const struct heap_summary *summary = context->summary;
	if (summary->call_count < DEEP_STACK)
		return;
	const struct str function = rule_copy(context, recursing_function(summary));
	struct ranked_path frames = {PATH_ROOT, 0};
	const struct path_view *view = context->view;
	for (path_id path = view->tree->paths[PATH_ROOT].first_child; path;
	     path = view->tree->paths[path].next_sibling) {
		const struct path_totals *totals = &view->totals[path];
		const struct str step = view->tree->paths[path].step.text;
		if (context->graph->kinds[totals->example] == NODE_FRAME &&
		    str_starts_with(step, function) && totals->total_bytes >= frames.amount)
			frames = (struct ranked_path){path, totals->total_bytes};
	}

	const uint64_t depth = MAX(summary->call_count, summary->limit_depth);
	const uint64_t bytes = root_bytes(view, STR("{VM stack}")) + frames.amount;
	struct finding *finding = finding_new(context, "deep_recursion", function, bytes);
	finding_summarize(finding, "the call stack is %s deep, in %s, and holds %s",
	                  count_text(depth).text, function.data, rule_amount(context, bytes));
	finding_explain(finding, "A recursion has missed its end, or follows a cycle in its data.");
	finding_add_fact(finding, "function", function);
	finding_add_number(finding, "depth", depth);
	finding_advise(finding, "Check the condition that ends %s.", function.data);
	if (frames.path != PATH_ROOT)
		rule_claim(context, finding, frames.path, true);
}

void find_compiled_code(struct rule_context *context)
{
	struct kind_row code = context->analysis->stats.kinds[NODE_CODE];
	const uint64_t arena_bytes = root_bytes(context->view, STR("{compiler arena}"));
	const bool is_cached = code.bytes < arena_bytes / 8;
	code.bytes += arena_bytes;
	if (code.bytes < 2 * MIB || code.bytes < context->summary->live_bytes / 4)
		return;
	struct finding *finding = finding_new(context, "compiled_code", STR(""), code.bytes);
	finding->severity = MAX(finding->severity, is_cached ? SEVERITY_LOW : SEVERITY_MEDIUM);
	finding_summarize(finding, "compiling has taken %s", rule_amount(context, code.bytes));
	finding_add_number(finding, "count", code.count);
	finding_add_number(finding, "total_size", code.bytes);
	finding_add_number(finding, "arena_size", arena_bytes);
	if (is_cached) {
		finding_explain(finding, "Opcache has the code, but this run compiled it, and the "
		                         "compiler's scratch memory stays until the run ends.");
		finding_advise(finding, "Dump a later request, when opcache is warm.");
		return;
	}
	finding_explain(finding, "Opcache is off or full, or eval() or a repeated include keeps "
	                         "declaring classes and functions, which are never freed.");
	finding_advise(finding, "Turn opcache on (for a worker, opcache.enable_cli). "
	                        "heap-diff against a later dump shows if it grows.");
}

void find_unknown_holder(struct rule_context *context)
{
	const struct path_view *view = context->view;
	for (path_id path = view->tree->paths[PATH_ROOT].first_child; path;
	     path = view->tree->paths[path].next_sibling) {
		const struct path_totals *totals = &view->totals[path];
		if (totals->origin != NODE_UNKNOWN_HOLDER ||
		    !rule_is_notable(context, totals->retained_bytes))
			continue;
		const struct str type = rule_copy(context, path_contents(view, path));
		struct finding *finding =
			finding_new(context, "unknown_holder", STR(""), totals->retained_bytes);
		finding_summarize(finding,
		                  "%s values (%s) retain %s, and what holds them cannot be seen",
		                  count_text(totals->count).text, type.data,
		                  rule_amount(context, totals->retained_bytes));
		finding_explain(finding, "An extension keeps them in memory of its own, or has "
		                         "leaked references to them.");
		finding_add_number(finding, "count", totals->count);
		finding_add_fact(finding, "class_or_type", type);
		finding_advise(finding, "Find the extension that is given such values, and "
		                        "try its latest release.");
		rule_claim(context, finding, path, true);
	}
}
