#include "libcommon/base/export_output.h"

#include <zlib.h>

#include "libcommon/base/atomic_output.h"

enum {
	FULL_SIZE = 64 * 1024,
	GZIP_WINDOW_BITS = MAX_WBITS + 16,
	GZIP_MEMORY_LEVEL = 8,
};

struct export_output *export_output_open(const char *path, struct error *err)
{
	struct atomic_output *file = atomic_output_open_public(path, err);
	if (!file)
		return NULL;
	struct export_output *out = xcalloc(1, sizeof(*out));
	out->file = file;
	return out;
}

void export_output_use_gzip(struct export_output *out)
{
	out->gzip = xcalloc(1, sizeof(*out->gzip));
	if (deflateInit2(out->gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, GZIP_MEMORY_LEVEL,
	                 Z_DEFAULT_STRATEGY) != Z_OK)
		out->failed = !error_set(&out->error, "cannot compress the output: out of memory");
}

static bool write_gzipped(struct export_output *out, bool is_last)
{
	z_stream *stream = out->gzip;
	unsigned char packed[FULL_SIZE];
	size_t rest = out->pending.len;
	stream->next_in = (unsigned char *)out->pending.data;
	do {
		stream->avail_in = (uInt)MIN(rest, (size_t)FULL_SIZE);
		rest -= stream->avail_in;
		do {
			stream->next_out = packed;
			stream->avail_out = sizeof(packed);
			deflate(stream, is_last && rest == 0 ? Z_FINISH : Z_NO_FLUSH);
			if (!atomic_output_write(out->file, packed,
			                         sizeof(packed) - stream->avail_out, &out->error))
				return false;
		} while (stream->avail_out == 0);
	} while (rest > 0);
	return true;
}

static void flush(struct export_output *out, bool is_last)
{
	if (!out->failed)
		out->failed = out->gzip ? !write_gzipped(out, is_last)
		                        : !atomic_output_write(out->file, out->pending.data,
		                                               out->pending.len, &out->error);
	out->flushed += out->pending.len;
	out->pending.len = 0;
}

void export_output_flush_if_full(struct export_output *out)
{
	if (out->pending.len >= FULL_SIZE)
		flush(out, false);
}

bool export_output_commit(struct export_output *out, struct error *err)
{
	flush(out, true);
	if (out->failed)
		*err = out->error;
	return !out->failed && atomic_output_commit(out->file, err);
}

void export_output_abandon(struct export_output *out)
{
	if (out->gzip)
		deflateEnd(out->gzip);
	free(out->gzip);
	atomic_output_abandon(out->file);
	buffer_free(&out->pending);
	free(out);
}
