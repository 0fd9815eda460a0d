#include "formats/export/pprof_labels.h"

#include "formats/export/protobuf.h"
#include "libcommon/base/escape.h"
#include "libcommon/base/message.h"
#include "libcommon/base/scan.h"
#include "libcommon/trace/weight.h"

enum {
	SAMPLE_LABEL = 3,
	LABEL_KEY = 1,
	LABEL_STRING = 2,
	LABEL_NUMBER = 3,
	MAX_DEFAULT_VALUES = 1000,
};

// pprof prints a value as it is. Newlines and tabs are text, and cannot drive a terminal.
static void add_value(struct buffer *out, struct str text)
{
	size_t start = 0;
	for (size_t i = 0; i < text.len; i++) {
		if (text.data[i] == '\n' || text.data[i] == '\t') {
			escape_add(out, (struct str){text.data + start, i - start});
			buffer_add_char(out, text.data[i]);
			start = i + 1;
		}
	}
	escape_add(out, scan_skip(text, start));
}

static uint64_t intern(struct pprof_labels *labels, struct str shown)
{
	if (labels->strings.count == 0)
		string_table_intern(&labels->strings, STR(""));
	return string_table_intern(&labels->strings, shown);
}

uint64_t pprof_labels_string(struct pprof_labels *labels, struct str text)
{
	labels->shown.len = 0;
	escape_add(&labels->shown, text);
	return intern(labels, buffer_str(&labels->shown));
}

static uint64_t intern_value(struct pprof_labels *labels, struct str text)
{
	labels->shown.len = 0;
	add_value(&labels->shown, text);
	const size_t limit = labels->options->max_value_bytes;
	return intern(labels, utf8_cropped(buffer_str(&labels->shown), limit ? limit : SIZE_MAX));
}

static bool is_wanted(const struct pprof_label_options *options, struct str key)
{
	if (key.len == 0 || str_starts_with(key, STR("pprof::")))
		return false;
	if (!options->keys)
		return !str_equal(key, STR("mem")) && !str_equal(key, BYTES_KEY) &&
		       !str_equal(key, LIVE_BYTES_KEY) && !str_equal(key, STR("ts"));
	for (struct str rest = str_from(options->keys); rest.len > 0;)
		if (str_equal(scan_field(&rest, STR(",")), key))
			return true;
	return false;
}

static void keep(struct pprof_labels *labels, const struct annotation *items, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (!is_wanted(labels->options, items[i].key))
			continue;
		annotation_list_add(&labels->kept, items[i]);
		protobuf_add_bytes(&labels->key, LABEL_KEY, items[i].key);
		protobuf_add_bytes(&labels->key, LABEL_STRING, items[i].value);
	}
}

static void keep_field(struct pprof_labels *labels, struct str key, struct str value)
{
	if (value.len > 0)
		keep(labels, &(struct annotation){.key = key, .value = value}, 1);
}

// Clients can make routes endless, by asking for ever new paths, and so can code that builds SQL.
static void keep_limited(struct pprof_labels *labels, struct string_table *values, struct str key,
                         struct str value)
{
	const size_t known = values->count;
	const bool is_limited = !labels->options->keys && value.len > 0;
	const size_t id = is_limited ? string_table_intern(values, value) : 0;
	if (id == MAX_DEFAULT_VALUES && id == known)
		message_warn("after %d different %ss, new ones are labelled <other>; name the "
		             "labels in --keep-labels to keep every value",
		             MAX_DEFAULT_VALUES, key.data);
	keep_field(labels, key, id < MAX_DEFAULT_VALUES ? value : STR("<other>"));
}

static void keep_fields(struct pprof_labels *labels, const struct sample *sample)
{
	keep_field(labels, STR("state"), sample_state_name(sample->state));
	keep_limited(labels, &labels->routes, STR("route"), sample->served.route);
	if (sample->is_served && labels->options->keys) {
		labels->request.len = 0;
		served_request_add_id(&sample->served, &labels->request);
		keep_field(labels, STR("request"), buffer_str(&labels->request));
	}
	if (sample->call.kind != CALL_NONE) {
		labels->call.len = 0;
		call_add_text(&sample->call, &labels->call);
		keep_limited(labels, &labels->calls, STR("call"), buffer_str(&labels->call));
		keep_field(labels, STR("call_kind"), call_kind_name(sample->call.kind));
	}
}

static struct str encode(struct pprof_labels *labels)
{
	const struct annotation_list *fixed = &labels->options->fixed;
	for (size_t i = 0; i < fixed->count; i++)
		annotation_list_add(&labels->kept, fixed->items[i]);
	annotation_list_merge_keys(&labels->kept);

	AUTO(buffer_free) struct buffer fields = {0};
	AUTO(buffer_free) struct buffer label = {0};
	for (size_t i = 0; i < labels->kept.count; i++) {
		const struct annotation *item = &labels->kept.items[i];
		protobuf_add_number(&label, LABEL_KEY, pprof_labels_string(labels, item->key));
		// pprof's -tagfocus=pid=4121 finds only a numeric label.
		uint64_t pid;
		if (str_equal(item->key, STR("pid")) && scan_whole_number(item->value, &pid))
			protobuf_add_number(&label, LABEL_NUMBER, pid);
		else
			protobuf_add_number(&label, LABEL_STRING,
			                    intern_value(labels, item->value));
		protobuf_move(&fields, SAMPLE_LABEL, &label);
	}
	return arena_copy(&labels->arena, buffer_str(&fields));
}

uint32_t pprof_labels_of(struct pprof_labels *labels, const struct sample *sample)
{
	labels->kept.count = 0;
	labels->key.len = 0;
	buffer_reserve(&labels->key, 1);
	keep(labels, sample->metadata, sample->metadata_count);
	keep(labels, sample->annotations, sample->annotation_count);
	keep_fields(labels, sample);
	const bool has_pid = sample->has_pid && is_wanted(labels->options, STR("pid"));
	if (has_pid)
		protobuf_add_number(&labels->key, LABEL_NUMBER, sample->pid);

	const size_t known = labels->sets.count;
	const size_t id = string_table_intern(&labels->sets, buffer_str(&labels->key));
	if (id < known)
		return (uint32_t)id;

	AUTO(buffer_free) struct buffer pid = {0};
	if (has_pid) {
		buffer_add_uint(&pid, sample->pid);
		annotation_list_add(&labels->kept, (struct annotation){.key = STR("pid"),
		                                                       .value = buffer_str(&pid)});
	}
	RESERVE(labels->encoded, labels->encoded_capacity, id + 1);
	labels->encoded[id] = encode(labels);
	return (uint32_t)id;
}

size_t pprof_labels_bytes(const struct pprof_labels *labels)
{
	return string_table_bytes(&labels->strings) + string_table_bytes(&labels->sets) +
	       string_table_bytes(&labels->routes) + string_table_bytes(&labels->calls) +
	       labels->arena.bytes;
}

void pprof_labels_free(struct pprof_labels *labels)
{
	string_table_free(&labels->strings);
	string_table_free(&labels->sets);
	free(labels->encoded);
	arena_free(&labels->arena);
	annotation_list_free(&labels->kept);
	buffer_free(&labels->key);
	buffer_free(&labels->shown);
	buffer_free(&labels->request);
	buffer_free(&labels->call);
	string_table_free(&labels->routes);
	string_table_free(&labels->calls);
}
