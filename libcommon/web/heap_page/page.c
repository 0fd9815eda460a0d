// Fills in the blanks of page.html.

#include "libcommon/web/heap_page/browser/hashes.h"
#include "libcommon/web/heap_page/first_data.h"

enum {
	LIVE_ITEMS = 3000,
	BYTES_AN_ITEM = 230,
	LEAST_ALLOWANCE = 1 << 20,
};

static const unsigned char markup[] = {
#include "libcommon/web/heap_page/browser/page.html.inc"
};

static const unsigned char style[] = {
#include "libcommon/web/heap_page/browser/page.css.inc"
};

static const unsigned char script[] = {
#include "libcommon/web/heap_page/browser/joined.js.inc"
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

// Long names make a page of fewer items, not a larger one.
static void add_data(struct buffer *out, struct viz *viz, const struct viz_page_options *opts)
{
	const size_t usual = opts->is_live ? LIVE_ITEMS : VIZ_DEFAULT_ITEMS;
	size_t max_items = opts->max_items ? opts->max_items : usual;
	const size_t allowance = MAX(max_items * BYTES_AN_ITEM, LEAST_ALLOWANCE);
	AUTO(buffer_free) struct buffer data = {0};
	for (const size_t start = out->len;; max_items /= 2) {
		data.len = 0;
		out->len = start;
		viz_add_first_data(&data, viz, opts, max_items);
		add_inert(out, buffer_str(&data));
		if (out->len - start <= allowance || max_items == 0)
			return;
	}
}

void viz_add_page(struct buffer *out, struct viz *viz, const struct viz_page_options *opts)
{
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
	add_data(out, viz, opts);
	add_until(out, &rest, STR("/*{{script}}*/"));
	buffer_add(out, script, sizeof(script));
	buffer_add_str(out, rest);
}
