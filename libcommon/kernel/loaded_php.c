#include "libcommon/kernel/loaded_php.h"

#include <errno.h>
#include <stdio.h>

#include "libcommon/base/message.h"
#include "libcommon/base/scan.h"
#include "libcommon/process/process.h"
#include "libcommon/process/refusal.h"
#include "libcommon/space/image.h"
#include "libcommon/space/live.h"

static bool is_set(struct space *space, remote_addr flag)
{
	uint8_t byte;
	return space_read(space, flag, &byte, sizeof(byte)) && byte == 1;
}

// False if it has no name yet.
static bool read_sapi(struct space *space, remote_addr module, enum sapi *sapi)
{
	static const struct {
		const char *name;
		enum sapi sapi;
	} sapis[] = {
		{"cli", SAPI_CLI},      {"cli-server", SAPI_CLI},        {"cgi-fcgi", SAPI_CGI},
		{"fpm-fcgi", SAPI_FPM}, {"apache2handler", SAPI_APACHE},
	};
	char name[16] = {0};
	struct span span = {space_read_pointer(space, module), name, sizeof(name) - 1, 0};
	space_read_spans(space, &span, 1);
	*sapi = SAPI_OTHER;
	for (size_t i = 0; i < ARRAY_LENGTH(sapis); i++)
		if (strcmp(name, sapis[i].name) == 0)
			*sapi = sapis[i].sapi;
	return span.got > 0;
}

static bool has_anonymous_part(const struct mapping_list *list, const struct mapping *file,
                               remote_addr start, remote_addr end)
{
	for (size_t i = 0; i < list->count; i++) {
		const struct mapping *mapping = &list->items[i];
		if (mapping->start < end && start < mapping->end &&
		    (mapping->inode != file->inode || strcmp(mapping->path, file->path) != 0))
			return true;
	}
	return false;
}

static void read_state(struct loaded_php *php, struct space *space, const struct mapping_list *list,
                       const struct mapping *first)
{
	const struct php_binary *binary = php->binary;
	const uint64_t bias = first->start - binary->base;
	php->bias = bias;
	php->is_program = first->is_program;
	php->started_flag = bias + binary->started_addr;
	// While the loader is at work, that byte can be any of the file's.
	php->has_started = binary->started_addr && is_set(space, php->started_flag) &&
	                   read_sapi(space, bias + binary->sapi_module_addr, &php->sapi);
	if (!php->has_started)
		return;
	// Not from the environment, which FPM overwrites with its title.
	if (binary->switch_addr)
		php->state = is_set(space, bias + binary->switch_addr) ? SWITCH_ON : SWITCH_OFF;
	// The server's context is the first of the SAPI's globals.
	php->has_served = binary->sapi_globals_addr &&
	                  space_read_pointer(space, bias + binary->sapi_globals_addr) != 0;
	// It may have moved, and started, since the first listing.
	AUTO(mapping_list_free) struct mapping_list later = {0};
	php->has_moved_code = has_anonymous_part(
		space_list_mappings(space, &later, &(struct error){0}) ? &later : list, first,
		bias + binary->code_start, bias + binary->code_end);
}

bool loaded_php_find(struct binary_cache *cache, pid_t pid, struct loaded_php *php,
                     struct error *err)
{
	*php = (struct loaded_php){0};
	AUTO(process_close) struct process *process = process_open(pid, err);
	if (!process)
		return error_prefix(err, "pid %d", pid);
	AUTO(space_close) struct space *space = live_space_open(pid);
	AUTO(mapping_list_free) struct mapping_list list = {0};
	const bool is_listed = space_list_mappings(space, &list, err);
	for (size_t i = 0; is_listed && !php->binary && i < list.count; i++) {
		const struct mapping *first = &list.items[i];
		const int fd =
			image_begins_code(&list, i) ? space_open_mapped_file(space, first) : -1;
		php->binary = fd >= 0 ? php_binary_examine(cache, fd, first->path) : NULL;
		if (php->binary)
			read_state(php, space, &list, first);
	}
	if (space->failure == EACCES || space->failure == EPERM)
		refusal_explain(process, ACCESS_READ, space->failure, err);
	else if (php->binary)
		return true;
	else if (is_listed)
		error_set_code(err, ENOEXEC,
		               "it is not PHP: none of its files holds the interpreter. "
		               "Give the pid of php itself, or of a worker");
	return error_prefix(err, "pid %d", pid);
}

bool loaded_php_has_started(const struct loaded_php *php, pid_t pid)
{
	AUTO(space_close) struct space *space = live_space_open(pid);
	return is_set(space, php->started_flag);
}

static bool title_has(pid_t pid, struct str part)
{
	AUTO(buffer_free) struct buffer title = {0};
	return process_peek_title(pid, true, &title) && scan_contains(buffer_str(&title), part);
}

static bool runs_program_of_parent(pid_t pid)
{
	struct process_stat stat;
	return process_peek_stat(pid, &stat) &&
	       file_id_equal(process_peek_program(pid), process_peek_program(stat.parent));
}

static bool wants_fastcgi_children(pid_t pid)
{
	const struct str variable = STR("PHP_FCGI_CHILDREN=");
	char path[64];
	snprintf(path, sizeof(path), "/proc/%d/environ", pid);
	FILE *file = fopen(path, "re");
	if (!file)
		return false;
	AUTO(free) char *entry = NULL;
	size_t capacity = 0;
	bool wants = false;
	while (!wants && getdelim(&entry, &capacity, '\0', file) > 0)
		wants = str_starts_with(str_from(entry), variable) &&
		        strtol(entry + variable.len, NULL, 10) > 0;
	fclose(file);
	return wants;
}

// Whose master it is, or NULL.
static const char *server_of_master(const struct loaded_php *php, pid_t pid)
{
	if (php->has_served)
		return NULL;
	// The master has no title of its own until it has read its configuration.
	if (php->sapi == SAPI_FPM && !title_has(pid, STR("php-fpm: pool ")))
		return "FPM";
	if (php->sapi == SAPI_CGI && wants_fastcgi_children(pid) && !runs_program_of_parent(pid))
		return "php-cgi";
	if (php->sapi == SAPI_APACHE && !runs_program_of_parent(pid) && !title_has(pid, STR(" -X")))
		return "Apache";
	return NULL;
}

bool loaded_php_check(const struct loaded_php *php, pid_t pid, struct error *err)
{
	if (!php->binary->started_addr || !php->binary->sapi_module_addr)
		return error_set(
			err,
			"pid %d: %s was built in a way that hides when PHP has started, and probes "
			"that come earlier can kill it. Sample it with plain php-stackwalk",
			pid, php->binary->path);
	if (!php->has_started)
		return error_set_code(
			err, EAGAIN,
			"pid %d: PHP has not started in it. Try again when it has, or "
			"let %s launch it",
			pid, message_program());
	if (php->has_moved_code)
		return error_set(
			err,
			"pid %d: opcache.huge_code_pages has moved PHP's code to where probes "
			"cannot go. Start PHP with opcache.huge_code_pages=0, or sample it "
			"with plain php-stackwalk",
			pid);
	const char *server = server_of_master(php, pid);
	return !server ||
	       error_set_code(err, ECHILD,
	                      "pid %d: it is %s's master, which runs no scripts. Trace its workers "
	                      "with -P '-P %d'",
	                      pid, server, pid);
}
