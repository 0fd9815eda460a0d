#include "cmd/rbt-split/piece_writer.h"

#include <stdio.h>

bool piece_writer_start(struct piece_writer *writer, struct folder *folder,
                        const struct piece *facts, struct error *err)
{
	*writer =
		(struct piece_writer){.piece = folder_name_piece(folder, facts), .folder = folder};
	buffer_printf(&writer->path, "%s" UNFINISHED_SUFFIX, writer->piece->path);
	writer->out = output_open(buffer_cstring(&writer->path), err);
	if (!writer->out) {
		free(writer->piece);
		buffer_free(&writer->path);
		return false;
	}
	writer->rbt = rbt_writer_new(writer->out);
	return true;
}

// Takes and returns whether the writer succeeded.
static bool account(struct piece_writer *writer, bool ok)
{
	const uint64_t size = rbt_writer_size(writer->rbt);
	writer->folder->bytes += size - writer->piece->size;
	writer->piece->size = size;
	writer->write_failed |= !ok;
	return ok;
}

bool piece_writer_add(struct piece_writer *writer, const struct sample *sample, struct error *err)
{
	struct piece *piece = writer->piece;
	if (__builtin_add_overflow(piece->samples, sample->count, &piece->samples))
		piece->samples = UINT64_MAX;
	if (sample->has_time && !sample->record) {
		piece->first_us =
			piece->has_time ? MIN(piece->first_us, sample->time_us) : sample->time_us;
		piece->last_us = MAX(piece->last_us, sample->time_us);
		piece->has_time = true;
	}
	return account(writer, rbt_writer_add(writer->rbt, sample, err));
}

bool piece_writer_keep_up(struct piece_writer *writer, int64_t *wake_ns, struct error *err)
{
	return account(writer, rbt_writer_keep_up(writer->rbt, wake_ns, err));
}

bool piece_writer_finish(struct piece_writer *writer, struct error *err)
{
	bool ok = writer->write_failed || account(writer, rbt_writer_finish(writer->rbt, err));
	if (rename(writer->out->name, writer->piece->path) != 0 && ok)
		ok = error_from_errno(err, "%s: cannot rename it", writer->out->name);
	rbt_writer_free(writer->rbt);
	output_free(writer->out);
	buffer_free(&writer->path);
	return ok;
}
