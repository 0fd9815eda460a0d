#include "libcommon/cli/help.h"

#include "libcommon/base/display.h"
#include "libcommon/base/scan.h"

enum {
	WIDTH = 80,
	TEXT_COLUMN = 30,
	GAP = 2,
};

static void add_label(struct buffer *out, const struct option_row *row)
{
	if (row->letter)
		buffer_printf(out, "  -%c, --%s", row->letter, row->name);
	else
		buffer_printf(out, "      --%s", row->name);
	if (row->value && row->value[0] == '[')
		buffer_printf(out, "[=%s", row->value + 1);
	else if (row->value)
		buffer_printf(out, "=%s", row->value);
}

// The line has `column` characters already.
static void add_wrapped(struct buffer *out, struct str text, size_t column, size_t indent)
{
	bool is_first = true;
	while (text.len > 0) {
		const struct str word = scan_field(&text, STR(" "));
		if (is_first ? column > 0 && column + GAP > indent
		             : column + 1 + word.len > WIDTH) {
			buffer_add_char(out, '\n');
			column = 0;
		}
		const size_t spaces = column == 0 || is_first ? indent - column : 1;
		display_add_repeated(out, ' ', spaces);
		buffer_add_str(out, word);
		column += spaces + word.len;
		is_first = false;
	}
	buffer_add_char(out, '\n');
}

// NOLINTNEXTLINE(misc-no-recursion): the tables are ours
static void add_rows(struct buffer *out, const struct option_row *rows)
{
	for (const struct option_row *row = rows; row->name || row->help || row->table; row++) {
		const size_t start = out->len;
		if (row->table) {
			add_rows(out, row->table);
		} else if (row->name && row->help) {
			add_label(out, row);
			add_wrapped(out, str_from(row->help), out->len - start, TEXT_COLUMN);
		} else if (row->help) {
			if (!str_ends_with(buffer_str(out), STR("\n\n")))
				buffer_add_char(out, '\n');
			if (row->help[0])
				add_wrapped(out, str_from(row->help), 0, 0);
		}
	}
}

void help_add(struct buffer *out, const struct program *program)
{
	buffer_printf(out, "%s\n", program->usage);
	add_rows(out, program->options);
	buffer_printf(out, "\nExamples:\n%s", program->examples);
}
