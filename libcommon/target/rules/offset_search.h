// Where a library keeps a text in a struct that it does not publish. That differs from build to
// build, so it is found by its shape.
#pragma once

#include "libcommon/space/space.h"

// For the slot and the struct that a machine has sought. RULE_OFFSET_UNKNOWN unless just one place
// fits, which in a handle of libcurl needs version 7.62 and a transfer that has begun.
uint16_t offset_search(struct space *space, uint8_t slot, remote_addr base);

// How many words of the struct that looks at.
uint16_t offset_search_words(uint8_t slot);
