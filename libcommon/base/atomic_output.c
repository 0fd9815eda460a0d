#include "libcommon/base/atomic_output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libcommon/base/buffer.h"
#include "libcommon/base/cli.h"
#include "libcommon/base/clock.h"

enum {
	PRIVATE_MODE = 0600,
	PUBLIC_MODE = 0666,
	PIPE_SIZE = 1 << 20,
};

struct atomic_output {
	const char *name; // for messages
	int fd;
	mode_t mode;               // of a new file, before the umask
	struct buffer destination; // empty when writing in place
	struct buffer temporary;   // a name beside it
	bool temporary_exists;
	uint64_t allowance; // bytes that may still be written
};

static bool is_standard(const char *path)
{
	return !path || strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

void atomic_output_refuse_terminal(const char *path, const char *suffix)
{
	if (is_standard(path) && isatty(STDOUT_FILENO))
		cli_usage_error("the output is binary and would go to a terminal. "
		                "Pipe it to the next command, or add -o FILE%s",
		                suffix);
}

// `temporary` holds the folder and its slash.
static int open_unnamed(struct atomic_output *out)
{
	buffer_add_char(&out->temporary, '.');
	const int unnamed =
		open(buffer_cstring(&out->temporary), O_TMPFILE | O_WRONLY | O_CLOEXEC, out->mode);
	buffer_printf(&out->temporary, "pipespy-%d-%" PRIx64, getpid(), (uint64_t)monotonic_ns());
	if (unnamed >= 0)
		return unnamed;

	const int named = open(buffer_cstring(&out->temporary),
	                       O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, out->mode);
	out->temporary_exists = named >= 0;
	return named;
}

static int open_beside(struct atomic_output *out, const char *path)
{
	// A symbolic link stays, and the file that it leads to is replaced.
	AUTO(free) char *resolved = realpath(path, NULL);
	const struct str destination = str_from(resolved ? resolved : path);
	buffer_add_str(&out->destination, destination);

	buffer_add(&out->temporary, destination.data,
	           destination.len - str_after_last(destination, '/').len);
	return open_unnamed(out);
}

static int open_path(struct atomic_output *out, const char *path)
{
	struct stat file;
	if (stat(path, &file) != 0)
		return errno == ENOENT && path[0] ? open_beside(out, path) : -1;
	if (!S_ISREG(file.st_mode))
		return open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
	if (out->mode != PRIVATE_MODE)
		out->mode &= file.st_mode;
	return open_beside(out, path);
}

static struct atomic_output *open_with_mode(const char *path, mode_t mode, struct error *err)
{
	struct atomic_output *out = xcalloc(1, sizeof(*out));
	out->mode = mode;
	out->allowance = UINT64_MAX;
	out->name = is_standard(path) ? "standard output" : path;
	out->fd = is_standard(path) ? STDOUT_FILENO : open_path(out, path);

	struct stat file;
	if (out->fd < 0 || fstat(out->fd, &file) != 0) {
		error_from_errno(err, "%s: cannot create it", out->name);
		atomic_output_abandon(out);
		return NULL;
	}
	// Under sudo the shell's file is another user's, and some file systems have no modes.
	if (mode == PRIVATE_MODE && S_ISREG(file.st_mode) && fchmod(out->fd, PRIVATE_MODE) != 0 &&
	    (file.st_mode & (S_IRGRP | S_IROTH)))
		cli_warn("%s: cannot make it private, so other users may read it", out->name);
	if (S_ISFIFO(file.st_mode))
		fcntl(out->fd, F_SETPIPE_SZ, PIPE_SIZE);
	return out;
}

struct atomic_output *atomic_output_open(const char *path, struct error *err)
{
	return open_with_mode(path, PRIVATE_MODE, err);
}

struct atomic_output *atomic_output_open_public(const char *path, struct error *err)
{
	return open_with_mode(path, PUBLIC_MODE, err);
}

struct atomic_output *atomic_output_open_in(const char *folder, uint64_t allowance,
                                            struct error *err)
{
	struct atomic_output *out = xcalloc(1, sizeof(*out));
	*out = (struct atomic_output){.name = folder, .mode = PRIVATE_MODE, .allowance = allowance};
	buffer_printf(&out->temporary, "%s/", folder);
	out->fd = open_unnamed(out);
	if (out->fd >= 0)
		return out;
	error_from_errno(err, "%s: cannot create a file there", folder);
	atomic_output_abandon(out);
	return NULL;
}

static bool explain_write_failure(const struct atomic_output *out, struct error *err)
{
	error_from_errno(err, "%s: cannot write", out->name);
	if (err->code == ENOSPC || err->code == EDQUOT || err->code == EFBIG)
		error_append(err, ". Make room or write elsewhere");
	return false;
}

bool atomic_output_write(struct atomic_output *out, const void *bytes, size_t len,
                         struct error *err)
{
	if (len > out->allowance)
		return error_set_code(
			err, EDQUOT,
			"%s: the disk limit is reached. Remove files or raise the limit",
			out->name);
	out->allowance -= len;
	for (size_t written = 0; written < len;) {
		const ssize_t count = write(out->fd, (const char *)bytes + written, len - written);
		if (count >= 0)
			written += (size_t)count;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){.fd = out->fd, .events = POLLOUT}, 1, -1);
		else if (errno != EINTR)
			return explain_write_failure(out, err);
	}
	return true;
}

