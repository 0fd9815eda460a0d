#include "cmd/php-ps/table.h"

#include <inttypes.h>

#include "libcommon/base/display.h"
#include "libcommon/trace/package.h"

enum {
	GAP = 2,
	// A text is cut to this before a column is left out.
	USEFUL_WIDTH = 12,
	// One long query must not push the last column of every row far away.
	MAX_PADDED_WIDTH = 100,
};

static const struct {
	const char *heading;
	bool is_flush_right;
	bool can_be_cut;
} columns[COLUMN_COUNT] = {
	[COLUMN_PID] = {"PID ", .is_flush_right = true},
	[COLUMN_POOL] = {"POOL", .can_be_cut = true},
	[COLUMN_STATE] = {.heading = "STATE"},
	[COLUMN_AGE] = {"AGE", .is_flush_right = true},
	[COLUMN_MEMORY] = {"MEM", .is_flush_right = true},
	[COLUMN_ROUTE] = {"ROUTE", .can_be_cut = true},
	[COLUMN_CALL] = {"CALL", .can_be_cut = true},
	[COLUMN_WHERE] = {"WHERE", .can_be_cut = true},
};

void frame_add_place(const struct frame *frame, struct buffer *out)
{
	buffer_add_str(out, frame->file);
	if (frame->line != FRAME_NO_LINE)
		buffer_printf(out, ":%" PRId64, frame->line);
}

static void add_age(int64_t age_us, struct buffer *out)
{
	const int64_t seconds = age_us / US_PER_SECOND, minutes = seconds / 60,
		      hours = minutes / 60;
	if (seconds == 0)
		buffer_printf(out, "%" PRId64 "ms", age_us / 1000);
	else if (minutes == 0)
		buffer_printf(out, "%" PRId64 ".%" PRId64 "s", seconds, age_us / 100000 % 10);
	else if (hours == 0)
		buffer_printf(out, "%" PRId64 "m%02" PRId64 "s", minutes, seconds % 60);
	else if (hours < 24)
		buffer_printf(out, "%" PRId64 "h%02" PRId64 "m", hours, minutes % 60);
	else
		buffer_printf(out, "%" PRId64 "d%02" PRId64 "h", hours / 24, hours % 24);
}

// With the units of php.ini, to be compared with memory_limit.
static void add_memory(uint64_t bytes, struct buffer *out)
{
	const double megabytes = (double)bytes / (1024 * 1024);
	buffer_printf(out, megabytes < 99.95 ? "%.1fM" : "%.0fM", megabytes);
}

static void add_call(const struct row *row, struct buffer *out)
{
	if (row->holders.count == 0) {
		if (str_equal(row->call.target, call_kind_name(row->call.kind)))
			buffer_add_str(out, row->call.target);
		else
			call_add_text(&row->call, out);
		return;
	}
	// The holder comes first, where no cut reaches it.
	buffer_add_str(out, STR("lock of "));
	for (size_t i = 0; i < row->holders.count; i++)
		buffer_printf(out, "%s%d", i > 0 ? "," : "", row->holders.pids[i]);
	if (row->call.target.len > 0)
		buffer_add_str(out, STR(": "));
	buffer_add_str(out, row->call.target);
}

static void add_where(const struct row *row, struct buffer *out)
{
	const struct stack *stack = row->stack;
	const struct frame *place = stack ? stack_place(stack) : NULL;
	if (place)
		frame_add_place(place, out);
	else if (stack && stack->depth > 0)
		buffer_add_str(out, stack->frames[stack->depth - 1]->function);
	else if (!row->is_idle)
		buffer_add_char(out, '?');
}

static void add_cell(const struct listing *listing, const struct row *row, enum column column,
                     struct buffer *out)
{
	if (column == COLUMN_PID) {
		buffer_printf(out, "%d", row->pid);
		if (row->tid)
			buffer_printf(out, "/%d", row->tid);
		buffer_add_char(out, row->blocked_count > 0 ? '*' : ' ');
	} else if (column == COLUMN_POOL && row->pool != NO_POOL) {
		buffer_add_str(out, str_from(listing->pools.items[row->pool].figures.name));
	} else if (column == COLUMN_STATE) {
		buffer_add_str(out, row_state_name(row));
	} else if (column == COLUMN_AGE && row->age_us != AGE_UNKNOWN) {
		add_age(row->age_us, out);
	} else if (column == COLUMN_MEMORY && row->has_memory) {
		add_memory(row->memory.used, out);
	} else if (column == COLUMN_ROUTE) {
		buffer_add_str(out, row->route.len > 0 ? row->route : row->script);
	} else if (column == COLUMN_CALL) {
		add_call(row, out);
	} else if (column == COLUMN_WHERE) {
		add_where(row, out);
	}
}

