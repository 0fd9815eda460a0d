#include "libcommon/io/input.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libcommon/base/file_id.h"
#include "libcommon/io/gunzip.h"

enum {
	// Small enough that the bytes are still in the CPU's cache when they are parsed.
	READ_SIZE = 128 * 1024,
};

struct input_gzip {
	struct gunzip gunzip;
	char packed[READ_SIZE + 1];
};

static bool is_standard(const char *path)
{
	return !path || strcmp(path, "-") == 0;
}

static const char *input_name(const char *path)
{
	return is_standard(path) ? "standard input" : path;
}

struct input *input_open(const char *path, const struct input_options *options, struct error *err)
{
	const int fd = is_standard(path) ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0) {
		error_from_errno(err, "%s: cannot open it", path);
		return NULL;
	}
	struct input *input = xcalloc(1, sizeof(*input));
	input->name = input_name(path);
	input->fd = fd;
	input->options = *options;
	input->window.data = buffer_reserve(&input->bytes, (size_t)2 * READ_SIZE);

	struct stat file;
	input->is_file = fstat(fd, &file) == 0 && S_ISREG(file.st_mode);
	input->file_size = input->is_file ? (uint64_t)file.st_size : 0;
	return input;
}

bool input_is_rewritten(const struct input *input)
{
	char now[sizeof(input->last_bytes)];
	const size_t len = input->last_len;
	return len > 0 && (pread(input->fd, now, len, input->last_offset) != (ssize_t)len ||
	                   memcmp(now, input->last_bytes, len) != 0);
}

// A file that is written anew would otherwise end early, or go on with the middle of another.
static bool continues_file(struct input *input, const char *bytes, size_t count)
{
	if (input_is_rewritten(input))
		return error_set_code(
			&input->error, ESTALE,
			"%s: it was rewritten while it was being read. Run this again",
			input->name);
	if (count > 0) {
		input->last_len = MIN(count, sizeof(input->last_bytes));
		input->last_offset = lseek(input->fd, 0, SEEK_CUR) - (off_t)input->last_len;
		memcpy(input->last_bytes, bytes + count - input->last_len, input->last_len);
	}
	return true;
}

// Returns 0 at the end or at a fault.
static size_t read_some(struct input *input, void *room)
{
	const struct input_options *options = &input->options;
	for (;;) {
		if (options->before_read &&
		    !options->before_read(options->context, input, &input->error))
			break;
		const ssize_t count = read(input->fd, room, READ_SIZE);
		if (count >= 0) {
			if (input->is_file && !continues_file(input, room, (size_t)count))
				break;
			input->bytes_read += (uint64_t)count;
			return (size_t)count;
		}
		if (errno == EAGAIN) {
			poll(&(struct pollfd){.fd = input->fd, .events = POLLIN}, 1, -1);
		} else if (errno != EINTR) {
			error_from_errno(&input->error, "%s: cannot read", input->name);
			break;
		}
	}
	input->failed = true;
	return 0;
}

// Returns 0 at the end. What was unpacked before a fault is still returned.
static size_t unpack_some(struct input *input, char *room)
{
	struct gunzip *gunzip = &input->gzip->gunzip;
	size_t count = 0;
	while (count == 0 && !input->failed) {
		if (gunzip->packed.len == 0 && gunzip->state != GUNZIP_HAS_MORE) {
			char *packed = input->gzip->packed;
			gunzip->packed = (struct str){packed, read_some(input, packed)};
			input->cut_off =
				gunzip->packed.len == 0 && gunzip->state == GUNZIP_NEEDS_INPUT;
			if (gunzip->packed.len == 0)
				break;
		}
		count = gunzip_step(gunzip, room, READ_SIZE);
		if (gunzip->state == GUNZIP_DAMAGED)
			input->failed = !error_set(
				&input->error,
				"%s: byte %" PRIu64 " once unpacked: damaged gzip data (%s)",
				input->name, input->total + count, gunzip_damage(gunzip));
	}
	return count;
}

static bool fill(struct input *input)
{
	if (input->ended || input->failed)
		return false;

	struct buffer *bytes = &input->bytes;
	if (input->window.data != bytes->data)
		memmove(bytes->data, input->window.data, input->window.len);
	bytes->len = input->window.len;
	char *room = buffer_reserve(bytes, READ_SIZE);
	const size_t count = input->gzip ? unpack_some(input, room) : read_some(input, room);
	bytes->len += count;
	input->total += count;
	input->window = buffer_str(bytes);
	input->ended = count == 0;
	return count > 0;
}

