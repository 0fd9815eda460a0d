// What users are likely to mistake for a trace, and what to tell them.
#pragma once

#include <stdbool.h>

#include "libcommon/base/str.h"

// Returns the message of the first format whose magic `starts_with` accepts, or NULL.
const char *other_formats_find(bool (*starts_with)(void *context, struct str magic), void *context);
