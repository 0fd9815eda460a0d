// Fills in the blanks of page.html.

#include "libcommon/viz/data.h"
#include "libcommon/viz/web/hashes.h"

static const unsigned char markup[] = {
#include "libcommon/viz/web/page.html.inc"
};

static const unsigned char style[] = {
#include "libcommon/viz/web/page.css.inc"
};

static const unsigned char script[] = {
#include "libcommon/viz/web/joined.js.inc"
};

// Adds the markup up to the blank, and steps over that.
static void add_until(struct buffer *out, struct str *rest, struct str blank)
{
	const char *found = memmem(rest->data, rest->len, blank.data, blank.len);
	const size_t len = found ? (size_t)(found - rest->data) : rest->len;
	const size_t used = MIN(len + blank.len, rest->len);
	buffer_add(out, rest->data, len);
	*rest = (struct str){rest->data + used, rest->len - used};
}

// Without a "<", nothing in JSON can end its element or open a comment.
static void add_inert(struct buffer *out, struct str json)
{
	for (size_t i = 0; i < json.len; i++) {
		if (json.data[i] == '<')
			buffer_add_str(out, STR("\\u003c"));
		else
			buffer_add_char(out, json.data[i]);
	}
}

void viz_add_page(struct buffer *out, struct viz *viz, const struct viz_page_options *opts)
{
	AUTO(buffer_free) struct buffer data = {0};
	viz_add_first_data(&data, viz, opts);

	struct str rest = {(const char *)markup, sizeof(markup)};
	add_until(out, &rest, STR("{{policy}}"));
	buffer_printf(out,
	              "default-src 'none'; script-src '%s'; style-src '%s'; connect-src '%s'; "
	              "img-src data:; base-uri 'none'; form-action 'none'; "
	              "require-trusted-types-for 'script'",
	              PAGE_SCRIPT_HASH, PAGE_STYLE_HASH, opts->is_live ? "self" : "none");
	add_until(out, &rest, STR("/*{{style}}*/"));
	buffer_add(out, style, sizeof(style));
	add_until(out, &rest, STR("{{data}}"));
	add_inert(out, buffer_str(&data));
	add_until(out, &rest, STR("/*{{script}}*/"));
	buffer_add(out, script, sizeof(script));
	buffer_add_str(out, rest);
}
