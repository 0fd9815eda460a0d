// A view of another space for following many pointers in one short look.
//
// Neighbouring reads share one system call, and an allowance bounds the work whatever the pointers
// lead to. It serves reads only.
#pragma once

#include "libcommon/space/space.h"

// `source` stays the caller's. Nothing can be read until there is an allowance.
struct space *cached_space_open(struct space *source);

// Drops what was read: the target may have run since.
void cached_space_forget(struct space *space);

// From now on, reads fail once they have asked for about so many bytes.
void cached_space_allow(struct space *space, size_t bytes);
