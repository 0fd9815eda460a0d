#include "cmd/php-ps/listing.h"
#include "libcommon/trace/package.h"
#include "libcommon/zend/value/value_text.h"

static void add_place(struct json_writer *json, const struct frame *frame)
{
	const bool has_file = frame && !frame_file_has_no_lines(frame->file);
	jsonw_string_or_null(json, "file", has_file ? frame->file : STR(""));
	jsonw_uint_or_null(json, "line", has_file && frame->line >= 0,
	                   has_file ? (uint64_t)frame->line : 0);
}

static void add_locals(struct json_writer *json, const struct value *locals)
{
	if (!locals) {
		jsonw_null(json, "locals");
		return;
	}
	jsonw_open_object(json, "locals");
	for (const struct value_item *item = locals->items; item; item = item->next) {
		char digits[MAX_UINT_DIGITS];
		const struct str number = {digits, write_uint(digits, (uint64_t)item->key.integer)};
		jsonw_key(json, item->key.kind == VALUE_INT ? number : item->key.text);
		value_add_json(json, &item->value);
	}
	jsonw_close_object(json);
	if (locals->is_cut)
		jsonw_bool(json, "locals_truncated", true);
}

static void add_frames(struct json_writer *json, const struct stack *stack,
                       const struct value *const *locals)
{
	jsonw_open_array(json, "frames");
	for (uint32_t i = 0; stack && i < stack->depth; i++) {
		jsonw_open_object(json, NULL);
		jsonw_string(json, "function", stack->frames[i]->function);
		add_place(json, stack->frames[i]);
		add_locals(json, locals ? locals[i] : NULL);
		jsonw_close_object(json);
	}
	jsonw_close_array(json);
}

static void add_call(struct json_writer *json, const struct row *row)
{
	if (row->call.kind == CALL_NONE) {
		jsonw_null(json, "call");
		return;
	}
	const struct lock_holders *holders = &row->holders;
	jsonw_open_object(json, "call");
	jsonw_string(json, "kind", call_kind_name(row->call.kind));
	jsonw_string_or_null(json, "target", row->call.target);
	jsonw_uint_or_null(json, "holder_pid", holders->count > 0, (uint64_t)holders->pids[0]);
	jsonw_open_array(json, "holder_pids");
	for (size_t i = 0; i < holders->count; i++)
		jsonw_int(json, NULL, holders->pids[i]);
	jsonw_close_array(json);
	jsonw_close_object(json);
}

static void add_fibers(struct json_writer *json, const struct row *row)
{
	if (!row->has_fibers) {
		jsonw_null(json, "fibers");
		return;
	}
	jsonw_open_array(json, "fibers");
	for (size_t i = 0; i < row->fibers.count; i++) {
		const struct suspended_group *group = &row->fibers.items[i];
		jsonw_open_object(json, NULL);
		jsonw_string(json, "kind", suspended_kind_name(group->kind));
		jsonw_uint(json, "count", group->count);
		add_frames(json, group->stack, NULL);
		jsonw_close_object(json);
	}
	jsonw_close_array(json);
	jsonw_uint(json, "fibers_unread", row->fibers.unsettled_count);
}

static void add_pool(struct json_writer *json, const struct listing *listing, const struct row *row)
{
	if (row->pool == NO_POOL) {
		jsonw_null(json, "pool");
		return;
	}
	const struct fpm_pool *pool = &listing->pools.items[row->pool].figures;
	jsonw_open_object(json, "pool");
	jsonw_string(json, "name", str_from(pool->name));
	jsonw_int(json, "master_pid", pool->master);
	jsonw_uint(json, "busy_workers", pool->busy_workers);
	jsonw_uint(json, "max_workers", pool->max_workers);
	jsonw_uint_or_null(json, "queue", pool->has_queue, pool->queue);
	jsonw_close_object(json);
}

static void add_row(struct json_writer *json, const struct listing *listing, const struct row *row)
{
	jsonw_open_object(json, NULL);
	jsonw_int(json, "pid", row->pid);
	jsonw_uint_or_null(json, "tid", row->tid, (uint64_t)row->tid);
	jsonw_string(json, "state", row_state_name(row));
	jsonw_uint_or_null(json, "age_us", row->age_us != AGE_UNKNOWN, (uint64_t)row->age_us);
	jsonw_string_or_null(json, "route", row->route);
	jsonw_uint_or_null(json, "memory_bytes", row->has_memory, row->memory.used);
	jsonw_uint_or_null(json, "peak_memory_bytes", row->has_memory, row->memory.peak);
	add_call(json, row);
	jsonw_uint(json, "blocks", row->blocked_count);
	add_place(json, row->stack ? stack_place(row->stack) : NULL);
	add_pool(json, listing, row);
	if (row->stack || row->is_idle)
		add_frames(json, row->stack, row->frame_locals);
	else
		jsonw_null(json, "frames");
	add_fibers(json, row);
	jsonw_close_object(json);
}

void listing_add_json(const struct listing *listing, const struct options *opts, struct buffer *out)
{
	for (size_t i = 0; i < listing->rows.count; i++) {
		if (!row_is_shown(&listing->rows.items[i], opts))
			continue;
		add_row(&(struct json_writer){.out = out}, listing, &listing->rows.items[i]);
		buffer_add_char(out, '\n');
	}
}
