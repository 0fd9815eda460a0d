// A view of another space that holds still, for following millions of pointers in no order. Each
// page is read once and kept, up to a gigabyte of them. It serves reads only.
#pragma once

#include "libcommon/space/space.h"

// `source` stays the caller's.
struct space *kept_pages_open(struct space *source);
