#include "cmd/heap-report/report.h"
#include "libcommon/heap/graph/retainers.h"
#include "libcommon/heap/graph/summary_fields.h"
#include "libcommon/heap/graph/summary_output.h"

static void add_records(struct json *json, const char *key, const struct fields *fields,
                        const void *records, size_t count)
{
	json_open_array(json, key);
	for (size_t i = 0; i < count; i++) {
		const char *record = (const char *)records + i * fields->record_size;
		json_open_object(json, NULL);
		for (const struct field *field = fields->items; field->name; field++) {
			const void *value = record + field->offset;
			if (field->is_text)
				json_string(json, field->name, *(const struct str *)value);
			else
				json_int(json, field->name, *(const int64_t *)value);
		}
		json_close_object(json);
	}
	json_close_array(json);
}

static void add_closures(struct json *json, const struct closures *closures)
{
	json_open_array(json, "closures");
	for (size_t i = 0; i < closures->count; i++) {
		const struct closure_row *row = &closures->rows[i];
		json_open_object(json, NULL);
		json_string(json, "file", row->file);
		json_uint(json, "line", row->line);
		json_uint(json, "count", row->count);
		json_uint(json, "retained_bytes", row->retained_bytes);
		json_close_object(json);
	}
	json_close_array(json);
}

static void add_census(struct json *json, const struct graph *graph, const struct census *census)
{
	json_open_array(json, "classes");
	for (size_t i = 0; i < census->class_count; i++) {
		const struct class_row *row = &census->classes[i];
		json_open_object(json, NULL);
		json_string(json, "class", row->name);
		json_uint(json, "count", row->count);
		json_uint(json, "shallow_bytes", row->shallow_bytes);
		json_uint(json, "retained_bytes", row->retained_bytes);
		if (row->source) {
			json_string(json, "file", graph_text(graph, row->source->file));
			json_uint(json, "line", row->source->line);
		}
		json_close_object(json);
	}
	json_close_array(json);

	json_open_array(json, "types");
	for (enum node_kind kind = 0; kind < NODE_KIND_COUNT; kind++) {
		if (census->kinds[kind].bytes == 0)
			continue;
		json_open_object(json, NULL);
		json_string(json, "type", str_from(node_kind_name(kind)));
		json_uint(json, "count", census->kinds[kind].count);
		json_uint(json, "bytes", census->kinds[kind].bytes);
		json_close_object(json);
	}
	json_close_array(json);
}

static void add_retainers(struct json *json, const struct path_view *view, size_t top)
{
	AUTO(retainers_free) struct retainers retainers = retainers_all(view, top);
	AUTO(buffer_free) struct buffer text = {0};
	json_open_array(json, "retainers");
	for (size_t i = 0; i < retainers.count; i++) {
		const path_id path = retainers.items[i].path;
		text.len = 0;
		path_add_text(&text, view->tree, path);
		json_open_object(json, NULL);
		json_string(json, "path", buffer_str(&text));
		json_uint(json, "retained_bytes", retainers.items[i].amount);
		json_uint(json, "count", view->totals[path].count);
		json_string(json, "type", path_contents(view, path));
		json_close_object(json);
	}
	json_close_array(json);
}

static void add_allocator(struct json *json, const struct heap_summary *summary)
{
	json_open_object(json, "allocator");
	json_uint(json, "chunk_count", summary->chunk_count);
	json_uint(json, "peak_chunk_count", summary->peak_chunk_count);
	json_uint(json, "cached_chunk_count", summary->cached_chunk_count);
	json_uint(json, "mostly_empty_chunk_count", summary->mostly_empty_chunk_count);
	json_uint(json, "free_page_bytes", summary->free_page_bytes);
	json_uint(json, "free_slot_bytes", summary->free_slot_bytes);
	add_records(json, "size_classes", &heap_size_class_fields, summary->size_classes,
	            summary->size_class_count);
	json_close_object(json);
}

void report_add_json(struct buffer *out, const struct heap_survey *survey,
                     const struct options *opts)
{
	const struct heap_summary *summary = &survey->graph->summary;
	AUTO(findings_free) struct findings findings = findings_find(survey);
	struct json json = {.out = out};
	json_open_object(&json, NULL);
	summary_add_json(&json, survey->graph);
	add_records(&json, "call_stack", &heap_call_fields, summary->calls, summary->call_count);
	json_open_array(&json, "findings");
	for (size_t i = 0; i < findings.count; i++)
		finding_add_json(&json, findings.items[i]);
	json_close_array(&json);
	add_retainers(&json, survey->view, opts->top);
	add_census(&json, survey->graph, &survey->census);
	add_closures(&json, &survey->closures);
	add_allocator(&json, summary);
	json_close_object(&json);
	buffer_add_char(out, '\n');
}
