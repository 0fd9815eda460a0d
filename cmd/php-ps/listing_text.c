#include "cmd/php-ps/table.h"
#include "libcommon/base/display.h"
#include "libcommon/base/size_text.h"
#include "libcommon/trace/package.h"
#include "libcommon/zend/value/value_text.h"

enum {
	INDENT = 4,
};

static const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

static void add_pool(struct text_page *page, const struct fpm_pool *pool)
{
	AUTO(buffer_free) struct buffer text = {0};
	buffer_printf(&text, "Pool %s (master %d): %u of %u worker%s busy", pool->name,
	              pool->master, pool->busy_workers, pool->max_workers,
	              plural(pool->max_workers));
	if (pool->has_queue)
		buffer_printf(&text, ", %u request%s in the queue", pool->queue,
		              plural(pool->queue));
	const bool is_saturated = pool->busy_workers >= pool->max_workers && pool->queue > 0;
	page_printf(page, is_saturated ? STYLE_RED : STYLE_PLAIN, "%s.", buffer_cstring(&text));
}

static void add_holder(const struct listing *listing, pid_t pid, struct buffer *text)
{
	const struct row *row = listing_find(listing, pid);
	AUTO(buffer_free) struct buffer name = {0};
	buffer_printf(text, "%d", pid);
	if (!row && process_peek_title(pid, false, &name))
		buffer_printf(text, " (%s, not listed)", buffer_cstring(&name));
	else if (row && row->tid)
		buffer_add_str(text, STR(" (one of its threads)"));
}

static void add_activity(const struct row *holder, struct buffer *text)
{
	const struct frame *place = holder->stack ? stack_place(holder->stack) : NULL;
	buffer_add_str(text, STR(", which is "));
	buffer_add_str(text, row_state_name(holder));
	if (holder->call.kind != CALL_NONE) {
		buffer_add_str(text, STR(" ("));
		buffer_add_str(text, call_kind_name(holder->call.kind));
		buffer_add_char(text, ')');
	}
	if (holder->route.len > 0) {
		buffer_add_str(text, STR(" in "));
		buffer_add_str(text, holder->route);
	}
	if (place) {
		buffer_add_str(text, STR(" at "));
		frame_add_place(place, text);
	}
}

static bool waits_alike(const struct row *a, const struct row *b)
{
	return a->waits_for_lock && b->waits_for_lock &&
	       file_is_same(&a->lock.file, &b->lock.file) && a->holders.count == b->holders.count &&
	       memcmp(a->holders.pids, b->holders.pids, a->holders.count * sizeof(pid_t)) == 0;
}

static void add_lock(struct text_page *page, const struct listing *listing,
                     const struct row *waiter, size_t count)
{
	AUTO(buffer_free) struct buffer text = {0};
	buffer_printf(&text, "%zu %s lock", count,
	              count == 1 ? "worker waits for a" : "workers wait for the same");
	if (waiter->call.target.len > 0) {
		buffer_add_str(&text, STR(" ("));
		buffer_add_str(&text, waiter->call.target);
		buffer_add_char(&text, ')');
	}
	const struct lock_holders *holders = &waiter->holders;
	for (size_t i = 0; i < holders->count; i++) {
		buffer_add_str(&text, i == 0 ? STR(". It is held by ") : STR(" and "));
		add_holder(listing, holders->pids[i], &text);
	}
	const struct row *holder =
		holders->count == 1 ? listing_find(listing, holders->pids[0]) : NULL;
	if (holder && !holder->tid)
		add_activity(holder, &text);
	if (holders->count == 0)
		buffer_add_str(&text,
		               STR(". Its holder has just let go, or is not visible from here"));
	buffer_add_char(&text, '.');
	page_paragraph(page, "", STYLE_PLAIN, 0, buffer_str(&text));
}

// These come before the table, since `watch` shows only the first screen. So they must be few.
static void add_locks(struct text_page *page, const struct listing *listing)
{
	enum {
		MAX_SHOWN = 3
	};
	const struct row *rows = listing->rows.items;
	AUTO(free) size_t *counts = xcalloc(listing->rows.count, sizeof(*counts));
	size_t lock_count = 0;
	for (size_t i = 0; i < listing->rows.count; i++) {
		if (!rows[i].waits_for_lock)
			continue;
		size_t first = 0;
		while (!waits_alike(&rows[first], &rows[i]))
			first++;
		lock_count += counts[first]++ == 0;
	}
	for (size_t shown = 0; shown < MIN(lock_count, MAX_SHOWN); shown++) {
		size_t most = 0;
		for (size_t i = 0; i < listing->rows.count; i++)
			most = counts[i] > counts[most] ? i : most;
		add_lock(page, listing, &rows[most], counts[most]);
		counts[most] = 0;
	}
	if (lock_count > MAX_SHOWN)
		page_printf(page, STYLE_PLAIN, "Workers wait for %zu more lock%s.",
		            lock_count - MAX_SHOWN, plural(lock_count - MAX_SHOWN));
}

