// The resolver's functions: what lies at a frame's `func`, and what to call it.
#pragma once

#include "libcommon/zend/stack/resolver.h"

// `call_info` is that of the frame that runs it, and says whether it may be a temporary copy.
const struct resolved_function *functions_want(struct resolver *resolver, remote_addr addr,
                                               uint32_t call_info);

// After the resolver's queue has run, makes every wanted function ready.
void functions_finish(struct resolver *resolver);
