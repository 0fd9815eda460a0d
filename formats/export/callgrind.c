#include "formats/export/callgrind.h"

#include "libcommon/base/escape.h"
#include "libcommon/base/scan.h"
#include "libcommon/trace/call_graph.h"
#include "libcommon/trace/function_name.h"

#define NO_FRAME UINT32_MAX

// Readers know a function by its file and name, as written.
struct callgrind_function {
	uint32_t file;
	uint32_t name;
	uint32_t first_frame;
	bool is_defined;
};

struct callgrind_writer {
	const struct profile *profile;
	struct buffer *out;
	struct output *stream; // whose buffer `out` is, or NULL
	bool has_weights;

	struct string_table files;
	struct string_table names;
	struct string_table pairs; // of those two ids; its ids are the functions'
	struct callgrind_function *functions;
	// By frame, with the call graph's root after the last.
	uint32_t *function_ids;
	uint32_t *next_frames; // of the same function
	bool *is_file_defined;
	struct buffer shown;
};

// The format has no escapes, and no way to write an empty name.
static uint32_t intern_text(struct callgrind_writer *writer, struct string_table *table,
                            struct str text)
{
	scan_blanks(&text);
	writer->shown.len = 0;
	escape_add(&writer->shown, text.len > 0 ? text : STR("???"));
	return (uint32_t)string_table_intern(table, buffer_str(&writer->shown));
}

static const struct frame *frame_at(const struct callgrind_writer *writer, size_t id)
{
	static const struct frame root = {.function = {"<root>", sizeof("<root>") - 1}};
	return id < writer->profile->frames.count ? writer->profile->frames.by_id[id] : &root;
}

static void find_functions(struct callgrind_writer *writer)
{
	const size_t frame_count = writer->profile->frames.count + 1;
	writer->functions = xcalloc(frame_count, sizeof(*writer->functions));
	writer->function_ids = xcalloc(frame_count, sizeof(*writer->function_ids));
	writer->next_frames = xcalloc(frame_count, sizeof(*writer->next_frames));
	writer->is_file_defined = xcalloc(frame_count, sizeof(*writer->is_file_defined));
	AUTO(buffer_free) struct buffer name = {0};
	for (uint32_t id = 0; id < frame_count; id++) {
		const struct frame *frame = frame_at(writer, id);
		name.len = 0;
		function_add_name(frame, &name);
		const uint32_t pair[] = {intern_text(writer, &writer->files, frame->file),
		                         intern_text(writer, &writer->names, buffer_str(&name))};
		const size_t known = writer->pairs.count;
		const size_t function = string_table_intern(
			&writer->pairs, (struct str){(const char *)pair, sizeof(pair)});
		writer->function_ids[id] = (uint32_t)function;
		writer->next_frames[id] =
			function < known ? writer->functions[function].first_frame : NO_FRAME;
		writer->functions[function] = (struct callgrind_function){
			.file = pair[0], .name = pair[1], .first_frame = id};
	}
}

// `(N) text` the first time, and `(N)` afterwards.
static void add_reference(struct buffer *out, struct str field, uint32_t id, const struct str *text,
                          bool *is_defined)
{
	buffer_add_str(out, field);
	buffer_add_uint(out, id + 1);
	if (*is_defined) {
		buffer_add_str(out, STR(")\n"));
		return;
	}
	buffer_add_str(out, STR(") "));
	buffer_add_str(out, *text);
	buffer_add_char(out, '\n');
	*is_defined = true;
}

static void add_function(struct callgrind_writer *writer, uint32_t id, struct str file_field,
                         struct str name_field)
{
	struct callgrind_function *function = &writer->functions[id];
	add_reference(writer->out, file_field, function->file, &writer->files.by_id[function->file],
	              &writer->is_file_defined[function->file]);
	add_reference(writer->out, name_field, id, &writer->names.by_id[function->name],
	              &function->is_defined);
}