static struct str cell_text(const struct listing *listing, const struct row *row,
                            enum column column, struct buffer *room)
{
	if (!row)
		return str_from(columns[column].heading);
	room->len = 0;
	add_cell(listing, row, column, room);
	return room->len > 0 ? buffer_str(room) : STR("-");
}

static size_t gap_before(enum column column)
{
	// A pid has its mark after it.
	return column == COLUMN_PID ? 0 : column <= COLUMN_STATE ? 1 : GAP;
}

static size_t total_width(const size_t *widths)
{
	size_t total = 0;
	for (enum column column = 0; column < COLUMN_COUNT; column++)
		total += widths[column] > 0 ? gap_before(column) + widths[column] : 0;
	return total;
}

// Takes from the widest text, a column at a time. Returns whether the table now fits.
static bool narrow(size_t *widths, size_t room, size_t least)
{
	for (size_t total = total_width(widths); total > room; total--) {
		size_t *widest = NULL;
		for (enum column column = 0; column < COLUMN_COUNT; column++)
			if (columns[column].can_be_cut &&
			    widths[column] > (widest ? *widest : least))
				widest = &widths[column];
		if (!widest)
			return false;
		--*widest;
	}
	return true;
}

static void fit(size_t *widths, size_t room)
{
	static const enum column least_needed[] = {COLUMN_POOL, COLUMN_MEMORY, COLUMN_ROUTE,
	                                           COLUMN_CALL, COLUMN_WHERE,  COLUMN_AGE};
	size_t wanted[COLUMN_COUNT];
	memcpy(wanted, widths, sizeof(wanted));
	for (size_t i = 0; !narrow(widths, room, USEFUL_WIDTH) && i < ARRAY_LENGTH(least_needed);
	     i++) {
		wanted[least_needed[i]] = 0;
		memcpy(widths, wanted, sizeof(wanted));
	}
}

struct worker_table worker_table_fit(const struct listing *listing, const struct options *opts,
                                     struct text_page *page)
{
	struct worker_table table = {listing, page, {0}};
	AUTO(buffer_free) struct buffer room = {0};
	for (enum column column = 0; column < COLUMN_COUNT; column++) {
		size_t width = strlen(columns[column].heading);
		for (size_t i = 0; i < listing->rows.count; i++) {
			const struct row *row = &listing->rows.items[i];
			if (row_is_shown(row, opts))
				width = MAX(width,
				            display_width(cell_text(listing, row, column, &room)));
		}
		table.widths[column] = MIN(
			width, page->width == DISPLAY_UNLIMITED ? MAX_PADDED_WIDTH : page->width);
	}
	if (listing->pools.count < 2)
		table.widths[COLUMN_POOL] = 0;
	fit(table.widths, page->width);
	return table;
}

void worker_table_add_row(const struct worker_table *table, const struct row *row)
{
	struct text_page *page = table->page;
	struct buffer *out = page->out;
	const char *style = !row                     ? "1"
	                    : row->blocked_count > 0 ? "1;31"
	                    : row->is_idle           ? "2"
	                                             : NULL;
	if (page->has_colour && style)
		buffer_printf(out, "\033[%sm", style);

	AUTO(buffer_free) struct buffer room = {0};
	size_t owed = 0; // blanks, which the end of a line does without
	for (enum column column = 0; column < COLUMN_COUNT; column++) {
		const size_t width = table->widths[column];
		if (width == 0)
			continue;
		const struct str text = cell_text(table->listing, row, column, &room);
		const size_t lead = columns[column].is_flush_right
		                            ? width - MIN(width, display_width(text))
		                            : 0;
		display_add_repeated(out, ' ', owed + gap_before(column) + lead);
		const bool is_path = column == COLUMN_WHERE;
		const size_t used =
			lead + display_add_cropped(
				       out, text,
				       page->width == DISPLAY_UNLIMITED ? DISPLAY_UNLIMITED : width,
				       is_path ? DISPLAY_KEEP_END : DISPLAY_KEEP_START);
		owed = width - MIN(width, used);
	}
	if (page->has_colour && style)
		buffer_add_str(out, STR("\033[0m"));
	buffer_add_char(out, '\n');
}
