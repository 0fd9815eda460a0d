#include "libcommon/kernel/exact/builtins.h"

#include <bpf/bpf.h>

#include "libcommon/base/named.h"
#include "libcommon/base/scan.h"
#include "libcommon/process/process.h"
#include "libcommon/zend/value/values.h"

enum {
	MAX_TRIES = 8,
};

// These drivers keep no text of a prepared statement.
static const struct statement_function {
	const char *name;
	enum statement_key key;
	bool is_preparing;
} statement_functions[] = {
	{"mysqli::prepare", KEY_RESULT, true},
	{"mysqli_prepare", KEY_RESULT, true},
	{"mysqli_stmt::__construct", KEY_OBJECT, true},
	{"mysqli_stmt::prepare", KEY_OBJECT, true},
	{"mysqli_stmt_prepare", KEY_OBJECT, true},
	{"mysqli_stmt::execute", KEY_OBJECT, false},
	{"mysqli_stmt_execute", KEY_OBJECT, false},
	{"mysqli_execute", KEY_OBJECT, false},
	{"pg_prepare", KEY_NAME, true},
	{"pg_send_prepare", KEY_NAME, true},
	{"pg_execute", KEY_NAME, false},
	{"pg_send_execute", KEY_NAME, false},
};

// A request that makes no call would never show its route. Symfony's responses, which Laravel uses
// too, ask for the date as they are made.
static const char *const look_functions[] = {"gmdate"};

// It gives sleep(), curl_exec() and others code of its own, at any time.
static const char *const replacing_classes[] = {"swoole\\runtime", "openswoole\\runtime"};

// A built-in function in one process.
struct handler {
	remote_addr slot; // where the address of its code is kept
	remote_addr code;
	uint32_t probe; // of its entry
};

struct handlers {
	struct handler *items;
	size_t count;
	size_t capacity;
};

// The first rows are the functions as last seen, and the rest have the code that they had before.
struct known_handlers {
	size_t function_count;
	size_t count;
	client_set left_out; // if the process may have any, none of its rows is a function's
	struct handler items[];
};

bool builtins_is_preparing(struct str function)
{
	const struct statement_function *known = FIND_NAMED(statement_functions, function);
	return known && known->is_preparing;
}

static struct function_role find_role(const struct rules *rules,
                                      const struct rule_function *function)
{
	const struct statement_function *statement =
		FIND_NAMED(statement_functions, function->name);
	struct function_role role = {.statement_key =
	                                     statement ? (uint8_t)statement->key : KEY_NONE};
	for (uint16_t binding = function->binding; binding;
	     binding = rules_program(rules)->bindings[binding].next) {
		const enum rule_kind kind = rules_of_binding(rules, binding)->kind;
		role.has_call |= kind == RULE_CALL;
		role.has_request |= kind == RULE_ROUTE || kind == RULE_JOB || kind == RULE_REQUEST;
	}
	// The latest row decides, so that a user's can go either way.
	role.has_call &= !rules_of_binding(rules, function->binding)->is_sampled;
	return role;
}

static bool send_rules(const struct builtins *builtins)
{
	return bpf_map_update_elem(bpf_map__fd(loader_map(builtins->loader, "rules")),
	                           &(uint32_t){0}, builtins->shared, 0) == 0;
}

bool builtins_share_rules(struct builtins *builtins, struct error *err)
{
	builtins->shared = xcalloc(1, sizeof(*builtins->shared));
	builtins->shared->program = *rules_program(builtins->rules);
	const int bindings = bpf_map__fd(loader_map(builtins->loader, "bindings"));
	size_t count;
	const struct rule_function *functions = rules_functions(builtins->rules, &count);
	for (const struct rule_function *at = functions; at < functions + count; at++) {
		builtins->shared->roles[at->binding] = find_role(builtins->rules, at);
		if (bpf_map_update_elem(bindings, &at->key, &at->binding, 0) != 0)
			return loader_explain(builtins->loader, err);
	}
	return send_rules(builtins) || loader_explain(builtins->loader, err);
}

// The compiler's tables are there before the first request, unlike the executor's.
static remote_addr find_named(const struct interpreter *php, remote_addr table, struct str name)
{
	struct php_zval entry;
	return table_find_name(php, table, name, &entry) ? entry.value : 0;
}

