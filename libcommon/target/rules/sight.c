#include "libcommon/target/rules/sight.h"

#include <inttypes.h>

#include "libcommon/base/scan.h"
#include "libcommon/target/rules/call_target.h"
#include "libcommon/target/rules/table.h"
#include "libcommon/zend/value/members.h"

// The items of one match.
struct found_row {
	const struct found_item *match;
	struct str values;
	struct str function;
};

// NULL at the end.
static const struct found_item *take_item(struct str *found)
{
	const struct found_item *item = (const void *)found->data;
	if (found->len < sizeof(*item))
		return NULL;
	const size_t size = sizeof(*item) + ((size_t)item->len + 7) / 8 * 8;
	if (size > found->len)
		return NULL;
	*found = scan_skip(*found, size);
	return item;
}

static bool take_row(struct str *found, struct found_row *row)
{
	row->match = take_item(found);
	row->values = *found;
	struct str rest = *found;
	for (const struct found_item *item; (item = take_item(&rest)) && item->type != FOUND_MATCH;)
		*found = rest;
	row->values.len -= found->len;
	return row->match;
}

static struct str item_text(const struct found_item *item)
{
	return (struct str){(const char *)(item + 1), item->len};
}

static void add_plain(const struct found_item *item, struct buffer *out)
{
	double number;
	memcpy(&number, &item->number, sizeof(number));
	if (item->type == FOUND_INTEGER)
		buffer_add_int(out, (int64_t)item->number);
	else if (item->type == FOUND_DOUBLE)
		buffer_printf(out, "%.6f", number);
	else if (item->type == FOUND_OBJECT)
		buffer_printf(out, "%" PRIx64 "#%" PRIu64, item->number, item->identity);
	else
		buffer_add_str(out, item_text(item));
}

static void add_term(const struct rule_term *term, const struct found_item *item,
                     struct str function, struct buffer *out)
{
	const size_t start = out->len;
	struct str text = item->type != FOUND_FIXED        ? item_text(item)
	                  : term->flags & TERM_IS_FUNCTION ? function
	                                                   : term->literal;
	if (term->flags & TERM_IS_CLASS)
		text = class_plain_name(text);
	if (term->flags & TERM_SHORT)
		text = str_after_last(str_after_last(text, '\\'), ':');
	if (item->type == FOUND_FIXED || item->type == FOUND_TEXT)
		buffer_add_str(out, text);
	else
		add_plain(item, out);
	for (size_t i = start; term->flags & TERM_UPPER && i < out->len; i++)
		if (out->data[i] >= 'a' && out->data[i] <= 'z')
			out->data[i] -= 'a' - 'A';
}

// As PHP has it. The result is in the builder's `text`.
static struct str read_field(struct sight_builder *builder, const struct rules *rules,
                             struct found_row row, enum rule_field field)
{
	struct buffer *out = &builder->text;
	out->len = 0;
	const struct found_item *array = NULL;
	for (const struct found_item *item; (item = take_item(&row.values));) {
		const struct rule_term *term = &rules->terms[item->source];
		if (term->field != field)
			continue;
		if (item->type == FOUND_ARRAY) {
			array = item;
		} else if (array && array->source == item->source) {
			const size_t start = out->len;
			add_plain(item, out);
			if (out->len > start)
				out->len = start + strnlen(out->data + start, out->len - start);
			buffer_add_char(out, '\0');
		} else {
			add_term(term, item, row.function, out);
		}
	}
	return buffer_str(out);
}

static struct str keep(struct sight_builder *builder, struct str text)
{
	return text.len > 0 ? arena_copy(&builder->texts, text) : STR("");
}

static int compare_texts(const void *a, const void *b)
{
	return str_compare(*(const struct str *)a, *(const struct str *)b);
}

// The order of a list's items, and their repeats, would only tell like calls apart.
static void add_distinct(struct str *texts, size_t count, struct buffer *out)
{
	qsort(texts, count, sizeof(*texts), compare_texts);
	for (size_t i = 0; i < count; i++) {
		if (i > 0 && str_equal(texts[i], texts[i - 1]))
			continue;
		buffer_add_str(out, i > 0 ? STR(", ") : STR(""));
		buffer_add_str(out, texts[i]);
	}
}

