#include "formats/text/text_requests.h"

#include "libcommon/base/scan.h"

#define ESTIMATED STR("estimated")
#define DECLARED STR("framework")

enum field {
	FIELD_REQUEST,
	FIELD_START,
	FIELD_ROUTE,
	FIELD_ROUTE_SOURCE,
	FIELD_CALL,
	FIELD_CALL_NUMBER,
	FIELD_COUNT,
};

static const struct str keys[FIELD_COUNT] = {
	[FIELD_REQUEST] = {"request", 7}, [FIELD_START] = {"request_start", 13},
	[FIELD_ROUTE] = {"route", 5},     [FIELD_ROUTE_SOURCE] = {"route_source", 12},
	[FIELD_CALL] = {"call", 4},       [FIELD_CALL_NUMBER] = {"call_number", 11},
};

// Leaves the buffer empty. The text lasts until more is added.
static struct str take_text(struct buffer *scratch)
{
	const struct str text = buffer_str(scratch);
	scratch->len = 0;
	return text;
}

static void spell_record(const struct record *record, struct buffer *scratch, text_comment_fn *add,
                         void *context)
{
	add(context, TEXT_RECORD_KEY, record_kind_name(record->kind));
	for (enum record_text text = 0; text < RECORD_TEXT_COUNT; text++)
		if (record->texts[text].len > 0)
			add(context, record_text_name(text), record->texts[text]);
	for (enum record_number number = 0; number < RECORD_NUMBER_COUNT; number++) {
		if (!record_has(record, number))
			continue;
		buffer_add_uint(scratch, record->numbers[number]);
		add(context, record_number_name(number), take_text(scratch));
	}
}

void text_requests_spell(const struct sample *sample, struct buffer *scratch, text_comment_fn *add,
                         void *context)
{
	scratch->len = 0;
	if (sample->record)
		spell_record(sample->record, scratch, add, context);
	if (sample->is_served) {
		served_request_add_id(&sample->served, scratch);
		add(context, keys[FIELD_REQUEST], take_text(scratch));
		if (sample->served.is_start_estimated)
			add(context, keys[FIELD_START], ESTIMATED);
		if (sample->served.route.len > 0)
			add(context, keys[FIELD_ROUTE], sample->served.route);
		if (sample->served.is_route_declared)
			add(context, keys[FIELD_ROUTE_SOURCE], DECLARED);
	}
	if (sample->call.kind == CALL_NONE)
		return;
	call_add_text(&sample->call, scratch);
	add(context, keys[FIELD_CALL], take_text(scratch));
	if (sample->call.number > 0) {
		buffer_add_uint(scratch, sample->call.number);
		add(context, keys[FIELD_CALL_NUMBER], take_text(scratch));
	}
}

// A request or a call comes before what is said of it.
static bool parse_field(struct str key, struct str value, struct sample *sample)
{
	struct served_request *request = &sample->served;
	struct call *call = &sample->call;
	if (str_equal(key, keys[FIELD_REQUEST]) && !sample->is_served)
		return sample->is_served = served_request_parse_id(value, request);
	if (str_equal(key, keys[FIELD_CALL]) && call->kind == CALL_NONE) {
		call->kind = call_kind_named(scan_field(&value, STR(" ")));
		call->target = call->kind == CALL_NONE ? STR("") : value;
		return call->kind != CALL_NONE;
	}
	uint64_t number;
	if (str_equal(key, keys[FIELD_CALL_NUMBER]) && call->kind != CALL_NONE &&
	    scan_whole_number(value, &number) && number <= UINT32_MAX)
		call->number = (uint32_t)number;
	else if (sample->is_served && str_equal(key, keys[FIELD_ROUTE]))
		request->route = value;
	else if (sample->is_served && str_equal(key, keys[FIELD_ROUTE_SOURCE]) &&
	         str_equal(value, DECLARED))
		request->is_route_declared = true;
	else if (sample->is_served && str_equal(key, keys[FIELD_START]) &&
	         str_equal(value, ESTIMATED))
		request->is_start_estimated = true;
	else
		return false;
	return true;
}

void text_requests_parse(struct annotation_list *comments, struct sample *sample)
{
	size_t kept = 0;
	for (size_t i = 0; i < comments->count; i++) {
		const struct annotation *comment = &comments->items[i];
		if (comment->above_frame > 0 || !parse_field(comment->key, comment->value, sample))
			comments->items[kept++] = *comment;
	}
	comments->count = kept;
}

enum record_kind text_record_kind(struct str name)
{
	while (str_ends_with(name, STR(" ")))
		name.len--;
	enum record_kind kind = 0;
	while (kind < RECORD_KIND_COUNT && !str_equal(name, record_kind_name(kind)))
		kind++;
	return kind;
}

static void parse_record_field(struct str key, struct str value, struct record *record)
{
	uint64_t parsed;
	for (enum record_number number = 0; number < RECORD_NUMBER_COUNT; number++) {
		if (!str_equal(key, record_number_name(number)))
			continue;
		if (scan_whole_number(value, &parsed))
			record_set(record, number, parsed);
		return;
	}
	for (enum record_text text = 0; text < RECORD_TEXT_COUNT; text++)
		if (str_equal(key, record_text_name(text)))
			record->texts[text] = value;
}

void text_record_parse(const struct annotation_list *comments, struct record *record)
{
	*record = (struct record){.kind = text_record_kind(comments->items[0].value)};
	for (size_t i = 1; i < comments->count; i++)
		parse_record_field(comments->items[i].key, comments->items[i].value, record);
}
