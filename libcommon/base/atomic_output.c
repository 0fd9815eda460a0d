#include "libcommon/base/atomic_output.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "libcommon/base/alloc.h"
#include "libcommon/base/cli.h"
#include "libcommon/base/output_file.h"

enum {
	PIPE_SIZE = 1 << 20,
};

struct atomic_output {
	struct output_file *file;
	uint64_t written;
	uint64_t allowance;
};

void atomic_output_refuse_terminal(const char *path, const char *suffix)
{
	if (output_file_is_standard(path) && isatty(STDOUT_FILENO))
		cli_usage_error("the output is binary and would go to a terminal. "
		                "Pipe it to the next command, or add -o FILE%s",
		                suffix);
}

static struct atomic_output *wrap(struct output_file *file, uint64_t allowance)
{
	if (!file)
		return NULL;
	fcntl(file->fd, F_SETPIPE_SZ, PIPE_SIZE);
	struct atomic_output *out = xcalloc(1, sizeof(*out));
	*out = (struct atomic_output){.file = file, .allowance = allowance};
	return out;
}

struct atomic_output *atomic_output_open(const char *path, struct error *err)
{
	return wrap(output_file_open(path, OUTPUT_PRIVATE, err), UINT64_MAX);
}

struct atomic_output *atomic_output_open_public(const char *path, struct error *err)
{
	return wrap(output_file_open(path, OUTPUT_PUBLIC, err), UINT64_MAX);
}

struct atomic_output *atomic_output_open_in(const char *folder, uint64_t allowance,
                                            struct error *err)
{
	return wrap(output_file_open_in(folder, err), allowance);
}

bool atomic_output_write(struct atomic_output *out, const void *bytes, size_t len,
                         struct error *err)
{
	struct output_file *file = out->file;
	if (len > out->allowance - out->written)
		return error_set_code(
			err, EDQUOT,
			"%s: the disk limit is reached. Remove files or raise the limit",
			file->name);
	if (!output_file_prepare_write(file, err))
		return false;
	const size_t written = output_write_all(file->fd, bytes, len);
	out->written += written;
	if (written == len)
		return true;
	output_explain_failure(file->name, false, err);
	output_take_back(file->fd, out->written);
	return false;
}

bool atomic_output_commit_as(struct atomic_output *out, const char *path, struct error *err)
{
	return output_file_publish_as(out->file, path, err);
}

bool atomic_output_commit(struct atomic_output *out, struct error *err)
{
	return output_file_close(out->file, err);
}

void atomic_output_abandon(struct atomic_output *out)
{
	output_file_free(out->file);
	free(out);
}
