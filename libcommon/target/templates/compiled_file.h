// What a template's compiled file on disk says of it, for a frame that no stack reading explains.
#pragma once

#include "libcommon/target/target.h"
#include "libcommon/target/templates/template.h"
#include "libcommon/trace/frame.h"

// Has no lines if either file is out of reach. `compiled_id` is then left as it was.
struct template *compiled_file_read_view(const struct process *process, struct str path,
                                         struct str compiled_path, struct file_id *compiled_id);

// Whether compiled_file_learn() may find more than template_frame_recall() has.
bool compiled_file_is_due(struct template_cache *cache, const struct frame *frame);

// Finds that frame's template for template_frame_recall(). It gets lines only if PHP cannot be
// running an earlier version. Without `php`, the files are looked for as `process` sees them.
void compiled_file_learn(struct template_cache *cache, const struct frame *frame,
                         const struct process *process, const struct interpreter *php);
