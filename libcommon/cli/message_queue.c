#include "libcommon/cli/message_queue.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "libcommon/base/message.h"
#include "libcommon/base/scan.h"
#include "libcommon/cli/shutdown.h"

static FILE *direct_stream;

// A message may be the program's last act, so it is waited for while the output keeps up.
static ssize_t write_message(void *queue, const char *bytes, size_t len)
{
	char line[BUFSIZ + 1];
	for (struct str rest = {bytes, len}; rest.len > 0;) {
		const struct str text = scan_field(&rest, STR("\n"));
		const size_t kept = MIN(text.len, BUFSIZ);
		memcpy(line, text.data, kept);
		line[kept] = '\n';
		line_queue_add_promptly(queue, (struct str){line, kept + 1});
	}
	return (ssize_t)len;
}

struct line_queue *message_queue_start(struct error *err)
{
	const int fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	if (fd < 0) {
		error_from_errno(err, "standard error: cannot use it");
		return NULL;
	}
	struct output *out = xcalloc(1, sizeof(*out));
	*out = (struct output){.name = "standard error", .fd = fd};
	struct line_queue *queue = line_queue_start(out, "lines", err);
	if (!queue)
		return NULL;

	FILE *stream = fopencookie(queue, "w", (cookie_io_functions_t){.write = write_message});
	if (!stream) {
		line_queue_finish(queue, err);
		error_from_errno(err, "standard error: cannot use it");
		return NULL;
	}
	static char room[BUFSIZ];
	setvbuf(stream, room, _IOLBF, sizeof(room));
	direct_stream = stderr;
	stderr = stream;
	return queue;
}

void message_queue_finish(struct line_queue *queue)
{
	FILE *stream = stderr;
	stderr = direct_stream;
	fclose(stream);
	struct error err = {0};
	if (!line_queue_finish(queue, &err) && !shutdown_input_is_over())
		message_warn("%s", err.message);
}