static void end_with_cost(const struct callgrind_writer *writer, struct amount cost)
{
	if (writer->has_weights) {
		buffer_add_char(writer->out, ' ');
		buffer_add_uint(writer->out, cost.weight);
	}
	buffer_add_char(writer->out, ' ');
	buffer_add_uint(writer->out, cost.count);
	buffer_add_char(writer->out, '\n');
	if (writer->stream)
		output_flush_unchecked(writer->stream);
}

static void write_function(struct callgrind_writer *writer, struct call_graph *graph, uint32_t id)
{
	struct buffer *out = writer->out;
	bool is_named = false;
	for (uint32_t frame = writer->functions[id].first_frame; frame != NO_FRAME;
	     frame = writer->next_frames[frame]) {
		size_t count;
		const struct call_graph_call *calls = call_graph_calls(graph, frame, &count);
		const struct amount self = call_graph_self(graph, frame);
		if (!is_named && (self.count > 0 || count > 0)) {
			add_function(writer, id, STR("\nfl=("), STR("fn=("));
			is_named = true;
		}
		// A minus sign would make the line relative to the one before.
		const uint64_t line = (uint64_t)MAX(frame_at(writer, frame)->line, 0);
		if (self.count > 0) {
			buffer_add_uint(out, line);
			end_with_cost(writer, self);
		}
		for (size_t i = 0; i < count; i++) {
			add_function(writer, calls[i].callee, STR("cfl=("), STR("cfn=("));
			buffer_add_str(out, STR("calls="));
			buffer_add_uint(out, calls[i].sightings);
			buffer_add_str(out, STR(" 0\n"));
			buffer_add_uint(out, line);
			end_with_cost(writer, calls[i].cost);
		}
	}
}

// callgrind_annotate takes `events:` for the header's last line.
static void add_header(struct callgrind_writer *writer)
{
	const struct profile *profile = writer->profile;
	struct buffer *out = writer->out;
	buffer_add_str(out, STR("# callgrind format\nversion: 1\n"
	                        "creator: pipespy " PIPESPY_VERSION "\n"));
	if (profile->samples > 0) {
		buffer_add_str(out, STR("desc: Clock: "));
		escape_add(out, buffer_str(&profile->clock));
		buffer_add_char(out, '\n');
	}
	if (profile->samples > 0 && !profile->is_of_calls && !profile->is_of_bytes &&
	    profile->min_period_us == profile->max_period_us)
		buffer_printf(out, "desc: Period: %u us\n", profile->period_us);
	buffer_add_str(out, STR("positions: line\nevents: "));
	if (writer->has_weights)
		buffer_add_str(out, profile->is_of_bytes ? STR("Bytes ") : STR("Microseconds "));
	buffer_add_str(out, profile->is_of_calls ? STR("Calls\n") : STR("Samples\n"));
}

static void write_profile(struct callgrind_writer writer)
{
	const struct profile *profile = writer.profile;
	writer.has_weights = !profile_counts_are_weights(profile);
	find_functions(&writer);
	AUTO(call_graph_free)
	struct call_graph *graph = call_graph_new(profile, writer.function_ids, writer.pairs.count);

	add_header(&writer);
	for (uint32_t id = 0; id < writer.pairs.count; id++)
		write_function(&writer, graph, id);
	buffer_add_str(writer.out, STR("\ntotals:"));
	end_with_cost(&writer, (struct amount){profile->matched, profile->weight});

	string_table_free(&writer.files);
	string_table_free(&writer.names);
	string_table_free(&writer.pairs);
	free(writer.functions);
	free(writer.function_ids);
	free(writer.next_frames);
	free(writer.is_file_defined);
	buffer_free(&writer.shown);
}

void callgrind_write(const struct profile *profile, struct output *out)
{
	write_profile(
		(struct callgrind_writer){.profile = profile, .out = &out->pending, .stream = out});
}

void callgrind_add(const struct profile *profile, struct buffer *out)
{
	write_profile((struct callgrind_writer){.profile = profile, .out = out});
}