static remote_addr find_global(const struct interpreter *php, uint32_t table, struct str name)
{
	return find_named(php, space_read_pointer(php->space, php->compiler_globals + table), name);
}

static void add_handler(const struct interpreter *php, remote_addr function, uint32_t probe,
                        struct handlers *handlers)
{
	uint8_t type;
	if (!function || !space_read(php->space, function, &type, sizeof(type)) ||
	    type != PHP_INTERNAL_FUNCTION)
		return;
	const remote_addr slot = function + php->layout->fn_module - sizeof(remote_addr);
	APPEND(handlers, (struct handler){slot, space_read_pointer(php->space, slot), probe});
}

// But for those that a row of their own says are no calls, or are only sampled.
static void add_methods(const struct rules *rules, const struct interpreter *php,
                        struct str class_name, remote_addr methods, struct handlers *handlers)
{
	AUTO(buffer_free) struct buffer method = {0};
	AUTO(buffer_free) struct buffer name = {0};
	struct table_cursor cursor;
	if (!table_cursor_open(&cursor, php->space, methods))
		return;
	for (const struct php_bucket *bucket; (bucket = table_cursor_next(&cursor));) {
		php_string_read(php->space, bucket->key, RULE_MAX_NAME, &method);
		name.len = 0;
		buffer_printf(&name, "%.*s::%s", (int)class_name.len, class_name.data,
		              buffer_cstring(&method));
		const uint16_t binding = rules_find_binding(rules, buffer_str(&name));
		const struct rule *rule = binding ? rules_of_binding(rules, binding) : NULL;
		if (rule && rule->kind == RULE_CALL && !rule->is_sampled)
			add_handler(php, bucket->value.value, PROBE_CALL_BEGIN, handlers);
	}
}

// Returns whether the name is of any built-in.
static bool add_named(const struct rules *rules, const struct interpreter *php, struct str name,
                      uint32_t probe, struct handlers *handlers)
{
	const size_t known = handlers->count;
	struct str class_name, method;
	if (!scan_split_last(name, STR("::"), &class_name, &method)) {
		add_handler(php, find_global(php, php->layout->cg_function_table, name), probe,
		            handlers);
		return handlers->count > known;
	}
	const remote_addr class = find_global(php, php->layout->cg_class_table, class_name);
	const remote_addr methods = class + php->layout->ce_function_table;
	if (class && !str_equal(method, STR("*")))
		add_handler(php, find_named(php, methods, method), probe, handlers);
	else if (class)
		add_methods(rules, php, class_name, methods, handlers);
	return handlers->count > known;
}

// A call of a built-in has probes to tell it from the next, and needs no identity.
static bool drop_identity(struct rule_program *program, uint16_t binding)
{
	bool has_changed = false;
	for (; binding; binding = program->bindings[binding].next) {
		struct rule_binding *row = &program->bindings[binding];
		has_changed |= row->rank != RANK_NO_CALL && row->identity_bytes;
		row->identity_bytes = row->rank == RANK_NO_CALL ? row->identity_bytes : 0;
	}
	return has_changed;
}

// Which functions to list.
struct selection {
	client_set left_out;
	client_set only; // unless it is empty
};

static void add_setup_methods(const struct interpreter *php, struct str class_name, uint32_t probe,
                              struct handlers *handlers)
{
	const remote_addr class = find_global(php, php->layout->cg_class_table, class_name);
	const remote_addr methods = class + php->layout->ce_function_table;
	for (const char *const *name = unused_clients_setup_methods; class && *name; name++)
		add_handler(php, find_named(php, methods, str_from(*name)), probe, handlers);
}

static void list_handlers(struct builtins *builtins, const struct interpreter *php,
                          struct selection selection, struct handlers *handlers)
{
	size_t count;
	const struct rule_function *functions = rules_functions(builtins->rules, &count);
	bool has_changed = false;
	handlers->count = 0;
	for (const struct rule_function *at = functions; at < functions + count; at++) {
		const int client = unused_clients_number(builtins->rules, at);
		const client_set bit = client < 0 ? 0 : 1U << client;
		if (!builtins->shared->roles[at->binding].has_call ||
		    (selection.only && !(selection.only & bit)))
			continue;
		if (selection.left_out & bit)
			add_setup_methods(php,
			                  (struct str){at->name.data, at->name.len - strlen("::*")},
			                  PROBE_CLIENT_SETUP + (uint32_t)client, handlers);
		else if (add_named(builtins->rules, php, at->name, PROBE_CALL_BEGIN, handlers))
			has_changed |= drop_identity(&builtins->shared->program, at->binding);
	}
	for (size_t i = 0; i < ARRAY_LENGTH(look_functions); i++)
		add_named(builtins->rules, php, str_from(look_functions[i]), PROBE_LOOK, handlers);
	if (has_changed)
		send_rules(builtins);
}

