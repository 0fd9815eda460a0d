#include "libcommon/screen/prompt.h"

#include <stdio.h>

#define CTRL_U "\025"
#define CTRL_W "\027"

void prompt_open(struct prompt *prompt, const char *label, const char *text)
{
	struct prompt opened = {.label = label};
	snprintf(opened.text, sizeof(opened.text), "%s", text);
	*prompt = opened;
}

enum prompt_result prompt_handle(struct prompt *prompt, const struct screen_event *event)
{
	if (event->kind != EVENT_KEY)
		return PROMPT_UNCHANGED;
	const bool accepts = event_is_key(event, KEYS_ENTER);
	if (accepts || event_is_key(event, KEYS_ESCAPE) || event_is_key(event, KEYS_CTRL_C)) {
		prompt->label = NULL;
		return accepts ? PROMPT_ACCEPTED : PROMPT_CANCELLED;
	}

	char *text = prompt->text;
	size_t len = strlen(text);
	const size_t key_len = strlen(event->key);
	if (event_is_key(event, KEYS_BACKSPACE)) {
		while (len > 0 && ((uint8_t)text[--len] & 0xc0) == 0x80)
			continue;
	} else if (event_is_key(event, CTRL_W)) {
		while (len > 0 && text[--len] != ' ')
			continue;
	} else if (event_is_key(event, CTRL_U)) {
		len = 0;
	} else if ((uint8_t)event->key[0] >= ' ' && len + key_len < sizeof(prompt->text)) {
		memcpy(text + len, event->key, key_len + 1);
		len += key_len;
	} else {
		return PROMPT_UNCHANGED;
	}
	text[len] = '\0';
	return PROMPT_EDITED;
}

void prompt_draw(const struct prompt *prompt, struct rect line)
{
	draw_fill(line, INK_BAR, " ");
	draw_printf(&line, INK_BAR_KEY, " %s ", prompt->label);
	const int kept = rect_take_right(&line, 1).width;
	draw_cropped(&line, INK_BAR, str_from(prompt->text), DISPLAY_KEEP_END);
	line.width = kept;
	draw_fill(line, INK_BAR_KEY, draw_symbol("█", "_"));
}
