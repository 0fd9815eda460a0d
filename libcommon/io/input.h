// A file or standard input, read once from start to end and unpacked if it is gzip.
//
// The reader looks at `window`, takes what it has understood, and asks for more. Nothing seeks and
// nothing waits for more bytes than were asked for, so a slow pipe works as well as a file.
// The first fault, the input's own or one that its reader reports, is kept in `error`.
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/base/error.h"

struct input;

struct input_options {
	// Runs before every read, which may block: the place to flush output or to notice a signal.
	// If it returns false, the input fails with its error.
	bool (*before_read)(void *context, const struct input *input, struct error *err);
	void *context;
};

struct input {
	struct str window; // read but not yet taken; moves when more is read
	const char *name;  // for messages
	int fd;
	bool is_file; // a regular one, whose reads never wait for a writer
	uint64_t file_size;
	uint64_t bytes_read; // before any unpacking
	bool cut_off;        // it ended inside a gzip member
	bool failed;
	struct error error;

	struct input_options options;
	struct buffer bytes;
	uint64_t total; // bytes that have entered the window
	bool started;
	bool ended;
	struct input_gzip *gzip;
	// The end of the last read from a regular file.
	char last_bytes[256];
	size_t last_len;
	int64_t last_offset;
};

// "-" is standard input. `path` must outlive the input.
struct input *input_open(const char *path, const struct input_options *options, struct error *err);

// Whether a regular file no longer has the bytes that were last read from it.
bool input_is_rewritten(const struct input *input);

// An input that is all in its window already. It needs no closing.
static inline struct input input_in_memory(struct str bytes)
{
	return (struct input){
		.window = bytes,
		.name = "memory",
		.fd = -1,
		.total = bytes.len,
		.started = true,
		.ended = true,
	};
}

// Lengthens the window. Returns false at the end of the input or at a fault.
bool input_more(struct input *input);

// Reads until the window has `count` bytes. The caller bounds `count`.
bool input_need(struct input *input, size_t count);

// Reads only as far as is needed to tell.
bool input_starts_with(struct input *input, struct str prefix);

static inline void input_take(struct input *input, size_t count)
{
	input->window.data += count;
	input->window.len -= count;
}

// The slow half of input_line().
bool input_line_from_more(struct input *input, size_t max_len, struct str *line);

// Takes a line and returns it without its LF; it lasts until more is read. A line that is longer
// than `max_len` is a fault. At the end of the input, an unfinished line stays in the window.
static inline bool input_line(struct input *input, size_t max_len, struct str *line)
{
	const char *end = memchr(input->window.data, '\n', MIN(input->window.len, max_len));
	if (!end)
		return input_line_from_more(input, max_len, line);
	*line = (struct str){input->window.data, (size_t)(end - input->window.data)};
	input_take(input, line->len + 1);
	return true;
}

// The same where a line may also end in CR alone. `*follows_cr` starts false, and is kept between
// calls, so that a line need not wait for the byte after its CR.
bool input_line_to_cr(struct input *input, size_t max_len, bool *follows_cr, struct str *line);

// Records a fault at the start of the window, as "NAME: byte N: message". Returns false.
bool input_fail(struct input *input, const char *format, ...) PRINTF_LIKE(2, 3);

// Records a fault of the input as a whole, as "NAME: message". Returns false.
bool input_refuse(struct input *input, const char *message);

void input_close(struct input *input);
DEFINE_AUTO_POINTER(struct input, input_close)

// Checks, before the output is created, that every input exists and that none is the output.
// An `output_path` of NULL or "-" is standard output.
bool input_check_paths(const char *const *paths, size_t count, const char *output_path,
                       struct error *err);
