#include "libcommon/io/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "libcommon/base/alloc.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/file_id.h"
#include "libcommon/base/message.h"
#include "libcommon/base/str.h"
#include "libcommon/io/safe_path.h"

enum {
	PRIVATE_MODE = 0600,
	PUBLIC_MODE = 0666,
};

struct opened_file {
	struct output_file file;
	struct safe_path place;
	enum output_audience audience;
	bool is_staged;     // it was made without its name
	char temporary[48]; // a second name in the folder
	bool has_temporary;
};

bool output_file_is_standard(const char *path)
{
	return !path || strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

static void make_private(int fd, const char *name, const struct stat *status)
{
	// Some file systems have no modes, and only its owner can change a file's.
	if (fchmod(fd, PRIVATE_MODE) != 0 && (status->st_mode & (S_IRGRP | S_IROTH)))
		message_warn("%s: cannot make it private, so other users may read it", name);
}

static bool stage(struct opened_file *out, struct error *err)
{
	const int folder = out->place.folder;
	const mode_t mode =
		out->audience == OUTPUT_PUBLIC && !out->file.has_older ? PUBLIC_MODE : PRIVATE_MODE;
	snprintf(out->temporary, sizeof(out->temporary), ".pipespy-%d-%" PRIx64, getpid(),
	         (uint64_t)monotonic_ns());
	// Such a file can be named only through /proc.
	if (access("/proc/self/fd", F_OK) == 0)
		out->file.fd = openat(folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
	if (out->file.fd < 0) {
		out->file.fd =
			openat(folder, out->temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
		out->has_temporary = out->file.fd >= 0;
	}
	out->is_staged = out->file.fd >= 0;
	return out->is_staged || error_set_code(err, errno, "%s", strerror(errno));
}

// No output of ours starts so or has such a name, and `-o job.php -- php job.php` is easily typed.
static bool is_script(const struct safe_path *place)
{
	if (str_ends_with(str_from(place->name), STR(".php")) && place->status.st_size > 0)
		return true;
	char start[5];
	const int fd =
		openat(place->folder, place->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return false;
	const ssize_t len = read(fd, start, sizeof(start));
	close(fd);
	const struct str text = {start, (size_t)MAX(len, 0)};
	return str_starts_with(text, STR("<?php")) || str_starts_with(text, STR("#!/"));
}

static bool can_be_replaced(const struct safe_path *place)
{
	struct statx file;
	struct stat folder;
	if (faccessat(place->folder, ".", W_OK, AT_EACCESS) != 0 ||
	    fstatat(place->folder, "", &folder, AT_EMPTY_PATH) != 0)
		return false;
	const uid_t us = geteuid();
	if ((folder.st_mode & S_ISVTX) && us != 0 && us != place->status.st_uid &&
	    us != folder.st_uid)
		return false;
	return statx(place->handle, "", AT_EMPTY_PATH, 0, &file) != 0 ||
	       !(file.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

// Then the shell has emptied it already, if that was wanted.
static bool is_standard_stream(const struct stat *file)
{
	struct stat stream;
	return (fstat(STDOUT_FILENO, &stream) == 0 && file_is_same(file, &stream)) ||
	       (fstat(STDERR_FILENO, &stream) == 0 && file_is_same(file, &stream));
}

static bool open_path(struct opened_file *out, const char *path, struct error *err)
{
	const struct safe_path *place = &out->place;
	if (!safe_path_find(path, &out->place, err))
		return false;
	if (place->handle < 0)
		return stage(out, err);

	const bool is_ours = place->is_descriptor && is_standard_stream(&place->status);
	out->file.has_older = S_ISREG(place->status.st_mode) && !is_ours;
	if (out->file.has_older && !place->is_descriptor) {
		if (is_script(place))
			return error_set(
				err, "it is a script, and would be lost. Write to another file");
		// A file that is marked read-only is not replaced either.
		if (faccessat(place->folder, place->name, W_OK, AT_EACCESS) == 0 &&
		    can_be_replaced(place))
			return stage(out, err);
	}
	out->file.fd = safe_path_open(place, O_WRONLY | (is_ours ? O_APPEND : 0), err);
	return out->file.fd >= 0;
}

static struct opened_file *new_file(const char *name, enum output_audience audience)
{
	struct opened_file *out = xcalloc(1, sizeof(*out));
	*out = (struct opened_file){
		.file = {.name = name, .fd = -1},
		.place = {.folder = -1, .handle = -1},
		.audience = audience,
	};
	return out;
}

struct output_file *output_file_open(const char *path, enum output_audience audience,
                                     struct error *err)
{
	const bool is_standard = output_file_is_standard(path);
	struct opened_file *out = new_file(is_standard ? "standard output" : path, audience);
	struct output_file *file = &out->file;
	if (is_standard) {
		file->fd = STDOUT_FILENO;
	} else if (!open_path(out, path, err)) {
		error_prefix(err, "%s: cannot create it", path);
		output_file_free(file);
		return NULL;
	}
	file->is_published = !out->is_staged && !file->has_older;
	if (audience == OUTPUT_PRIVATE)
		output_file_make_private(file);
	return file;
}

void output_file_make_private(struct output_file *file)
{
	((struct opened_file *)file)->audience = OUTPUT_PRIVATE;
	// A file that the shell has just made is ours alone. One with text in it is somebody's log.
	struct stat status;
	if (fstat(file->fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size == 0)
		make_private(file->fd, file->name, &status);
}

struct output_file *output_file_open_in(const char *folder, struct error *err)
{
	struct opened_file *out = new_file(folder, OUTPUT_PRIVATE);
	AUTO(safe_path_close) struct safe_path found;
	if (safe_path_find(folder, &found, err)) {
		out->place.folder = found.handle;
		found.handle = -1;
		if (out->place.folder < 0)
			error_set_code(err, ENOENT, "%s", strerror(ENOENT));
		else if (stage(out, err))
			return &out->file;
	}
	error_prefix(err, "%s: cannot create a file there", folder);
	output_file_free(&out->file);
	return NULL;
}

int output_file_open_append(const char *path, struct error *err)
{
	AUTO(safe_path_close) struct safe_path place;
	int fd = -1;
	if (!safe_path_find(path, &place, err)) {
		// `err` has the cause.
	} else if (place.handle >= 0 && S_ISREG(place.status.st_mode) && is_script(&place)) {
		error_set(err, "it is a script, and would be spoilt. Write to another file");
	} else if (place.handle >= 0) {
		fd = safe_path_open(&place, O_WRONLY | O_APPEND, err);
		if (fd >= 0 && S_ISREG(place.status.st_mode) && !place.is_descriptor &&
		    (place.status.st_mode & S_IROTH))
			make_private(fd, path, &place.status);
	} else {
		fd = openat(place.folder, place.name,
		            O_WRONLY | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, PRIVATE_MODE);
		if (fd < 0)
			error_set_code(err, errno, "%s", strerror(errno));
	}
	if (fd < 0)
		error_prefix(err, "%s: cannot open it", path);
	return fd;
}

bool output_explain_failure(const char *name, bool is_stream, struct error *err)
{
	error_from_errno(err, "%s: cannot write", name);
	if (err->code == ENOSPC || err->code == EDQUOT || err->code == EFBIG)
		error_append(err, is_stream ? ". What was written so far is readable; make room or "
		                              "write elsewhere"
		                            : ". Make room or write elsewhere");
	return false;
}

bool output_file_prepare_write(struct output_file *file, struct error *err)
{
	const struct opened_file *out = (struct opened_file *)file;
	if (out->is_staged || !file->has_older)
		return true;
	if (ftruncate(file->fd, 0) != 0)
		return output_explain_failure(file->name, false, err);
	if (out->audience == OUTPUT_PRIVATE)
		make_private(file->fd, file->name, &out->place.status);
	file->has_older = false;
	file->is_published = true;
	return true;
}

size_t output_write_all(int fd, const void *bytes, size_t len)
{
	size_t written = 0;
	while (written < len) {
		const ssize_t count = write(fd, (const char *)bytes + written, len - written);
		if (count >= 0)
			written += (size_t)count;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
		else if (errno != EINTR)
			break;
	}
	return written;
}

void output_take_back(int fd, uint64_t count)
{
	struct stat file;
	const off_t end = lseek(fd, 0, SEEK_CUR);
	if (count == 0 || fstat(fd, &file) != 0 || !S_ISREG(file.st_mode) || file.st_size != end)
		return;
	const off_t kept = end - (off_t)count;
	if (ftruncate(fd, kept) == 0)
		lseek(fd, kept, SEEK_SET);
}

static bool add_name(const struct opened_file *out, const char *name)
{
	const int folder = out->place.folder;
	if (out->has_temporary)
		return linkat(folder, out->temporary, folder, name, 0) == 0;
	char self[32];
	snprintf(self, sizeof(self), "/proc/self/fd/%d", out->file.fd);
	return linkat(AT_FDCWD, self, folder, name, AT_SYMLINK_FOLLOW) == 0;
}

// A link cannot replace a file, so that takes a second name for a moment.
static bool put_in_place(struct opened_file *out)
{
	const struct safe_path *place = &out->place;
	if (!out->has_temporary) {
		if (add_name(out, place->name))
			return true;
		out->has_temporary = errno == EEXIST && add_name(out, out->temporary);
	}
	if (!out->has_temporary ||
	    renameat(place->folder, out->temporary, place->folder, place->name) != 0)
		return false;
	out->has_temporary = false;
	return true;
}

// Network file systems report a failed write at any close, which must precede the naming.
static bool confirm_writes(const struct output_file *file, struct error *err)
{
	const int copy = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
	return copy < 0 || close(copy) == 0 || errno == EINTR ||
	       output_explain_failure(file->name, false, err);
}

// Whoever could read the older file, such as a web server, can read this one. Only root can give a
// file away, but anyone can give it one of their groups.
static void take_on_access(int fd, const struct stat *older)
{
	const bool has_group = fchown(fd, older->st_uid, older->st_gid) == 0 ||
	                       fchown(fd, (uid_t)-1, older->st_gid) == 0;
	fchmod(fd, older->st_mode & (has_group ? PUBLIC_MODE : PUBLIC_MODE & ~(mode_t)S_IWGRP));
}

bool output_file_publish(struct output_file *file, struct error *err)
{
	struct opened_file *out = (struct opened_file *)file;
	if (!output_file_prepare_write(file, err))
		return false;
	if (file->is_published)
		return true;

	if (file->has_older && out->audience == OUTPUT_PUBLIC)
		take_on_access(file->fd, &out->place.status);
	sigset_t all, saved;
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &saved);
	file->is_published =
		put_in_place(out) || error_from_errno(err, "%s: cannot create it", file->name);
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	file->has_older &= !file->is_published;
	return file->is_published;
}

static bool copy_into(int older, const struct output_file *file)
{
	const off_t size = lseek(file->fd, 0, SEEK_CUR);
	bool ok = ftruncate(older, 0) == 0;
	for (off_t done = 0; ok && done < size;)
		ok = sendfile(older, file->fd, &done, (size_t)(size - done)) > 0;
	return ok && dup3(older, file->fd, O_CLOEXEC) >= 0;
}

bool output_file_publish_in_place(struct output_file *file, struct error *err)
{
	struct opened_file *out = (struct opened_file *)file;
	const struct stat *status = &out->place.status;
	const bool refills = out->is_staged && file->has_older && status->st_uid == geteuid() &&
	                     status->st_nlink == 1 && (!file->may_feed_us || status->st_size == 0);
	const int older = refills ? safe_path_open(&out->place, O_WRONLY, &(struct error){0}) : -1;
	if (older < 0)
		return output_file_publish(file, err);
	make_private(older, file->name, status);
	file->has_older = false;
	file->is_published =
		copy_into(older, file) || output_explain_failure(file->name, false, err);
	close(older);
	return file->is_published;
}

bool output_file_publish_as(struct output_file *file, const char *path, struct error *err)
{
	file->is_published =
		confirm_writes(file, err) &&
		(add_name((struct opened_file *)file, str_after_last(str_from(path), '/').data) ||
	         error_from_errno(err, "%s: cannot create it", path));
	return file->is_published;
}

bool output_file_close(struct output_file *file, struct error *err)
{
	if (!confirm_writes(file, err) || !output_file_publish(file, err))
		return false;
	close(file->fd);
	file->fd = -1;
	return true;
}

void output_file_withdraw(struct output_file *file)
{
	const struct opened_file *out = (struct opened_file *)file;
	const struct safe_path *place = &out->place;
	if (out->is_staged && file->is_published && place->handle < 0 && place->name[0])
		unlinkat(place->folder, place->name, 0);
}

void output_file_free(struct output_file *file)
{
	struct opened_file *out = (struct opened_file *)file;
	if (out->has_temporary)
		unlinkat(out->place.folder, out->temporary, 0);
	if (file->fd >= 0 && file->fd != STDOUT_FILENO)
		close(file->fd);
	safe_path_close(&out->place);
	free(out);
}
