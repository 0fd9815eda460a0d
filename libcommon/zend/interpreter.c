#include "libcommon/zend/interpreter.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "libcommon/zend/self_check.h"
#include "libcommon/zend/values.h"

enum php_symbol {
	EXECUTOR_GLOBALS,
	EXECUTOR_GLOBALS_ID, // only in thread-safe builds
	COMPILER_GLOBALS,
	SAPI_GLOBALS,
	SAPI_MODULE,
	BASIC_GLOBALS,
	OUTPUT_GLOBALS,
	MODULE_REGISTRY,
	FRAMELESS_FUNCTIONS,
	SYMBOL_COUNT,
};

// The executable is first because its copy of a library's variable is the one in use. After
// that, names decide how soon PHP is found, and which if there are several.
enum search_rank {
	RANK_PROGRAM,
	RANK_ASKED_FOR,
	RANK_NAMED_PHP,
	RANK_OTHER,
	RANK_NEVER,
};

enum {
	MAX_MODULES = 1000,
};

// A file is searched once, at its first byte, and only if some of it is mapped as code.
static enum search_rank rank_of(const struct mapping_list *list, size_t index,
                                const regex_t *library)
{
	const struct mapping *first = &list->items[index];
	if (!first->inode || first->file_offset != 0 || first->shared)
		return RANK_NEVER;
	if (first->is_program)
		return RANK_PROGRAM;
	if (library && regexec(library, first->path, 0, NULL, 0) == 0)
		return RANK_ASKED_FOR;
	if (strstr(str_after_last(str_from(first->path), '/').data, "php"))
		return RANK_NAMED_PHP;
	for (size_t i = index; i < list->count && list->items[i].inode == first->inode; i++)
		if (list->items[i].executable)
			return RANK_OTHER;
	return RANK_NEVER;
}

// Returns the path of a likely file that could not be opened, or NULL.
static const char *search_files(struct space *space, const struct mapping_list *list,
                                struct symbol *symbols, const struct interpreter_hints *hints)
{
	const char *unopened = NULL;
	for (enum search_rank rank = RANK_PROGRAM; rank < RANK_NEVER; rank++) {
		for (size_t i = 0; i < list->count; i++) {
			if (rank_of(list, i, hints->library) != rank)
				continue;
			if (!symbols_find(space, &list->items[i], symbols, SYMBOL_COUNT,
			                  hints->symbols) &&
			    rank != RANK_OTHER)
				unopened = list->items[i].path;
			if (symbols[MODULE_REGISTRY].addr && symbols[SAPI_GLOBALS].addr &&
			    symbols[EXECUTOR_GLOBALS].addr)
				return NULL;
		}
	}
	return unopened;
}

static bool explain_not_php(const struct mapping_list *list, const char *unopened,
                            struct error *err)
{
	if (unopened)
		return error_set_code(err, ENOEXEC,
		                      "cannot open %s to look for PHP in it. Run with sudo",
		                      unopened);
	const char *program = "it";
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i].is_program)
			program = list->items[i].path;
	return error_set_code(err, ENOEXEC,
	                      "not a PHP process: %s holds no PHP interpreter, and has loaded none",
	                      program);
}

bool interpreter_locate(struct space *space, const struct interpreter_hints *hints,
                        struct interpreter *php, struct error *err)
{
	AUTO(mapping_list_free) struct mapping_list list = {0};
	if (!space_list_mappings(space, &list, err))
		return false;

	struct symbol symbols[SYMBOL_COUNT] = {
		[EXECUTOR_GLOBALS] = {"executor_globals", hints->executor_globals},
		[EXECUTOR_GLOBALS_ID] = {"executor_globals_id", 0},
		[COMPILER_GLOBALS] = {"compiler_globals", 0},
		[SAPI_GLOBALS] = {"sapi_globals", hints->sapi_globals},
		[SAPI_MODULE] = {"sapi_module", 0},
		[BASIC_GLOBALS] = {"basic_globals", 0},
		[OUTPUT_GLOBALS] = {"output_globals", 0},
		[MODULE_REGISTRY] = {"module_registry", 0},
		[FRAMELESS_FUNCTIONS] = {"zend_flf_functions", 0},
	};
	const char *unopened = search_files(space, &list, symbols, hints);
	if (symbols[EXECUTOR_GLOBALS_ID].addr)
		return error_set_code(
			err, ENOTSUP,
			"it runs a thread-safe (ZTS) build of PHP, which is not supported");
	if (!symbols[EXECUTOR_GLOBALS].addr ||
	    (!symbols[MODULE_REGISTRY].addr && !hints->layout && hints->executor_globals))
		return explain_not_php(&list, unopened, err);

