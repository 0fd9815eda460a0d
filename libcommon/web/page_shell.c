#include "libcommon/web/page_shell.h"

#include "libcommon/base/scan.h"

// Without a "<", nothing in JSON can end its element or open a comment.
#define ESCAPED_BRACKET STR("\\u003c")

size_t page_shell_data_size(struct str json)
{
	size_t size = 0;
	for (size_t i = 0; i < json.len; i++)
		size += json.data[i] == '<' ? ESCAPED_BRACKET.len : 1;
	return size;
}

void page_shell_add(struct buffer *out, const struct page_shell *shell, struct str json)
{
	struct str rest = shell->markup;
	buffer_add_str(out, scan_field(&rest, STR("{{policy}}")));
	buffer_printf(out,
	              "default-src 'none'; script-src '%s'; style-src '%s'; connect-src '%s'; "
	              "img-src data:; base-uri 'none'; form-action 'none'; "
	              "require-trusted-types-for 'script'",
	              shell->script_hash, shell->style_hash, shell->is_live ? "self" : "none");
	buffer_add_str(out, scan_field(&rest, STR("/*{{style}}*/")));
	buffer_add_str(out, shell->style);
	buffer_add_str(out, scan_field(&rest, STR("{{data}}")));
	for (size_t i = 0; i < json.len; i++) {
		if (json.data[i] == '<')
			buffer_add_str(out, ESCAPED_BRACKET);
		else
			buffer_add_char(out, json.data[i]);
	}
	buffer_add_str(out, scan_field(&rest, STR("/*{{script}}*/")));
	buffer_add_str(out, shell->script);
	buffer_add_str(out, rest);
}
