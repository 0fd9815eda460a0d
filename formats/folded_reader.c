#include "formats/folded_reader.h"

#include "formats/text_syntax.h"
#include "formats/trace_source.h"
#include "libcommon/base/scan.h"

enum {
	DETECTION_BYTES = 64 << 10,
};

enum line_kind {
	LINE_BLANK, // or a comment
	LINE_FOLDED,
	LINE_BAD_WEIGHT,
	LINE_OTHER,
};

struct folded_line {
	enum line_kind kind;
	struct str stack;
	uint64_t weight;
};

static bool is_blank(char byte)
{
	return byte == ' ' || byte == '\t' || byte == '\r';
}

static struct str trimmed(struct str text)
{
	scan_prefix(&text, STR("\xef\xbb\xbf"));
	scan_blanks(&text);
	while (text.len > 0 && is_blank(text.data[text.len - 1]))
		text.len--;
	return text;
}

// Whether the text is a number of any kind: -3, 1.5, or one with too many digits.
static bool is_numeric(struct str text)
{
	size_t digits = 0;
	scan_prefix(&text, STR("-"));
	for (size_t i = 0; i < text.len; i++)
		digits += scan_is_digit(text.data[i]);
	return digits > 0 && digits + scan_contains(text, STR(".")) == text.len &&
	       text.data[text.len - 1] != '.';
}

static struct folded_line parse_line(struct str text)
{
	text = trimmed(text);
	if (text.len == 0 || str_starts_with(text, STR("# ")))
		return (struct folded_line){.kind = LINE_BLANK};
	size_t split = text.len;
	while (split > 0 && !is_blank(text.data[split - 1]))
		split--;
	const struct str weight = scan_skip(text, split);
	struct folded_line line = {LINE_OTHER, .stack = trimmed((struct str){text.data, split})};
	if (line.stack.len > 0 && is_numeric(weight))
		line.kind = scan_whole_number(weight, &line.weight) ? LINE_FOLDED : LINE_BAD_WEIGHT;
	return line;
}

static bool is_trace_line(struct str text)
{
	text = trimmed(text);
	if (str_starts_with(text, STR("{\"")))
		return scan_contains(text, STR("\"call_frames\""));
	// In `phpspy -1`, a sample is one line, which may end in "# pid = 12".
	text = scan_field(&text, STR("\t"));
	uint64_t depth;
	return scan_number(&text, &depth) && scan_prefix(&text, STR(" ")) &&
	       text_ends_like_frame(text);
}

// A message from standard error can end in a number too, so one line does not decide.
bool folded_detect(struct input *input)
{
	size_t folded = 0;
	size_t other = 0;
	size_t start = 0;
	size_t searched = 0;
	for (bool is_last = false; !is_last && start < DETECTION_BYTES;) {
		searched += scan_find(scan_skip(input->window, searched), STR("\n"));
		is_last = searched == input->window.len;
		if (is_last && searched <= TRACE_MAX_TEXT && input_more(input)) {
			is_last = false;
			continue;
		}
		const struct str text =
			scan_skip((struct str){input->window.data, searched}, start);
		if (is_trace_line(text))
			return false;
		const enum line_kind kind = parse_line(text).kind;
		folded += kind == LINE_FOLDED || kind == LINE_BAD_WEIGHT;
		other += kind == LINE_OTHER;
		start = ++searched;
	}
	return folded > 0 && folded >= other;
}

static bool add_stack(struct folded_reader *reader, struct folded_line line, struct input *input)
{
	struct call_paths *paths = reader->paths;
	if (line.weight > INT64_MAX - paths->weight)
		return input_fail(input, "the weights add up to more than the limit of 2^63 - 1");
	size_t depth = 0;
	while (line.stack.len > 0) {
		if (depth == SAMPLE_MAX_DEPTH)
			return input_fail(input, "a stack has more than the limit of %d frames",
			                  SAMPLE_MAX_DEPTH);
		RESERVE(reader->scratch_ids, reader->scratch_capacity, depth + 1);
		const struct str name = scan_field(&line.stack, STR(";"));
		reader->scratch_ids[depth++] = (uint32_t)string_table_intern(&paths->names, name);
	}

	const struct str ids = {(const char *)reader->scratch_ids, depth * sizeof(uint32_t)};
	const size_t index = string_table_intern(&reader->stacks, ids);
	if (index == paths->count)
		memcpy(call_paths_add(paths, depth, (struct call_amount){0}), ids.data, ids.len);
	paths->items[index].amount.weight += line.weight;
	paths->weight += line.weight;
	return true;
}

static bool has_cr_after_weight(struct str text)
{
	const size_t cr = scan_find(text, STR("\r"));
	return cr < text.len && parse_line((struct str){text.data, cr}).kind == LINE_FOLDED;
}

static bool take_line(struct folded_reader *reader, struct str text, struct input *input)
{
	if (has_cr_after_weight(trimmed(text)))
		return input_refuse(input, TEXT_ENDS_IN_CR);
	const struct folded_line line = parse_line(text);
	reader->skipped_lines += line.kind == LINE_OTHER;
	if (line.kind == LINE_BAD_WEIGHT)
		return input_fail(input,
		                  "the weight that ends here is not a whole number from 0 to "
		                  "2^63 - 1; give the weights in a unit that makes them so");
	return line.kind != LINE_FOLDED || line.weight == 0 || add_stack(reader, line, input);
}

void folded_read(struct folded_reader *reader, struct input *input)
{
	for (struct str text; input_line(input, TRACE_MAX_TEXT, &text);)
		if (!take_line(reader, text, input))
			return;
	// Editors leave the last line without its LF. Where gzip was cut, digits may be missing.
	if (!input->failed && !input->cut_off)
		take_line(reader, input->window, input);
}

void folded_reader_free(struct folded_reader *reader)
{
	string_table_free(&reader->stacks);
	free(reader->scratch_ids);
}
