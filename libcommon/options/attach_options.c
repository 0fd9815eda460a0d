#include "libcommon/options/attach_options.h"

#include <errno.h>
#include <unistd.h>

#include "libcommon/cli/cli.h"
#include "libcommon/process/selector.h"
#include "libcommon/zend/layout/layout_file.h"

static struct pattern *compile(const char *source)
{
	static struct pattern *pattern; // lasts as long as the program
	struct error err = {0};
	pattern_free(pattern);
	pattern = pattern_compile(source, &err);
	if (!pattern)
		cli_usage_error("--php-regex: %s", err.message);
	return pattern;
}

const struct layout *attach_parse_layout(const char *path)
{
	static struct arena arena; // lasts as long as the program
	struct error err = {0};
	const struct layout *layout = layout_load(path, &arena, &err);
	if (!layout)
		cli_usage_error("--layout: %s", err.message);
	return layout;
}

struct selector *attach_parse_selector(bool is_pgrep, const char *text)
{
	struct error err = {0};
	struct selector *selector =
		is_pgrep ? selector_from_pgrep(text, &err) : selector_from_pattern(text, &err);
	if (!selector)
		cli_usage_error("%s: %s", is_pgrep ? "-P" : "--target-regex", err.message);
	return selector;
}

struct selector *attach_parse_pids(const char *text, pid_t *pid)
{
	struct error err = {0};
	struct pid_list pids = {0};
	const bool ok = pid_list_parse(&pids, text, &err);
	if (ok && pids.count > 1)
		return selector_from_pids(pids);
	if (ok)
		*pid = pids.items[0].pid;
	pid_list_free(&pids);
	if (!ok)
		cli_usage_error("-p %s", err.message);
	return NULL;
}

pid_t attach_parse_only_pid(const char *text, pid_t earlier)
{
	if (earlier || strchr(text, ','))
		cli_usage_error("-p takes one pid here. Run this once for each process");
	return (pid_t)cli_integer("-p", text, 1, INT32_MAX);
}

bool attach_parse_option(int option, const char *value, struct attach_options *options)
{
	switch (option) {
	case ATTACH_OPTION_THREAD:
		options->thread = (pid_t)cli_integer("--tid", value, 1, INT32_MAX);
		return true;
	case ATTACH_OPTION_PHP_REGEX:
		options->hints.file = compile(value);
		return true;
	case ATTACH_OPTION_PHP_PATH:
		if (access(value, R_OK) != 0)
			cli_usage_error("--php-path: %s: %s", value, strerror(errno));
		options->hints.file_copy = value;
		return true;
	case ATTACH_OPTION_LAYOUT:
		options->hints.layout = attach_parse_layout(value);
		options->hints.layout_path = value;
		return true;
	default:
		return option == ATTACH_OPTION_IGNORED;
	}
}
