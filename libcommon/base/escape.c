#include "libcommon/base/escape.h"

#include <stdio.h>

#include "libcommon/base/scan.h"

static const char lettered[] = {'\n', '\r', '\t', '\\'};
static const char letters[] = {'n', 'r', 't', '\\'};

struct escape escape_of(uint32_t code_point, char first_byte)
{
	struct escape escape;
	const char *found = memchr(lettered, first_byte, sizeof(lettered));
	if (found)
		snprintf(escape.text, sizeof(escape.text), "\\%c", letters[found - lettered]);
	else if (code_point < 0x80 || code_point >= UTF8_INVALID)
		snprintf(escape.text, sizeof(escape.text), "\\x%02x", (uint8_t)first_byte);
	else if (code_point <= 0xffff)
		snprintf(escape.text, sizeof(escape.text), "\\u%04x", code_point);
	else
		snprintf(escape.text, sizeof(escape.text), "\\u{%x}", code_point);
	return escape;
}

static void add(struct buffer *out, struct str text, bool doubles_backslashes)
{
	struct str plain = {text.data, 0};
	while (text.len > 0) {
		const char first_byte = text.data[0];
		const uint32_t code_point = utf8_next(&text);
		if (escape_is_needed(code_point) || (doubles_backslashes && code_point == '\\')) {
			buffer_add_str(out, plain);
			buffer_add_str(out, str_from(escape_of(code_point, first_byte).text));
			plain.data = text.data;
		}
		plain.len = (size_t)(text.data - plain.data);
	}
	buffer_add_str(out, plain);
}

void escape_add(struct buffer *out, struct str text)
{
	add(out, text, false);
}

void escape_add_reversibly(struct buffer *out, struct str text)
{
	add(out, text, true);
}

// Removes `start` and that many hexadecimal digits, if the text begins with them.
static bool take_code(struct str *text, struct str start, size_t digits, uint32_t *code)
{
	struct str rest = *text;
	uint64_t value;
	if (!scan_prefix(&rest, start) || rest.len < digits ||
	    !scan_whole_hex((struct str){rest.data, digits}, &value))
		return false;
	*code = (uint32_t)value;
	*text = scan_skip(rest, digits);
	return true;
}

void escape_add_undone(struct buffer *out, struct str text)
{
	while (text.len > 0) {
		const char *letter = text.len > 1 && text.data[0] == '\\'
		                             ? memchr(letters, text.data[1], sizeof(letters))
		                             : NULL;
		uint32_t code;
		if (take_code(&text, STR("\\x"), 2, &code)) {
			buffer_add_char(out, (char)code);
		} else if (take_code(&text, STR("\\u"), 4, &code)) {
			utf8_add(out, code);
		} else {
			buffer_add(out, letter ? &lettered[letter - letters] : text.data, 1);
			text = scan_skip(text, letter ? 2 : 1);
		}
	}
}
