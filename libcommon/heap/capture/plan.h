// Which memory goes into a dump.
//
// What never moves is found once, while the process runs. The rest is found by plan_update(),
// which is quick enough to be repeated inside a pause.
#pragma once

#include "libcommon/space/image.h"
#include "libcommon/zend/allocator.h"
#include "libcommon/zend/interpreter.h"

struct plan_options {
	bool exclude_heap;   // of what malloc() gave, keep only the engine's own data
	bool include_binary; // keep the code and constants of PHP and its extensions too
};

// All zeros is ready for plan_prepare().
struct plan {
	struct build_id build_id;
	// As of the last update.
	struct mapping_list mappings;
	struct ranges ranges; // merged

	const struct interpreter *php;
	struct plan_options options;
	struct allocator allocator;
	struct ranges segments;
	struct ranges built_ins;
};

// `php` must outlive the plan.
bool plan_prepare(struct plan *plan, const struct interpreter *php, struct plan_options options,
                  struct error *err);

// `pagemap_fd` is that of a live process, or -1.
bool plan_update(struct plan *plan, int pagemap_fd, struct error *err);

void plan_free(struct plan *plan);
DEFINE_AUTO_VALUE(struct plan, plan_free)