static struct call fold_call(struct sight_builder *builder, const struct rules *rules,
                             struct found_row row)
{
	struct call_folding folding = {
		.kind = rules->rules[row.match->source]->call_kind,
		.dialect = sql_dialect_named(read_field(builder, rules, row, FIELD_DIALECT)),
	};
	struct buffer *text = &builder->text, *out = &builder->folded;
	struct str listed[RULE_MAX_ITEMS];
	size_t listed_count = 0;
	out->len = 0;
	for (const struct found_item *item; (item = take_item(&row.values));) {
		const struct rule_term *term = &rules->terms[item->source];
		if (term->field != FIELD_NAME)
			continue;
		if (listed_count > 0 && !(term->flags & TERM_IS_REPEATED)) {
			add_distinct(listed, listed_count, out);
			listed_count = 0;
		}
		const size_t start = out->len;
		text->len = 0;
		add_term(term, item, row.function, term->flags & TERM_RAW ? out : text);
		folding.is_cut = item->len == RULE_MAX_TEXT;
		folding.is_name = term->flags & TERM_IS_NAME;
		if (text->len > 0)
			call_target_fold(&folding, buffer_str(text), out);
		if (term->flags & TERM_IS_REPEATED && listed_count < RULE_MAX_ITEMS) {
			listed[listed_count++] = keep(builder, scan_skip(buffer_str(out), start));
			out->len = start;
		}
	}
	add_distinct(listed, listed_count, out);
	// The last part may be empty, as the name of pgsql's unnamed statement is.
	out->len -= out->len > 0 && out->data[out->len - 1] == ' ';
	return folding.kind == CALL_NONE
	               ? (struct call){0}
	               : (struct call){folding.kind, 0, keep(builder, buffer_str(out))};
}

static void set_call(struct sight_builder *builder, const struct rules *rules, struct found_row row)
{
	struct rule_sight *sight = &builder->sight;
	const struct found_row whole = row;
	// Its text may lie where the last one did.
	uint64_t identity = row.match->identity;
	bool has_read_value = false;
	for (const struct found_item *item; (item = take_item(&row.values));) {
		identity = hash_bytes(item + 1, item->len, identity);
		has_read_value |= item->type != FOUND_FIXED;
	}
	const enum call_kind kind = rules->rules[row.match->source]->call_kind;
	const bool is_doubted = builder->doubts_call && has_read_value;
	sight->call = is_doubted ? (struct call){.kind = kind} : fold_call(builder, rules, whole);
	// A stream that has no name may be a socket.
	if (sight->call.kind == CALL_FILE && sight->call.target.len == 0)
		sight->call.kind = CALL_NONE;
	sight->call_identity =
		!builder->doubts_call && row.match->identity && sight->call.kind ? identity | 1 : 0;
	sight->is_call_uncounted = rules->rules[row.match->source]->is_uncounted;
	sight->lacks_target = !has_read_value && (kind == CALL_FILE || kind == CALL_SOCKET);
}

static void add_match(struct sight_builder *builder, const struct rules *rules,
                      struct found_row row, const struct stack_reader *reader, size_t index)
{
	if (builder->sight.match_count == ARRAY_LENGTH(builder->matches))
		return;
	struct rule_match *match = &builder->matches[builder->sight.match_count++];
	*match = (struct rule_match){
		.rule = rules->rules[row.match->source],
		.function = row.function,
		.index = (uint32_t)index,
		.place = reader ? stack_reader_place_of(reader, index) : STACK_NOT_SHOWN,
		.frame = row.match->number,
		.is_user_function =
			!reader ||
			stack_reader_call(reader, index).site->function->kind == FUNCTION_USER,
		.identity = row.match->identity,
	};
	for (enum rule_field field = 0; field < RULE_FIELD_COUNT; field++)
		match->values[field] =
			match->rule->fields >> field & 1
				? keep(builder, read_field(builder, rules, row, field))
				: STR("");
}

