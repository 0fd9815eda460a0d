// A copy of the texts that a library's struct points to, for offset_search(). The struct itself may
// be gone a microsecond after its call.
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/kernel/exact/shared.h"

// All zeros is empty, and so is one whose buffer's length is set to 0.
struct searched_struct {
	struct buffer members;
	uint8_t slot;
	uint16_t found[RULE_MAX_OFFSETS]; // or 0; copies keep coming until the program has heard
};

void searched_struct_add(struct searched_struct *copy, const struct member_event *event);

// The offset, or RULE_OFFSET_UNKNOWN. With one, `text` is what the struct has there.
uint16_t searched_struct_search(struct searched_struct *copy, struct str *text);
