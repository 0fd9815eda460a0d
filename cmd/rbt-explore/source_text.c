#include "cmd/rbt-explore/source_text.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libcommon/base/display.h"
#include "libcommon/base/scan.h"

enum {
	MAX_FILE_MIB = 16,
	MAX_LINE_BYTES = 4096,
	TAB_WIDTH = 4,
};

static bool read_bytes(struct buffer *bytes, const char *path, struct error *err)
{
	struct stat file;
	if (stat(path, &file) != 0)
		return error_from_errno(err, "no source");
	if (!S_ISREG(file.st_mode) || file.st_size > (off_t)MAX_FILE_MIB << 20)
		return error_set(err, "no source: not a regular file of at most %d MiB",
		                 MAX_FILE_MIB);
	const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0)
		return error_from_errno(err, "no source");
	const size_t size = (size_t)file.st_size;
	char *room = buffer_reserve(bytes, size);
	ssize_t count = 0;
	while (bytes->len < size && (count = read(fd, room + bytes->len, size - bytes->len)) > 0)
		bytes->len += (size_t)count;
	const bool ok = count >= 0 || error_from_errno(err, "no source");
	close(fd);
	return ok;
}

bool source_text_read(struct source_text *text, struct str path, struct error *err)
{
	text->count = text->bytes.len = 0;
	AUTO(buffer_free) struct buffer name = {0};
	buffer_add_str(&name, path);
	if (strlen(buffer_cstring(&name)) != path.len)
		return error_set(err, "no source: the path has a NUL in it");
	if (!read_bytes(&text->bytes, name.data, err))
		return false;

	struct str rest = buffer_str(&text->bytes);
	scan_prefix(&rest, STR("\xef\xbb\xbf"));
	while (rest.len > 0) {
		size_t len = 0;
		while (len < rest.len && rest.data[len] != '\n' && rest.data[len] != '\r')
			len++;
		RESERVE(text->lines, text->capacity, text->count + 1);
		text->lines[text->count++] = (struct str){rest.data, len};
		rest = scan_skip(rest, len);
		scan_prefix(&rest, STR("\r"));
		scan_prefix(&rest, STR("\n"));
	}
	return true;
}

void source_text_add_line(const struct source_text *text, int64_t number, struct buffer *out)
{
	if (number < 1 || (uint64_t)number > text->count)
		return;
	struct str rest = text->lines[number - 1];
	rest.len = MIN(rest.len, MAX_LINE_BYTES);
	for (size_t width = 0; rest.len > 0;) {
		width += display_add(out, scan_field(&rest, STR("\t")));
		const size_t spaces = rest.len > 0 ? TAB_WIDTH - width % TAB_WIDTH : 0;
		display_add_repeated(out, ' ', spaces);
		width += spaces;
	}
}

void source_text_free(struct source_text *text)
{
	buffer_free(&text->bytes);
	free(text->lines);
}
