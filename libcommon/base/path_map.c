#include "libcommon/base/path_map.h"

#include "libcommon/base/scan.h"

bool path_maps_add(struct path_maps *maps, const char *rule)
{
	if (rule[0] == '=' || !strchr(rule, '='))
		return false;
	maps->rules = xreallocarray(maps->rules, maps->count + 1, sizeof(*maps->rules));
	maps->rules[maps->count++] = rule;
	return true;
}

void path_maps_apply(const struct path_maps *maps, struct str path, struct buffer *out)
{
	size_t longest = 0;
	struct str replacement = {0};
	for (size_t i = 0; i < maps->count; i++) {
		struct str to = str_from(maps->rules[i]);
		const struct str from = scan_field(&to, STR("="));
		if (from.len > longest && str_starts_with(path, from)) {
			longest = from.len;
			replacement = to;
		}
	}
	buffer_add_str(out, replacement);
	buffer_add_str(out, scan_skip(path, longest));
}

void path_maps_free(struct path_maps *maps)
{
	free(maps->rules);
	*maps = (struct path_maps){0};
}
