#include "cmd/rbt-split/draft.h"

#include <stdio.h>

bool draft_start(struct draft *draft, struct folder *folder, const struct piece *facts,
                 struct error *err)
{
	*draft = (struct draft){.piece = folder_name_piece(folder, facts), .folder = folder};
	buffer_printf(&draft->path, "%s" UNFINISHED_SUFFIX, draft->piece->path);
	draft->out = output_open(buffer_cstring(&draft->path), err);
	if (!draft->out) {
		free(draft->piece);
		buffer_free(&draft->path);
		return false;
	}
	draft->writer = rbt_writer_new(draft->out);
	return true;
}

// Takes and returns whether the writer succeeded.
static bool account(struct draft *draft, bool ok)
{
	const uint64_t size = rbt_writer_size(draft->writer);
	draft->folder->bytes += size - draft->piece->size;
	draft->piece->size = size;
	draft->write_failed |= !ok;
	return ok;
}

bool draft_add(struct draft *draft, const struct sample *sample, struct error *err)
{
	struct piece *piece = draft->piece;
	if (__builtin_add_overflow(piece->samples, sample->count, &piece->samples))
		piece->samples = UINT64_MAX;
	if (sample->has_time) {
		piece->first_us =
			piece->has_time ? MIN(piece->first_us, sample->time_us) : sample->time_us;
		piece->last_us = MAX(piece->last_us, sample->time_us);
		piece->has_time = true;
	}
	return account(draft, rbt_writer_add(draft->writer, sample, err));
}

bool draft_keep_up(struct draft *draft, int64_t *wake_ns, struct error *err)
{
	return account(draft, rbt_writer_keep_up(draft->writer, wake_ns, err));
}

bool draft_finish(struct draft *draft, struct error *err)
{
	bool ok = draft->write_failed || account(draft, rbt_writer_finish(draft->writer, err));
	if (rename(draft->out->name, draft->piece->path) != 0 && ok)
		ok = error_from_errno(err, "%s: cannot rename it", draft->out->name);
	rbt_writer_free(draft->writer);
	output_free(draft->out);
	buffer_free(&draft->path);
	return ok;
}
