#include "cmd/php-stackwalk/wrapper_lines.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "libcommon/base/display.h"

static bool is_enabled;

void wrapper_lines_enable(void)
{
	is_enabled = true;
}

void wrapper_line(const char *format, ...)
{
	if (!is_enabled)
		return;
	AUTO(buffer_free) struct buffer raw = {0};
	va_list args;
	va_start(args, format);
	buffer_vprintf(&raw, format, args);
	va_end(args);

	AUTO(buffer_free) struct buffer line = {0};
	display_add(&line, buffer_str(&raw));
	buffer_add_char(&line, '\n');
	fputs(buffer_cstring(&line), stderr);
}

void wrapper_lines_for_target(const struct error *err)
{
	switch (err->code) {
	case EPERM:
		// Access is tried with a read of one pointer at address 0.
		wrapper_line(
			"copy_proc_mem: Failed to copy executor_globals; err=%s raddr=0x0 size=8",
			strerror(EPERM));
		break;
	case ESRCH:
	case ENOEXEC:
	case ENOTSUP:
		wrapper_line("popen_read_line: No stdout; cmd=");
		wrapper_line("%s: Failed",
		             err->code == ESRCH ? "get_php_bin_path" : "get_symbol_offset");
		break;
	case EAGAIN:
		wrapper_line("get_php_version: Could not detect PHP version");
		break;
	case EPROTONOSUPPORT:
		wrapper_line("main_pid: Unrecognized PHP version (auto)");
		break;
	default:
		break;
	}
}

void wrapper_line_for_output(const struct error *err)
{
	if (err->code != EPIPE)
		wrapper_line("event_handler_fout: Write failed (%s)", strerror(err->code));
}

void wrapper_line_for_integer(char option, const char *text, int64_t min)
{
	char *end;
	const int64_t value = strtoll(text, &end, 10);
	if (end == text || *end)
		wrapper_line("Expected integer for -%c, got '%s'", option, text);
	else if (value < min)
		wrapper_line("Expected integer >= %" PRId64 " for -%c, got '%s'", min, option,
		             text);
}