	*php = (struct interpreter){
		.space = space,
		.executor_globals = symbols[EXECUTOR_GLOBALS].addr,
		.compiler_globals = symbols[COMPILER_GLOBALS].addr,
		.sapi_globals = symbols[SAPI_GLOBALS].addr,
		.sapi_module = symbols[SAPI_MODULE].addr,
		.basic_globals = symbols[BASIC_GLOBALS].addr,
		.output_globals = symbols[OUTPUT_GLOBALS].addr,
		.module_registry = symbols[MODULE_REGISTRY].addr,
		.frameless_functions = symbols[FRAMELESS_FUNCTIONS].addr,
	};
	return true;
}

// The extension "standard" is in every PHP, and its version is PHP's.
static void read_version(struct interpreter *php)
{
	struct table_cursor modules;
	if (!table_cursor_open(&modules, php->space, php->module_registry))
		return;

	AUTO(buffer_free) struct buffer name = {0};
	const struct php_bucket *entry;
	for (int i = 0; i < MAX_MODULES && (entry = table_cursor_next(&modules)); i++) {
		struct php_module module;
		if (php_string_read(php->space, entry->key, 16, &name) &&
		    str_equal(buffer_str(&name), STR("standard")) &&
		    space_read(php->space, entry->value.value, &module, sizeof(module))) {
			struct span text = {module.version, php->version, sizeof(php->version) - 1,
			                    0};
			space_read_spans(php->space, &text, 1);
			php->version[text.got] = '\0';
			return;
		}
	}
}

static const struct layout *layout_for(const char *version)
{
	char *end;
	const uint32_t major = (uint32_t)strtoul(version, &end, 10);
	return *end == '.' ? layout_find(major, (uint32_t)strtoul(end + 1, NULL, 10)) : NULL;
}

static bool choose_layout(struct interpreter *php, const struct layout *forced, struct error *err)
{
	const struct layout *own = layout_for(php->version);
	php->layout = forced ? forced : own;

	if (!php->version[0] && (php->module_registry || !forced))
		return error_set_code(err, EAGAIN,
		                      "cannot tell its PHP version: it is starting or ending, "
		                      "or older than PHP 7");
	if (forced && own && own != forced)
		return error_set(err, "it runs PHP %s, not the %u.%u that -V names. Leave -V out",
		                 php->version, forced->major, forced->minor);
	if (!php->layout) {
		AUTO(buffer_free) struct buffer known = {0};
		return error_set_code(
			err, EPROTONOSUPPORT,
			"it runs PHP %s, which this build has no layout for (it has %s). "
			"See \"Adding a PHP version\" in pipespy-hacking(7)",
			php->version, layout_list_versions(".", &known));
	}
	return true;
}

bool interpreter_identify(struct interpreter *php, const struct interpreter_hints *hints,
                          struct error *err)
{
	read_version(php);
	if (!choose_layout(php, hints->layout, err))
		return false;

	uint64_t request_time;
	if (hints->sapi_globals &&
	    !space_read(php->space, hints->sapi_globals + php->layout->sg_request_time,
	                &request_time, sizeof(request_time)))
		return error_set(err, "it has nothing at -a %#" PRIx64 ". Leave -a out",
		                 hints->sapi_globals);

	const char *misfit = self_check(php);
	if (!misfit)
		return true;
	error_set_code(err, EAGAIN, "the layout of PHP %u.%u does not fit its memory (%s). ",
	               php->layout->major, php->layout->minor, misfit);
	if (hints->executor_globals)
		return error_append(err,
		                    "Check that -x %#" PRIx64 " is what php-eg-addr prints for it",
		                    hints->executor_globals);
	if (hints->layout)
		return error_append(err, "It runs PHP %s, so -V names the wrong version",
		                    php->version);
	return error_append(err, "It may be a debug or patched build of %s", php->version);
}