// PHP may move or reorder its tables while they are read.
static bool list_steadily(struct builtins *builtins, const struct interpreter *php,
                          struct selection selection, struct handlers *handlers, struct error *err)
{
	size_t last_count = 0;
	for (int tries = 0; tries < MAX_TRIES && !php->space->failure; tries++) {
		list_handlers(builtins, php, selection, handlers);
		if ((handlers->count > 0 || selection.only) && tries > 0 &&
		    handlers->count == last_count)
			return true;
		last_count = handlers->count;
	}
	error_set_code(err, php->space->failure,
	               "its table of functions makes no sense. It may be a debug or patched "
	               "build; leave out --exact");
	return false;
}

static bool has_code(const struct handler *items, size_t count, remote_addr code, uint32_t probe)
{
	for (size_t i = 0; i < count; i++)
		if (items[i].code == code && items[i].probe == probe)
			return true;
	return false;
}

static bool may_replace(const struct interpreter *php)
{
	for (size_t i = 0; i < ARRAY_LENGTH(replacing_classes); i++)
		if (find_global(php, php->layout->cg_class_table, str_from(replacing_classes[i])))
			return true;
	return false;
}

static void remember(struct probed_process *process, const struct handler *items, size_t count)
{
	struct known_handlers *known = process->known_places;
	const struct known_handlers head = known ? *known : (struct known_handlers){count, 0, 0};
	known = xreallocarray(known, 1, sizeof(*known) + (head.count + count) * sizeof(*items));
	*known = (struct known_handlers){head.function_count, head.count + count, head.left_out};
	if (count > 0)
		memcpy(known->items + head.count, items, count * sizeof(*items));
	process->known_places = known;
}

// Those that have been given code which has no probes yet.
static void list_replaced(const struct interpreter *php, struct probed_process *process,
                          struct handlers *handlers)
{
	struct known_handlers *known = process->known_places;
	const size_t count = known->function_count;
	AUTO(free) remote_addr *codes = xcalloc(count, sizeof(*codes));
	AUTO(free) struct span *spans = xcalloc(count, sizeof(*spans));
	for (size_t i = 0; i < count; i++)
		spans[i] = (struct span){known->items[i].slot, &codes[i], sizeof(*codes), 0};
	space_read_spans(php->space, spans, count);
	for (size_t i = 0; i < count; i++) {
		const struct handler old = known->items[i];
		if (spans[i].got < sizeof(*codes) || codes[i] == old.code)
			continue;
		if (!has_code(known->items, known->count, codes[i], old.probe))
			APPEND(handlers, (struct handler){old.slot, codes[i], old.probe});
		known->items[i].code = codes[i];
		if (!has_code(known->items, known->count, old.code, old.probe))
			remember(process, &old, 1);
		known = process->known_places;
	}
}

static bool add_places(struct builtins *builtins, const struct interpreter *php,
                       const struct probed_process *process, const struct handlers *handlers,
                       struct loose_places *places, struct error *err)
{
	AUTO(mapping_list_free) struct mapping_list mappings = {0};
	struct code_search search = {php->space, &mappings, process->php.binary, .places = places};
	bool ok = handlers->count == 0 || space_list_mappings(php->space, &mappings, err);
	for (size_t i = 0; ok && i < handlers->count; i++) {
		const struct handler *handler = &handlers->items[i];
		// An abstract method has no code, and an alias that of another.
		if (handler->code && !has_code(handlers->items, i, handler->code, handler->probe))
			ok = code_places_add(&builtins->code, &search, handler->code,
			                     handler->probe, err);
	}
	return ok;
}

// A worker has its built-ins where its master has them.
struct sibling_handlers {
	pid_t master;
	remote_addr compiler_globals;
	client_set left_out;
	struct handlers handlers;
};

