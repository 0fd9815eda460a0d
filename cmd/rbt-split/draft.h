// A piece while it is being written. Its file can be read as it grows, under a longer name.
#pragma once

#include "cmd/rbt-split/folder.h"
#include "formats/rbt/rbt_writer.h"

struct draft {
	struct piece *piece;
	struct folder *folder;
	struct buffer path;
	struct output *out;
	struct rbt_writer *writer;
	bool write_failed;
};

// `facts` has the time and pid for its name.
bool draft_start(struct draft *draft, struct folder *folder, const struct piece *facts,
                 struct error *err);

bool draft_add(struct draft *draft, const struct sample *sample, struct error *err);

// See rbt_writer_keep_up().
bool draft_keep_up(struct draft *draft, int64_t *wake_ns, struct error *err);

// Ends the file, gives it its name and frees the draft. `draft->piece` becomes the caller's,
// whether or not that succeeds. After a failed write, the file has the samples that fitted.
bool draft_finish(struct draft *draft, struct error *err);
