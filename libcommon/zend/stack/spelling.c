#include "libcommon/zend/stack/spelling.h"

#include <inttypes.h>

void spell_function(struct buffer *out, struct str class, int64_t class_line, struct str name,
                    int64_t line)
{
	buffer_add_str(out, class);
	if (class_line != FRAME_NO_LINE && str_ends_with(class, STR("@anonymous")))
		buffer_printf(out, ":%" PRId64, class_line);
	if (class.len > 0)
		buffer_add_str(out, STR("::"));
	buffer_add_str(out, name);
	if (line == FRAME_NO_LINE)
		return;
	// Before 8.4 all closures have one name, and a ranking by name would merge them.
	if (str_ends_with(name, CLOSURE_NAME)) {
		out->data[out->len - 1] = ':';
		buffer_add_int(out, line);
		buffer_add_char(out, '}');
	} else if (str_starts_with(name, STR("{closure:")) && !str_ends_with(name, STR("}"))) {
		// In an anonymous class, PHP 8.4's name has a NUL before the line.
		buffer_printf(out, ":%" PRId64 "}", line);
	}
}
