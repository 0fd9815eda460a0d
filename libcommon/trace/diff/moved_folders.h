// Which file of the later trace is a file of the earlier, when the two ran from different folders.
//
// Two folders count as one if a named function or the entry script is at the same place under
// each, and the traces have no file in common under either. Files of one name in unrelated folders
// stay apart.
#pragma once

#include "libcommon/trace/profile.h"

struct moved_folders {
	struct str *files; // by the earlier profile's frame id: the later file, or else its own
	// The outermost pair that was used, for telling the user. Empty if none was.
	struct str before;
	struct str after;
	struct string_table paths; // owns those strings
};

// Both profiles keep the files of all frames.
struct moved_folders moved_folders_find(const struct profile *before, const struct profile *after);

void moved_folders_free(struct moved_folders *folders);
