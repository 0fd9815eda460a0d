#include "libcommon/screen/event.h"

#include "libcommon/base/macros.h"
#include "libcommon/base/scan.h"

enum {
	MOUSE_LEFT = 0,
	MOUSE_RIGHT = 2,
	MOUSE_MODIFIERS = 4 | 8 | 16,
	MOUSE_WHEEL_UP = 64,
	MOUSE_WHEEL_DOWN = 65,
	MAX_COORDINATE = 10000,
	// A terminal without SGR reports sends ESC [ M and three raw bytes, each raised by 32.
	OLD_MOUSE_LENGTH = 6,
	OLD_MOUSE_BIAS = 32,
};

static const struct {
	const char *other;
	const char *usual;
} spellings[] = {
	{"\033OA", KEYS_UP},    {"\033OB", KEYS_DOWN},  {"\033OC", KEYS_RIGHT},
	{"\033OD", KEYS_LEFT},  {"\033OH", KEYS_HOME},  {"\033[1~", KEYS_HOME},
	{"\033[7~", KEYS_HOME}, {"\033OF", KEYS_END},   {"\033[4~", KEYS_END},
	{"\033[8~", KEYS_END},  {"\033OM", KEYS_ENTER}, {"\n", KEYS_ENTER},
	{"\b", KEYS_BACKSPACE},
};

static size_t escape_length(struct str bytes)
{
	if (bytes.len < 2)
		return 0;
	if (bytes.data[1] == 'O')
		return bytes.len < 3 ? 0 : 3;
	if (bytes.data[1] != '[')
		return 1;
	if (str_starts_with(bytes, STR("\033[M")))
		return bytes.len < OLD_MOUSE_LENGTH ? 0 : OLD_MOUSE_LENGTH;
	for (size_t i = 2; i < bytes.len; i++) {
		if (bytes.data[i] == '\033')
			return i;
		if ((uint8_t)bytes.data[i] >= '@' || i == EVENT_MAX_KEY - 2)
			return i + 1;
	}
	return 0;
}

size_t event_length(struct str bytes)
{
	if (bytes.len == 0)
		return 0;
	const uint8_t first = (uint8_t)bytes.data[0];
	if (first == '\033')
		return escape_length(bytes);
	const size_t length = 1U + (first >= 0xc0) + (first >= 0xe0) + (first >= 0xf0);
	for (size_t i = 1; i < length; i++) {
		if (i == bytes.len)
			return 0;
		if (((uint8_t)bytes.data[i] & 0xc0) != 0x80)
			return i;
	}
	return length;
}

static struct screen_event mouse_event(uint64_t button, uint64_t column, uint64_t row)
{
	struct screen_event event = {.x = (int)MIN(column, MAX_COORDINATE) - 1,
	                             .y = (int)MIN(row, MAX_COORDINATE) - 1};
	button &= ~(uint64_t)MOUSE_MODIFIERS;
	event.kind = button == MOUSE_LEFT         ? EVENT_CLICK
	             : button == MOUSE_RIGHT      ? EVENT_RIGHT_CLICK
	             : button == MOUSE_WHEEL_UP   ? EVENT_WHEEL_UP
	             : button == MOUSE_WHEEL_DOWN ? EVENT_WHEEL_DOWN
	                                          : EVENT_NONE;
	return event;
}

static uint64_t old_mouse_field(char byte)
{
	return (uint8_t)(byte - OLD_MOUSE_BIAS);
}

struct screen_event event_decode(struct str bytes)
{
	if (bytes.len == OLD_MOUSE_LENGTH && str_starts_with(bytes, STR("\033[M")))
		return mouse_event(old_mouse_field(bytes.data[3]), old_mouse_field(bytes.data[4]),
		                   old_mouse_field(bytes.data[5]));
	if (scan_prefix(&bytes, STR("\033[<"))) {
		uint64_t button, column, row;
		const bool is_press =
			scan_number(&bytes, &button) && scan_prefix(&bytes, STR(";")) &&
			scan_number(&bytes, &column) && scan_prefix(&bytes, STR(";")) &&
			scan_number(&bytes, &row) && str_equal(bytes, STR("M"));
		return is_press ? mouse_event(button, column, row) : (struct screen_event){0};
	}
	for (size_t i = 0; i < ARRAY_LENGTH(spellings); i++)
		if (str_equal(bytes, str_from(spellings[i].other)))
			bytes = str_from(spellings[i].usual);
	struct screen_event event = {0};
	if (bytes.len > 0 && bytes.len < EVENT_MAX_KEY && bytes.data[0] != '\0') {
		event.kind = EVENT_KEY;
		memcpy(event.key, bytes.data, bytes.len);
	}
	return event;
}
