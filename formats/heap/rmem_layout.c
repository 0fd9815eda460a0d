#include "formats/heap/rmem_layout.h"

#include "libcommon/base/byte_reader.h"
#include "libcommon/heap/graph/summary_fields.h"

enum {
	MAX_RECORDS = 1 << 22,
};

const struct rmem_section_type rmem_section_types[RMEM_SECTION_COUNT] = {
	[RMEM_SUMMARY] = {"summary", 1},
	[RMEM_CALLS] = {"calls", 1},
	[RMEM_SIZE_CLASSES] = {"size_classes", 1},
	[RMEM_KINDS] = {"node_kind", sizeof(uint8_t)},
	[RMEM_NAMES] = {"node_name", sizeof(text_id)},
	[RMEM_ADDRESSES] = {"node_address", sizeof(uint64_t)},
	[RMEM_SIZES] = {"node_size", sizeof(uint32_t)},
	[RMEM_SIZES_HIGH] = {"node_size_hi", sizeof(uint8_t)},
	[RMEM_RETAINED] = {"node_retained", sizeof(uint32_t)},
	[RMEM_RETAINED_HIGH] = {"node_retained_hi", sizeof(uint8_t)},
	[RMEM_DOMINATORS] = {"node_dominator", sizeof(node_id)},
	[RMEM_PATH_EDGES] = {"node_path_edge", sizeof(edge_id)},
	[RMEM_FIRST_EDGES] = {"node_first_edge", sizeof(edge_id)},
	[RMEM_TARGETS] = {"edge_target", sizeof(node_id)},
	[RMEM_EDGE_KINDS] = {"edge_kind", sizeof(uint8_t)},
	[RMEM_LABELS] = {"edge_label", sizeof(uint32_t)},
	[RMEM_TABLES] = {"tables", sizeof(struct graph_table)},
	[RMEM_STRINGS] = {"strings", sizeof(struct graph_string)},
	[RMEM_SOURCES] = {"sources", sizeof(struct graph_source)},
	[RMEM_TEXT_STARTS] = {"text_start", sizeof(uint32_t)},
	[RMEM_TEXT_BYTES] = {"text_bytes", 1},
	[RMEM_CHECKSUM] = {"checksum", RMEM_CHECKSUM_SIZE},
};

static const struct fields *const record_fields[RMEM_RECORD_SECTIONS] = {
	[RMEM_SUMMARY] = &heap_summary_fields,
	[RMEM_CALLS] = &heap_call_fields,
	[RMEM_SIZE_CLASSES] = &heap_size_class_fields,
};

static void encode_records(struct buffer *sections, enum rmem_section section, const void *records,
                           size_t count)
{
	const struct fields *fields = record_fields[section];
	AUTO(buffer_free) struct buffer pairs = {0};
	for (size_t i = 0; i < count; i++) {
		const char *record = (const char *)records + i * fields->record_size;
		pairs.len = 0;
		for (const struct field *field = fields->items; field->name; field++) {
			const char *value = record + field->offset;
			buffer_add_counted(&pairs, str_from(field->name));
			buffer_add_counted(&pairs, field->is_text
			                                   ? *(const struct str *)value
			                                   : (struct str){value, sizeof(uint64_t)});
		}
		buffer_add_counted(&sections[section], buffer_str(&pairs));
	}
}

void rmem_summary_encode(const struct heap_summary *summary,
                         struct buffer sections[RMEM_RECORD_SECTIONS])
{
	encode_records(sections, RMEM_SUMMARY, summary, 1);
	encode_records(sections, RMEM_CALLS, summary->calls, summary->call_count);
	encode_records(sections, RMEM_SIZE_CLASSES, summary->size_classes,
	               summary->size_class_count);
}

static bool decode_record(struct str bytes, const struct fields *fields, char *record)
{
	memset(record, 0, fields->record_size);
	struct byte_reader reader = {.rest = bytes};
	while (reader.rest.len > 0) {
		const struct str key = bytes_counted(&reader);
		const struct str value = bytes_counted(&reader);
		const struct field *field = fields->items;
		while (field->name && !str_equal(str_from(field->name), key))
			field++;
		if (!field->name)
			continue;
		if (field->is_text)
			memcpy(record + field->offset, &value, sizeof(value));
		else if (value.len == sizeof(uint64_t))
			memcpy(record + field->offset, value.data, value.len);
		else
			return false;
	}
	return reader.fault == BYTES_OK;
}

// Returns NULL if they are malformed.
static void *decode_records(const struct rmem_rows *sections, enum rmem_section section,
                            struct arena *arena, size_t *count)
{
	const struct str bytes = {sections[section].data, sections[section].count};
	struct byte_reader reader = {.rest = bytes};
	for (*count = 0; reader.rest.len > 0; ++*count)
		bytes_counted(&reader);
	if (reader.fault != BYTES_OK || *count > MAX_RECORDS)
		return NULL;

	const struct fields *fields = record_fields[section];
	char *records = arena_alloc(arena, (*count + 1) * fields->record_size);
	reader.rest = bytes;
	for (size_t i = 0; i < *count; i++)
		if (!decode_record(bytes_counted(&reader), fields,
		                   records + i * fields->record_size))
			return NULL;
	return records;
}

bool rmem_summary_decode(const struct rmem_rows sections[RMEM_RECORD_SECTIONS],
                         struct heap_summary *summary, struct arena *arena)
{
	size_t count;
	const struct heap_summary *decoded = decode_records(sections, RMEM_SUMMARY, arena, &count);
	if (!decoded || count != 1)
		return false;
	*summary = *decoded;
	summary->calls = decode_records(sections, RMEM_CALLS, arena, &summary->call_count);
	summary->size_classes =
		decode_records(sections, RMEM_SIZE_CLASSES, arena, &summary->size_class_count);
	return summary->calls && summary->size_classes;
}