static bool are_in_place(const struct interpreter *php, const struct handlers *handlers)
{
	const size_t count = handlers->count;
	AUTO(free) remote_addr *codes = xcalloc(count, sizeof(*codes));
	AUTO(free) struct span *spans = xcalloc(count, sizeof(*spans));
	for (size_t i = 0; i < count; i++)
		spans[i] = (struct span){handlers->items[i].slot, &codes[i], sizeof(*codes), 0};
	space_read_spans(php->space, spans, count);
	bool are_same = true;
	for (size_t i = 0; i < count; i++)
		are_same &= codes[i] == handlers->items[i].code;
	return are_same;
}

// A new worker serves without probes for as long as this takes, and a search takes thousands of
// reads.
static bool list_for_worker(struct builtins *builtins, const struct interpreter *php, pid_t pid,
                            client_set left_out, struct handlers *handlers, struct error *err)
{
	if (!builtins->sibling)
		builtins->sibling = xcalloc(1, sizeof(*builtins->sibling));
	struct sibling_handlers *sibling = builtins->sibling;
	struct process_stat stat;
	const pid_t master = process_peek_stat(pid, &stat) && stat.is_forked ? stat.parent : 0;
	if (!master || master != sibling->master ||
	    php->compiler_globals != sibling->compiler_globals || left_out != sibling->left_out ||
	    !are_in_place(php, &sibling->handlers)) {
		*sibling = (struct sibling_handlers){0, php->compiler_globals, left_out,
		                                     sibling->handlers};
		if (!list_steadily(builtins, php, (struct selection){.left_out = left_out},
		                   &sibling->handlers, err))
			return false;
		sibling->master = master;
	}
	for (size_t i = 0; i < sibling->handlers.count; i++)
		APPEND(handlers, sibling->handlers.items[i]);
	return true;
}

static bool list_first(struct builtins *builtins, const struct interpreter *php,
                       struct probed_process *process, struct handlers *handlers, struct error *err)
{
	const bool is_watched = may_replace(php);
	const bool is_server = process->php.sapi == SAPI_FPM || process->php.sapi == SAPI_APACHE;
	const client_set left_out = builtins->clients.are_left_out && is_server && !is_watched
	                                    ? ~builtins->clients.used
	                                    : 0;
	if (is_server ? !list_for_worker(builtins, php, process->pid, left_out, handlers, err)
	              : !list_steadily(builtins, php, (struct selection){0}, handlers, err))
		return false;
	if (is_watched || left_out)
		remember(process, handlers->items, handlers->count);
	if (left_out) {
		struct known_handlers *known = process->known_places;
		known->function_count = 0;
		known->left_out = left_out;
	}
	return true;
}

// Those that have come into use. Classes may share code, and a second probe would count twice.
static bool list_clients(struct builtins *builtins, const struct interpreter *php,
                         struct probed_process *process, struct handlers *handlers,
                         struct error *err)
{
	struct known_handlers *known = process->known_places;
	const client_set lacking = unused_clients_take_turn(&builtins->clients, known->left_out);
	if (!lacking)
		return true;
	known->left_out &= ~lacking;
	if (!list_steadily(builtins, php, (struct selection){.only = lacking}, handlers, err))
		return false;
	size_t count = 0;
	for (size_t i = 0; i < handlers->count; i++) {
		const struct handler handler = handlers->items[i];
		if (!has_code(known->items, known->count, handler.code, handler.probe))
			handlers->items[count++] = handler;
	}
	handlers->count = count;
	if (count > 0)
		remember(process, handlers->items, count);
	return true;
}

bool builtins_find_places(struct builtins *builtins, const struct interpreter *php,
                          struct probed_process *process, struct loose_places *places,
                          struct error *err)
{
	const struct known_handlers *known = process->known_places;
	struct handlers handlers = {0};
	bool ok = true;
	if (!known) {
		ok = list_first(builtins, php, process, &handlers, err);
	} else if (known->function_count == 0) {
		ok = list_clients(builtins, php, process, &handlers, err);
	} else {
		list_replaced(php, process, &handlers);
		builtins->replacements += handlers.count > 0;
	}
	ok = ok && add_places(builtins, php, process, &handlers, places, err);
	free(handlers.items);
	return ok;
}

void builtins_free(struct builtins *builtins)
{
	code_places_free(&builtins->code);
	if (builtins->sibling)
		free(builtins->sibling->handlers.items);
	free(builtins->sibling);
	free(builtins->shared);
}
