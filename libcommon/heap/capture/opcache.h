// The used part of opcache's shared memory.
//
// A process's page map cannot tell it, because other processes fill that memory too, and reading
// a page that nobody has used makes the kernel allocate it. So we ask opcache's own records. They
// are in no installed header, and are recognised by their shape.
#pragma once

#include "libcommon/space/ranges.h"

// Whether it is shared memory of a kind that opcache uses.
bool opcache_may_use(const struct mapping *mapping);

// False, adding nothing, if opcache's records are in none of the mappings.
bool opcache_add_used(struct space *space, const struct mapping_list *mappings,
                      struct ranges *into);
