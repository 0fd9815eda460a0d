#include "libcommon/web/page_shell.h"

// Without a "<", nothing in JSON can end its element or open a comment.
#define ESCAPED_BRACKET STR("\\u003c")

// Adds the markup up to the blank, and steps over that.
static void add_until(struct buffer *out, struct str *rest, struct str blank)
{
	const char *found = memmem(rest->data, rest->len, blank.data, blank.len);
	const size_t len = found ? (size_t)(found - rest->data) : rest->len;
	const size_t used = MIN(len + blank.len, rest->len);
	buffer_add(out, rest->data, len);
	*rest = (struct str){rest->data + used, rest->len - used};
}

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
	add_until(out, &rest, STR("{{policy}}"));
	buffer_printf(out,
	              "default-src 'none'; script-src '%s'; style-src '%s'; connect-src '%s'; "
	              "img-src data:; base-uri 'none'; form-action 'none'; "
	              "require-trusted-types-for 'script'",
	              shell->script_hash, shell->style_hash, shell->is_live ? "self" : "none");
	add_until(out, &rest, STR("/*{{style}}*/"));
	buffer_add_str(out, shell->style);
	add_until(out, &rest, STR("{{data}}"));
	for (size_t i = 0; i < json.len; i++) {
		if (json.data[i] == '<')
			buffer_add_str(out, ESCAPED_BRACKET);
		else
			buffer_add_char(out, json.data[i]);
	}
	add_until(out, &rest, STR("/*{{script}}*/"));
	buffer_add_str(out, shell->script);
	buffer_add_str(out, rest);
}
