#include "libcommon/io/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#define ZLIB_CONST
#include <zlib.h>

enum {
	FULL_SIZE = 64 * 1024,
	PIPE_SIZE = 1 << 20,
	GZIP_WINDOW_BITS = MAX_WBITS + 16,
	GZIP_MEMORY_LEVEL = 8,
};

static struct output *wrap(struct output_file *file, bool is_document, uint64_t limit)
{
	if (!file)
		return NULL;
	struct output *out = xcalloc(1, sizeof(*out));
	*out = (struct output){
		.name = file->name,
		.fd = file->fd,
		.file = file,
		.limit = limit,
		.is_document = is_document,
	};
	return out;
}

struct output *output_open(const char *path, struct error *err)
{
	struct output *out = wrap(output_file_open(path, OUTPUT_PRIVATE, err), false, 0);
	// A reader may be started before there is anything to read.
	if (!out || out->file->has_older || output_file_publish(out->file, err))
		return out;
	output_free(out);
	return NULL;
}

struct output *output_open_document(const char *path, enum output_audience audience,
                                    struct error *err)
{
	struct output *out = wrap(output_file_open(path, audience, err), true, 0);
	if (out)
		fcntl(out->fd, F_SETPIPE_SZ, PIPE_SIZE);
	return out;
}

struct output *output_open_in(const char *folder, uint64_t limit, struct error *err)
{
	return wrap(output_file_open_in(folder, err), true, limit);
}

void output_use_gzip(struct output *out)
{
	out->gzip = xcalloc(1, sizeof(*out->gzip));
	if (deflateInit2(out->gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, GZIP_MEMORY_LEVEL,
	                 Z_DEFAULT_STRATEGY) != Z_OK)
		out->kept_failure = error_copy(
			&(struct error){.message = "cannot compress the output: out of memory"});
}

static size_t partial_record_size(struct str written, struct str record_end)
{
	struct str whole = written;
	while (whole.len > 0 && !str_ends_with(whole, record_end))
		whole.len--;
	return written.len - whole.len;
}

bool output_write_bytes(struct output *out, const void *bytes, size_t len, struct error *err)
{
	if (len == 0 || out->is_discarded)
		return true;
	if (out->limit && len > out->limit - out->written)
		return error_set_code(
			err, EDQUOT,
			"%s: the disk limit is reached. Remove files or raise the limit",
			out->name);
	if (out->file && !output_file_prepare_write(out->file, err))
		return false;

	const struct str written = {bytes, output_write_all(out->fd, bytes, len)};
	out->written += written.len;
	if (written.len == len)
		return true;
	output_explain_failure(out->name,
	                       !out->is_document && (!out->file || out->file->is_published), err);
	const uint64_t unusable =
		out->is_document ? out->written : partial_record_size(written, out->record_end);
	output_take_back(out->fd, unusable);
	out->written -= unusable;
	return false;
}

static bool write_gzipped(struct output *out, struct str bytes, bool is_last, struct error *err)
{
	z_stream *stream = out->gzip;
	unsigned char packed[FULL_SIZE];
	size_t rest = bytes.len;
	stream->next_in = (const unsigned char *)bytes.data;
	do {
		stream->avail_in = (uInt)MIN(rest, (size_t)FULL_SIZE);
		rest -= stream->avail_in;
		do {
			stream->next_out = packed;
			stream->avail_out = sizeof(packed);
			deflate(stream, is_last && rest == 0 ? Z_FINISH : Z_NO_FLUSH);
			if (!output_write_bytes(out, packed, sizeof(packed) - stream->avail_out,
			                        err))
				return false;
		} while (stream->avail_out == 0);
	} while (rest > 0);
	return true;
}

static bool write_pending(struct output *out, bool is_last, struct error *err)
{
	const struct str bytes = buffer_str(&out->pending);
	out->pending.len = 0;
	out->taken += bytes.len;
	if (out->kept_failure) {
		*err = *out->kept_failure;
		return false;
	}
	return out->gzip ? write_gzipped(out, bytes, is_last, err)
	                 : output_write_bytes(out, bytes.data, bytes.len, err);
}

bool output_write(struct output *out, struct error *err)
{
	return write_pending(out, false, err);
}

bool output_flush(struct output *out, struct error *err)
{
	out->is_live = out->file && !out->is_document && !out->is_discarded;
	return output_write(out, err) &&
	       (!out->is_live || out->written == 0 || output_file_publish_in_place(out->file, err));
}

bool output_flush_if_full(struct output *out, struct error *err)
{
	return out->pending.len < FULL_SIZE || output_write(out, err);
}

void output_flush_unchecked(struct output *out)
{
	struct error err;
	if (!output_flush_if_full(out, &err) && !out->kept_failure)
		out->kept_failure = error_copy(&err);
}

bool output_check_reader(const struct output *out, struct error *err)
{
	struct pollfd pipe = {.fd = out->fd};
	return poll(&pipe, 1, 0) != 1 || !(pipe.revents & POLLERR) ||
	       error_set_code(err, EPIPE, "%s: its reader has gone", out->name);
}

bool output_note_failure(struct output *out)
{
	out->is_discarded = out->file->has_older || out->written + out->pending.len == 0;
	return !out->is_discarded;
}

bool output_close(struct output *out, struct error *err)
{
	if (out->is_discarded)
		return true;
	out->is_closed = write_pending(out, true, err) &&
	                 (!out->is_live || output_file_publish_in_place(out->file, err)) &&
	                 output_file_close(out->file, err);
	out->fd = out->file->fd;
	return out->is_closed;
}

void output_free(struct output *out)
{
	if (out->file && !out->is_closed && out->written == 0)
		output_file_withdraw(out->file);
	if (out->file)
		output_file_free(out->file);
	if (out->gzip)
		deflateEnd(out->gzip);
	free(out->gzip);
	free(out->kept_failure);
	buffer_free(&out->pending);
	free(out);
}
