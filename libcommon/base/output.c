#include "libcommon/base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	FULL_SIZE = 64 * 1024,
};

struct output *output_open(const char *path, struct error *err)
{
	const bool is_stdout = !path || strcmp(path, "-") == 0;
	const int fd = is_stdout ? STDOUT_FILENO
	                         : open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
	if (fd < 0) {
		error_from_errno(err, "%s: cannot create it", path);
		return NULL;
	}
	struct output *out = xcalloc(1, sizeof(*out));
	out->name = is_stdout ? "standard output" : path;
	out->fd = fd;
	return out;
}

static void drop_partial_record(const struct output *out, size_t written)
{
	struct str whole = {out->pending.data, written};
	while (whole.len > 0 && !str_ends_with(whole, out->record_end))
		whole.len--;

	struct stat file;
	const off_t end = lseek(out->fd, 0, SEEK_CUR);
	if (whole.len == written || fstat(out->fd, &file) != 0 || !S_ISREG(file.st_mode) ||
	    file.st_size != end)
		return;
	const off_t kept = end - (off_t)(written - whole.len);
	if (ftruncate(out->fd, kept) == 0)
		lseek(out->fd, kept, SEEK_SET);
}

bool output_flush(struct output *out, struct error *err)
{
	bool ok = true;
	for (size_t written = 0; ok && written < out->pending.len;) {
		const ssize_t count =
			write(out->fd, out->pending.data + written, out->pending.len - written);
		if (count >= 0) {
			written += (size_t)count;
		} else if (errno == EAGAIN) {
			poll(&(struct pollfd){.fd = out->fd, .events = POLLOUT}, 1, -1);
		} else if (errno != EINTR) {
			ok = error_from_errno(err, "%s: cannot write", out->name);
			if (err->code == ENOSPC || err->code == EDQUOT || err->code == EFBIG)
				error_append(err, ". What was written so far is readable; "
				                  "make room or write elsewhere");
			drop_partial_record(out, written);
		}
	}
	out->pending.len = 0;
	return ok;
}

bool output_flush_if_full(struct output *out, struct error *err)
{
	return out->pending.len < FULL_SIZE || output_flush(out, err);
}

bool output_check_reader(const struct output *out, struct error *err)
{
	struct pollfd pipe = {.fd = out->fd};
	return poll(&pipe, 1, 0) != 1 || !(pipe.revents & POLLERR) ||
	       error_set_code(err, EPIPE, "%s: its reader has gone", out->name);
}

bool output_close(struct output *out, struct error *err)
{
	bool ok = output_flush(out, err);
	if (close(out->fd) != 0 && errno != EINTR && ok)
		ok = error_from_errno(err, "%s: cannot write", out->name);
	out->fd = -1;
	return ok;
}

void output_free(struct output *out)
{
	if (out->fd >= 0 && out->fd != STDOUT_FILENO)
		close(out->fd);
	buffer_free(&out->pending);
	free(out);
}