static void add_line(struct text_page *page, size_t indent, struct str text, enum display_keep keep)
{
	indent = MIN(indent, page->width / 2);
	display_add_repeated(page->out, ' ', indent);
	display_add_cropped(page->out, text, page->width - indent, keep);
	buffer_add_char(page->out, '\n');
}

// Values are not cut to the width: their own limits say how much is wanted.
static void add_locals(struct text_page *page, const struct value *locals,
                       const struct value *inner)
{
	const size_t indent = 2 * (size_t)INDENT;
	if (locals->items && inner && inner->items == locals->items) {
		add_line(page, indent, STR("(the same variables)"), DISPLAY_KEEP_START);
		return;
	}
	struct buffer *out = page->out;
	for (const struct value_item *item = locals->items; item; item = item->next) {
		display_add_repeated(out, ' ', indent);
		if (item->key.kind == VALUE_INT) {
			buffer_add_str(out, STR("argument "));
			buffer_add_int(out, item->key.integer);
		} else {
			buffer_add_char(out, '$');
			display_add(out, item->key.text);
		}
		buffer_add_str(out, STR(" = "));
		value_add_text(out, &item->value);
		buffer_add_char(out, '\n');
	}
	if (locals->is_cut)
		add_line(page, indent, STR("..."), DISPLAY_KEEP_START);
}

// A path and a namespace lose their starts, so that the number, the function and the line all stay.
static void add_frame(struct text_page *page, size_t indent, uint32_t depth,
                      const struct frame *frame)
{
	AUTO(buffer_free) struct buffer text = {0}, place = {0};
	buffer_printf(&text, "#%u ", depth);
	const size_t room = page->width - MIN(page->width, indent + text.len);
	if (!frame_file_has_no_lines(frame->file)) {
		AUTO(buffer_free) struct buffer whole = {0};
		frame_add_place(frame, &whole);
		const size_t left = room - MIN(room, display_width(frame->function) + 1);
		buffer_add_char(&place, ' ');
		display_add_cropped(&place, buffer_str(&whole), MAX(left, room / 3),
		                    DISPLAY_KEEP_END);
	}
	display_add_cropped(&text, frame->function,
	                    room - MIN(room, display_width(buffer_str(&place))), DISPLAY_KEEP_END);
	buffer_add_str(&text, buffer_str(&place));
	add_line(page, indent, buffer_str(&text), DISPLAY_KEEP_START);
}

static void add_stack(struct text_page *page, size_t indent, const struct stack *stack,
                      const struct value *const *locals)
{
	for (uint32_t i = 0; i < stack->depth; i++) {
		add_frame(page, indent, i, stack->frames[i]);
		if (locals && locals[i])
			add_locals(page, locals[i], i > 0 ? locals[i - 1] : NULL);
	}
}

static void add_fibers(struct text_page *page, const struct suspended_groups *groups)
{
	AUTO(buffer_free) struct buffer text = {0};
	for (size_t i = 0; i < groups->count; i++) {
		const struct suspended_group *group = &groups->items[i];
		text.len = 0;
		buffer_printf(&text, "%s %s%s suspended at:", count_text(group->count).text,
		              suspended_kind_name(group->kind).data, plural(group->count));
		add_line(page, INDENT, buffer_str(&text), DISPLAY_KEEP_START);
		add_stack(page, INDENT + 2, group->stack, NULL);
	}
	text.len = 0;
	if (groups->unsettled_count > 0)
		buffer_printf(&text, "%s more moved too often to be read.",
		              count_text(groups->unsettled_count).text);
	else if (groups->count == 0)
		buffer_add_str(&text, STR("No fiber, generator or coroutine is suspended."));
	if (text.len > 0)
		add_line(page, INDENT, buffer_str(&text), DISPLAY_KEEP_START);
}

void listing_add_text(const struct listing *listing, const struct options *opts, int fd,
                      struct buffer *out)
{
	struct text_page page = text_page_for(out, fd);
	for (size_t i = 0; i < listing->pools.count; i++)
		add_pool(&page, &listing->pools.items[i].figures);
	add_locks(&page, listing);
	if (out->len > 0)
		buffer_add_char(out, '\n');

	const struct worker_table table = worker_table_fit(listing, opts, &page);
	worker_table_add_row(&table, NULL);
	bool had_details = false;
	for (size_t i = 0; i < listing->rows.count; i++) {
		const struct row *row = &listing->rows.items[i];
		if (!row_is_shown(row, opts))
			continue;
		if (had_details)
			buffer_add_char(out, '\n');
		worker_table_add_row(&table, row);
		const size_t row_end = out->len;
		if (opts->with_stack && row->stack)
			add_stack(&page, INDENT, row->stack, row->frame_locals);
		if (row->has_fibers && !row->is_idle)
			add_fibers(&page, &row->fibers);
		had_details = out->len > row_end;
	}
}
