// A piece while it is being written. Its file can be read as it grows, under a longer name.
#pragma once

#include "cmd/rbt-split/folder.h"
#include "formats/rbt/rbt_writer.h"

struct piece_writer {
	struct piece *piece;
	struct folder *folder;
	struct buffer path;
	struct output *out;
	struct rbt_writer *rbt;
	bool write_failed;
};

// `facts` has the time and pid for its name.
bool piece_writer_start(struct piece_writer *writer, struct folder *folder,
                        const struct piece *facts, struct error *err);

bool piece_writer_add(struct piece_writer *writer, const struct sample *sample, struct error *err);

// See rbt_writer_keep_up().
bool piece_writer_keep_up(struct piece_writer *writer, int64_t *wake_ns, struct error *err);

// Ends the file, gives it its name and frees the writer. `writer->piece` becomes the caller's,
// whether or not that succeeds. After a failed write, the file has the samples that fitted.
bool piece_writer_finish(struct piece_writer *writer, struct error *err);
