// The fields of the summary's structs by name, for the formats that list them all.
#pragma once

#include "libcommon/heap/graph/summary.h"

struct field {
	const char *name; // part of the .rmem format; NULL ends the list
	size_t offset;
	bool is_text; // a struct str, and otherwise a 64-bit integer
};

struct fields {
	const struct field *items;
	size_t record_size;
};

extern const struct fields heap_summary_fields;
extern const struct fields heap_call_fields;
extern const struct fields heap_size_class_fields;
