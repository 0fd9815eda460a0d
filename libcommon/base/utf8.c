#include "libcommon/base/utf8.h"

#include "libcommon/base/scan.h"

// The smallest code point that needs 1, 2 and 3 continuation bytes.
static const uint32_t smallest[] = {0, 0x80, 0x800, 0x10000};

uint32_t utf8_next(struct str *text)
{
	const uint8_t lead = (uint8_t)text->data[0];
	*text = scan_skip(*text, 1);
	if (lead < 0x80)
		return lead;

	const size_t extra = lead >= 0xf0 ? 3 : lead >= 0xe0 ? 2 : 1;
	if (lead < 0xc0 || lead > 0xf4 || text->len < extra)
		return UTF8_INVALID;
	uint32_t code_point = lead & (0x3fU >> extra);
	for (size_t i = 0; i < extra; i++) {
		const uint8_t byte = (uint8_t)text->data[i];
		if ((byte & 0xc0) != 0x80)
			return UTF8_INVALID;
		code_point = code_point << 6 | (byte & 0x3fU);
	}
	if (code_point < smallest[extra] || code_point >= UTF8_INVALID ||
	    utf8_is_surrogate(code_point))
		return UTF8_INVALID;
	*text = scan_skip(*text, extra);
	return code_point;
}

void utf8_add(struct buffer *out, uint32_t code_point)
{
	static const uint8_t lead_marks[] = {0, 0xc0, 0xe0, 0xf0};
	size_t extra = ARRAY_LENGTH(smallest) - 1;
	while (code_point < smallest[extra])
		extra--;
	buffer_add_char(out, (char)(lead_marks[extra] | code_point >> (6 * extra)));
	while (extra-- > 0)
		buffer_add_char(out, (char)(0x80 | (code_point >> (6 * extra) & 0x3f)));
}