static bool give_name(int fd, struct buffer *name)
{
	char self[32];
	snprintf(self, sizeof(self), "/proc/self/fd/%d", fd);
	return linkat(AT_FDCWD, self, AT_FDCWD, buffer_cstring(name), AT_SYMLINK_FOLLOW) == 0;
}

// A link cannot replace a file, so that takes a second name for a moment.
static bool put_in_place(struct atomic_output *out, struct error *err)
{
	if (!out->temporary_exists) {
		if (give_name(out->fd, &out->destination))
			return true;
		out->temporary_exists = errno == EEXIST && give_name(out->fd, &out->temporary);
	}
	if (!out->temporary_exists ||
	    rename(buffer_cstring(&out->temporary), buffer_cstring(&out->destination)) != 0)
		return error_from_errno(err, "%s: cannot create it", out->name);
	out->temporary_exists = false;
	return true;
}

// Network file systems report a failed write at any close, which must precede the naming.
static bool confirm_writes(const struct atomic_output *out, struct error *err)
{
	const int copy = fcntl(out->fd, F_DUPFD_CLOEXEC, 0);
	if (copy >= 0 && close(copy) != 0 && errno != EINTR)
		return explain_write_failure(out, err);
	return true;
}

bool atomic_output_commit_as(struct atomic_output *out, const char *path, struct error *err)
{
	if (!confirm_writes(out, err))
		return false;
	out->destination.len = 0;
	buffer_add_str(&out->destination, str_from(path));
	if (out->temporary_exists ? link(buffer_cstring(&out->temporary), path) == 0
	                          : give_name(out->fd, &out->destination))
		return true;
	return error_from_errno(err, "%s: cannot create it", path);
}

bool atomic_output_commit(struct atomic_output *out, struct error *err)
{
	if (!confirm_writes(out, err))
		return false;

	sigset_t all, saved;
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &saved);
	const bool ok = out->destination.len == 0 || put_in_place(out, err);
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	close(out->fd);
	out->fd = -1;
	return ok;
}

void atomic_output_abandon(struct atomic_output *out)
{
	if (out->fd >= 0 && out->fd != STDOUT_FILENO)
		close(out->fd);
	if (out->temporary_exists)
		unlink(buffer_cstring(&out->temporary));
	buffer_free(&out->destination);
	buffer_free(&out->temporary);
	free(out);
}
