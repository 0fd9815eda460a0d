#include "libcommon/zend/layout/layout.h"

static const struct layout layouts[] = {
#include "layouts.inc"
};

const struct layout *layout_find(uint32_t major, uint32_t minor)
{
	for (size_t i = 0; i < ARRAY_LENGTH(layouts); i++)
		if (layout_is_for(&layouts[i], major, minor))
			return &layouts[i];
	return NULL;
}

const char *layout_list_versions(const char *dot, struct buffer *text)
{
	for (size_t i = 0; i < ARRAY_LENGTH(layouts); i++)
		buffer_printf(text, "%s%u%s%u", i ? ", " : "", layouts[i].major, dot,
		              layouts[i].minor);
	return buffer_cstring(text);
}
