// A layout as a list of named numbers, and whether those make sense together.
#pragma once

#include "libcommon/base/error.h"
#include "libcommon/zend/layout/layout.h"

enum {
#define COUNT_FIELD(name, expression) LAYOUT_INDEX_##name,
	LAYOUT_FIELDS(COUNT_FIELD)
#undef COUNT_FIELD
	LAYOUT_FIELD_COUNT
};

struct layout_field {
	const char *name;
	size_t offset; // in struct layout
};

extern const struct layout_field layout_fields[LAYOUT_FIELD_COUNT];

// Readers index their copies of PHP's structures by a layout's numbers, and this is what makes
// that safe. It does not tell whether the layout fits a process: see self_check.h.
bool layout_check(const struct layout *layout, struct error *err);
