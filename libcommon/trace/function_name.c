// The closure on line 7 of /a.php, by who names it:
//
//     App\{closure:7}                   php-stackwalk, before PHP 8.4
//     {closure:/a.php:7}                PHP 8.4 and later, at the top level
//     {closure:{closure:App\f():5}:7}   the same, in a closure in a function
//     App\{closure}                     phpspy, whose frames have their function's first line
//     {closure}(/a.php:7-9)             reli
//
// In a method, each has CLASS:: in front.

#include "libcommon/trace/function_name.h"

#include "libcommon/base/scan.h"

#define CLOSURE STR("{closure")
#define ANONYMOUS STR("@anonymous")

void frame_add_key(const struct frame *frame, struct buffer *out)
{
	buffer_add_str(out, frame->function);
	buffer_add_char(out, ' ');
	buffer_add_str(out, frame->file);
	buffer_add_char(out, ':');
	buffer_add_int(out, frame->line);
}

void frame_add_opcode(const struct frame *frame, struct buffer *out)
{
	if (frame->opcode.len == 0)
		return;
	buffer_add_str(out, STR(" ["));
	buffer_add_str(out, frame->opcode);
	buffer_add_char(out, ']');
}

static bool needs_file(const struct frame *frame)
{
	const struct str name = frame->function;
	return !frame_file_has_no_lines(frame->file) &&
	       (str_ends_with(name, STR("<main>")) || scan_contains(name, CLOSURE) ||
	        scan_contains(name, ANONYMOUS));
}

struct frame function_of(const struct frame *frame)
{
	struct frame function = {.function = frame->function};
	if (!needs_file(frame))
		return function;
	function.file = frame->file;
	if (str_ends_with(frame->function, STR("{closure}")))
		function.line = MAX(frame->line, 0);
	return function;
}

bool function_is_same(const struct frame *a, const struct frame *b)
{
	if (!str_equal(a->function, b->function))
		return false;
	const struct frame left = function_of(a);
	const struct frame right = function_of(b);
	return left.line == right.line && str_equal(left.file, right.file);
}

static bool name_has_file(const struct frame *function)
{
	const struct str file = function->file;
	struct str place = function->function;
	place = scan_skip(place, scan_find(place, CLOSURE));
	while (scan_prefix(&place, STR("{closure:")) || scan_prefix(&place, STR("{closure}(")))
		continue;
	if (place.len <= file.len || place.data[file.len] != ':')
		return false;
	// A text trace has '?' for a space in a name.
	for (size_t i = 0; i < file.len; i++)
		if (place.data[i] != file.data[i] && (place.data[i] != '?' || file.data[i] != ' '))
			return false;
	return true;
}

void function_add_name(const struct frame *frame, struct buffer *out)
{
	const struct frame function = function_of(frame);
	if (function.line > 0) {
		frame_add_key(&function, out);
		return;
	}
	buffer_add_str(out, function.function);
	if (function.file.len > 0 && !name_has_file(&function)) {
		buffer_add_char(out, ' ');
		buffer_add_str(out, function.file);
	}
}

// What is in a closure's braces has backslashes of its own.
struct str function_short_name(struct str function)
{
	const struct str outside = {function.data, scan_find(function, STR("{"))};
	const struct str name =
		scan_skip(function, outside.len - str_after_last(outside, '\\').len);
	return name.len > 0 ? name : function;
}

// Removes ":LINE" and what follows it, if a number follows the last colon.
static int64_t take_line(struct str *text)
{
	struct str before;
	struct str after;
	uint64_t line;
	if (!scan_split_last(*text, STR(":"), &before, &after) || !scan_number(&after, &line))
		return 0;
	*text = before;
	return (int64_t)line;
}

static int64_t split_name(const struct frame *function, struct buffer *stem)
{
	struct str name = function->function;
	const struct str start = {name.data, scan_find(name, CLOSURE)};
	const bool is_closure = start.len < name.len;
	struct str class = {start.data, scan_find(start, STR("::"))};
	if (class.len == start.len)
		class.len = 0;
	const struct str member = is_closure ? STR("::{closure}") : scan_skip(name, class.len);
	const int64_t class_line = take_line(&class);
	buffer_add_str(stem, class);
	buffer_add_str(stem, member);
	if (!is_closure)
		return class_line;
	name = scan_skip(name, start.len);
	return function->line > 0 ? function->line : take_line(&name);
}

struct str frame_source_file(const struct frame *frame)
{
	const struct str start = {frame->file.data,
	                          scan_find(frame->file, STR(") : eval()'d code"))};
	struct str file = frame->file;
	struct str line;
	if (start.len < file.len)
		scan_split_last(start, STR("("), &file, &line);
	return file;
}

int64_t function_split(const struct frame *function, struct buffer *stem)
{
	const int64_t line = split_name(function, stem);
	const struct str file = frame_source_file(function);
	buffer_add_char(stem, ' ');
	buffer_add_str(stem, file);
	// An edit moves the eval, and not the lines of the code that it runs.
	struct str rest = scan_skip(function->file, file.len);
	uint64_t eval_line;
	if (!scan_prefix(&rest, STR("(")) || !scan_number(&rest, &eval_line))
		return line;
	buffer_add_str(stem, rest);
	buffer_add_int(stem, line);
	return (int64_t)eval_line;
}