static size_t find_frame(const struct stack_reader *reader, remote_addr addr)
{
	const size_t count = stack_reader_call_count(reader);
	size_t index = 0;
	while (index < count && stack_reader_call(reader, index).frame->addr != addr)
		index++;
	return index;
}

// Without the stack only the order of the matches is known. The rows of one frame come together.
static size_t next_index(const struct rule_sight *sight, remote_addr frame)
{
	if (sight->match_count == 0)
		return 0;
	const struct rule_match *last = &sight->matches[sight->match_count - 1];
	return last->index + (last->frame != frame);
}

static struct str function_at(const struct stack_reader *reader, size_t index)
{
	const struct frame *entry = index < stack_reader_call_count(reader)
	                                    ? stack_reader_call(reader, index).site->function->entry
	                                    : NULL;
	return entry ? entry->function : STR("");
}

struct rule_sight *sight_build(struct sight_builder *builder, const struct rules *rules,
                               struct str found, const struct stack_reader *reader,
                               size_t first_frame)
{
	struct rule_sight *sight = &builder->sight;
	*sight = (struct rule_sight){.request = reader ? stack_reader_request(reader) : 0,
	                             .lacks_target = true,
	                             .matches = builder->matches};
	if (builder->texts.bytes > 0)
		arena_reset(&builder->texts);
	for (struct found_row row = {0}; take_row(&found, &row);) {
		const enum rule_kind kind = rules->rules[row.match->source]->kind;
		if (kind == RULE_SAPI) {
			sight->method =
				keep(builder, read_field(builder, rules, row, FIELD_METHOD));
			sight->uri = keep(builder, read_field(builder, rules, row, FIELD_URI));
			continue;
		}
		const size_t index = reader ? find_frame(reader, row.match->number)
		                            : next_index(sight, row.match->number);
		row.function =
			reader ? function_at(reader, index) : rules->bound_names[row.match->source];
		if (!reader && str_ends_with(row.function, STR("::*")))
			row.function = builder->innermost_function;
		if (reader && (index < first_frame || row.function.len == 0))
			continue;
		if (kind == RULE_CALL)
			set_call(builder, rules, row);
		else
			add_match(builder, rules, row, reader, index);
	}
	return sight;
}

void sight_builder_free(struct sight_builder *builder)
{
	arena_free(&builder->texts);
	buffer_free(&builder->text);
	buffer_free(&builder->folded);
}

void sight_pack(struct buffer *out, const struct rule_sight *sight)
{
	buffer_add(out, sight, sizeof(*sight));
	buffer_add(out, sight->matches, sight->match_count * sizeof(*sight->matches));
	buffer_add_str(out, sight->method);
	buffer_add_str(out, sight->uri);
	buffer_add_str(out, sight->call.target);
	for (size_t i = 0; i < sight->match_count; i++)
		for (enum rule_field field = 0; field < RULE_FIELD_COUNT; field++)
			buffer_add_str(out, sight->matches[i].values[field]);
	buffer_add(out, &(uint64_t){0}, -out->len % sizeof(uint64_t));
}

static void take_text(const char **bytes, struct str *text)
{
	text->data = *bytes;
	*bytes += text->len;
}

struct rule_sight *sight_open(void *packed)
{
	struct rule_sight *sight = packed;
	struct rule_match *matches = (void *)(sight + 1);
	const char *bytes = (const char *)(matches + sight->match_count);
	sight->matches = matches;
	take_text(&bytes, &sight->method);
	take_text(&bytes, &sight->uri);
	take_text(&bytes, &sight->call.target);
	for (size_t i = 0; i < sight->match_count; i++)
		for (enum rule_field field = 0; field < RULE_FIELD_COUNT; field++)
			take_text(&bytes, &matches[i].values[field]);
	return sight;
}

void sight_number_call(struct rule_sight *sight, struct call_counter *counter)
{
	if (sight->request != counter->request)
		*counter = (struct call_counter){.request = sight->request};
	if (sight->call_identity && sight->call_identity != counter->identity)
		counter->count = counter->count % UINT32_MAX + 1;
	counter->identity = sight->call_identity;
	sight->call.number = sight->call_identity ? counter->count : 0;
}
