// --path-map FROM=TO: where files are that a process knew under another name.
#pragma once

#include "libcommon/base/buffer.h"

// All zeros changes nothing.
struct path_maps {
	const char **rules;
	size_t count;
};

// Returns false unless the rule is FROM=TO, where TO may be empty. It must outlive the maps.
bool path_maps_add(struct path_maps *maps, const char *rule);

// Adds the path, with the longest FROM that it starts with replaced by its TO.
void path_maps_apply(const struct path_maps *maps, struct str path, struct buffer *out);

void path_maps_free(struct path_maps *maps);
