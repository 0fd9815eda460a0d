// The events that an .rbt writer has made and not yet written, and the strings of their segment.
#pragma once

#include "formats/rbt/rbt.h"
#include "libcommon/base/string_table.h"

// Set `out`, and leave the rest zero.
struct rbt_events {
	struct buffer *out;
	bool is_sample_held; // by whoever reads the events so far
	struct string_table strings;
	struct buffer string_fields;
};

static inline void rbt_put_head(struct rbt_events *events, enum rbt_type type, uint64_t value)
{
	if (rbt_closes_sample((uint8_t)type))
		events->is_sample_held = rbt_is_sample((uint8_t)type);
	buffer_add_char(events->out, (char)type);
	buffer_add_varint(events->out, value);
}

// Leaves `fields` empty.
static inline void rbt_put_event(struct rbt_events *events, enum rbt_type type,
                                 struct buffer *fields)
{
	rbt_put_head(events, type, fields->len);
	buffer_add_str(events->out, buffer_str(fields));
	fields->len = 0;
}

// Adds the string's id to `fields`, after defining it if it is new.
static inline void rbt_add_string(struct rbt_events *events, struct buffer *fields, struct str text)
{
	const size_t next_id = events->strings.count;
	const size_t id = string_table_intern(&events->strings, text);
	if (id == next_id) {
		buffer_add_varint(&events->string_fields, id);
		buffer_add_str(&events->string_fields, text);
		rbt_put_event(events, RBT_STRING_DEF, &events->string_fields);
	}
	buffer_add_varint(fields, id);
}