// The bytes that were read to find the magic become the unpacker's first input.
static bool start_unpacking(struct input *input)
{
	struct input_gzip *gzip = input->gzip = xcalloc(1, sizeof(*gzip));
	memcpy(gzip->packed, input->window.data, input->window.len);
	gzip->gunzip.packed = (struct str){gzip->packed, input->window.len};
	input->window.len = 0;
	input->total = 0;
	return fill(input);
}

bool input_more(struct input *input)
{
	if (input->started)
		return fill(input);

	input->started = true;
	if (!fill(input))
		return false;
	if (input->window.len == 1 && str_starts_with(GZIP_MAGIC, input->window) && !fill(input)) {
		input->window.len = 0;
		input->cut_off = true;
		return false;
	}
	return !str_starts_with(input->window, GZIP_MAGIC) || start_unpacking(input);
}

bool input_need(struct input *input, size_t count)
{
	while (input->window.len < count)
		if (!input_more(input))
			return false;
	return true;
}

bool input_starts_with(struct input *input, struct str prefix)
{
	while (input->window.len < prefix.len)
		if (!str_starts_with(prefix, input->window) || !input_more(input))
			return false;
	return str_starts_with(input->window, prefix);
}

static const char *find_line_end(const char *start, size_t len, bool takes_cr)
{
	if (!takes_cr)
		return memchr(start, '\n', len);
	for (size_t i = 0; i < len; i++)
		if (start[i] == '\n' || start[i] == '\r')
			return start + i;
	return NULL;
}

static bool take_line(struct input *input, size_t max_len, bool takes_cr, struct str *line)
{
	for (size_t searched = 0;;) {
		const struct str window = input->window;
		const char *end =
			find_line_end(window.data + searched, window.len - searched, takes_cr);
		*line = (struct str){window.data, end ? (size_t)(end - window.data) : window.len};
		if (line->len > max_len)
			return input_fail(input, "a line is longer than the limit of %zu bytes",
			                  max_len);
		if (end) {
			input_take(input, line->len + 1);
			return true;
		}
		searched = window.len;
		if (!input_more(input))
			return false;
	}
}

bool input_line_from_more(struct input *input, size_t max_len, struct str *line)
{
	return take_line(input, max_len, false, line);
}

bool input_line_to_cr(struct input *input, size_t max_len, bool *follows_cr, struct str *line)
{
	if (*follows_cr && input_starts_with(input, STR("\n")))
		input_take(input, 1);
	const bool has_line = take_line(input, max_len, true, line);
	*follows_cr = has_line && line->data[line->len] == '\r';
	return has_line;
}

bool input_fail(struct input *input, const char *format, ...)
{
	if (input->failed)
		return false;

	char message[sizeof(input->error.message)];
	va_list args;
	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	input->failed = true;
	return error_set(&input->error, "%s: byte %" PRIu64 "%s: %s", input->name,
	                 input->total - input->window.len, input->gzip ? " once unpacked" : "",
	                 message);
}

bool input_refuse(struct input *input, const char *message)
{
	if (input->failed)
		return false;
	input->failed = true;
	return error_set(&input->error, "%s: %s", input->name, message);
}

void input_close(struct input *input)
{
	if (input->gzip)
		gunzip_free(&input->gzip->gunzip);
	if (input->fd != STDIN_FILENO)
		close(input->fd);
	free(input->gzip);
	buffer_free(&input->bytes);
	free(input);
}

static bool find_file(const char *path, int standard_fd, struct stat *file)
{
	return (is_standard(path) ? fstat(standard_fd, file) : stat(path, file)) == 0;
}

bool input_check_paths(const char *const *paths, size_t count, const char *output_path,
                       struct error *err)
{
	struct stat output;
	const bool writes_file =
		find_file(output_path, STDOUT_FILENO, &output) && S_ISREG(output.st_mode);
	for (size_t i = 0; i < count; i++) {
		const char *name = input_name(paths[i]);
		struct stat file;
		if (!find_file(paths[i], STDIN_FILENO, &file))
			return error_from_errno(err, "%s: cannot open it", name);
		if (S_ISDIR(file.st_mode))
			return error_set(err, "%s: is a directory; name the files in it", name);
		if (writes_file && file_is_same(&file, &output))
			return error_set(err, "%s: is also the output; write to another file",
			                 name);
	}
	return true;
}
