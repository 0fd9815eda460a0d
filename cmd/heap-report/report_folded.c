// Bytes by path, a step to a frame. The lines add up to the live bytes.

#include "cmd/heap-report/report.h"
#include "libcommon/base/escape.h"
#include "libcommon/heap/graph/paths.h"

static void add_frames(struct buffer *out, const struct path_tree *tree, path_id path)
{
	path_id steps[PATH_MAX_DEPTH];
	size_t count = 0;
	for (path_id at = path; at != PATH_ROOT; at = tree->paths[at].parent)
		steps[count++] = at;
	while (count-- > 0) {
		const size_t start = out->len;
		step_add_text(out, tree->paths[steps[count]].step,
		              tree->paths[steps[count]].repeats);
		for (size_t i = start; i < out->len; i++)
			if (out->data[i] == ';')
				out->data[i] = ':';
		// A scope alone, as in `$closure::$item`, is not a frame.
		if (count > 0 && !str_equal(tree->paths[steps[count]].step.text, STR("::")))
			buffer_add_char(out, ';');
	}
	path_add_ending(out, tree, path);
}

static void end_line(struct buffer *out, uint64_t bytes)
{
	buffer_add_char(out, ' ');
	buffer_add_uint(out, bytes);
	buffer_add_char(out, '\n');
}

void report_add_folded(struct buffer *out, const struct graph *graph)
{
	AUTO(path_tree_free) struct path_tree *tree = path_tree_new(&graph, 1);
	AUTO(buffer_free) struct buffer frames = {0};
	for (path_id path = 0; path < tree->count; path++) {
		const uint64_t bytes = tree->views[0].totals[path].own_bytes;
		if (bytes == 0)
			continue;
		frames.len = 0;
		add_frames(&frames, tree, path);
		escape_add(out, buffer_str(&frames));
		end_line(out, bytes);
	}
	if (graph->summary.unexplained_bytes > 0) {
		buffer_add_str(out, STR("{unexplained}"));
		end_line(out, graph->summary.unexplained_bytes);
	}
}
