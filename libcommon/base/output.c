#include "libcommon/base/output.h"

#include <errno.h>
#include <poll.h>

enum {
	FULL_SIZE = 64 * 1024,
};

struct output *output_open_document(const char *path, enum output_audience audience,
                                    struct error *err)
{
	struct output_file *file = output_file_open(path, audience, err);
	if (!file)
		return NULL;
	struct output *out = xcalloc(1, sizeof(*out));
	*out = (struct output){
		.name = file->name, .fd = file->fd, .file = file, .is_document = true};
	return out;
}

struct output *output_open(const char *path, struct error *err)
{
	struct output *out = output_open_document(path, OUTPUT_PRIVATE, err);
	if (!out)
		return NULL;
	out->is_document = false;
	// A reader may be started before there is anything to read.
	if (out->file->has_older || output_file_publish(out->file, err))
		return out;
	output_free(out);
	return NULL;
}

static size_t partial_record_size(struct str written, struct str record_end)
{
	struct str whole = written;
	while (whole.len > 0 && !str_ends_with(whole, record_end))
		whole.len--;
	return written.len - whole.len;
}

bool output_write(struct output *out, struct error *err)
{
	const struct str bytes = buffer_str(&out->pending);
	out->pending.len = 0;
	if (bytes.len == 0)
		return true;
	if (out->file && !output_file_prepare_write(out->file, err))
		return false;

	const struct str written = {bytes.data, output_write_all(out->fd, bytes.data, bytes.len)};
	out->written += written.len;
	if (written.len == bytes.len)
		return true;
	output_explain_failure(out->name,
	                       !out->is_document && (!out->file || out->file->is_published), err);
	const uint64_t unusable =
		out->is_document ? out->written : partial_record_size(written, out->record_end);
	output_take_back(out->fd, unusable);
	out->written -= unusable;
	return false;
}

bool output_flush(struct output *out, struct error *err)
{
	return output_write(out, err) && (!out->file || out->is_document || out->written == 0 ||
	                                  output_file_publish(out->file, err));
}

bool output_flush_if_full(struct output *out, struct error *err)
{
	return out->pending.len < FULL_SIZE || output_write(out, err);
}

bool output_check_reader(const struct output *out, struct error *err)
{
	struct pollfd pipe = {.fd = out->fd};
	return poll(&pipe, 1, 0) != 1 || !(pipe.revents & POLLERR) ||
	       error_set_code(err, EPIPE, "%s: its reader has gone", out->name);
}

bool output_close(struct output *out, struct error *err)
{
	const bool ok = output_write(out, err) && output_file_close(out->file, err);
	out->fd = out->file->fd;
	return ok;
}

void output_free(struct output *out)
{
	if (out->file)
		output_file_free(out->file);
	buffer_free(&out->pending);
	free(out);
}
