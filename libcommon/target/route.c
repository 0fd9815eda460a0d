#include "libcommon/target/route.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/hash.h"
#include "libcommon/base/scan.h"
#include "libcommon/target/request.h"
#include "libcommon/trace/fold_path.h"

enum {
	MAX_METHOD = 16,
};

// Where a parameter's value stands in a path.
struct placed_value {
	size_t start;
	size_t end;
	struct str key;
};

struct placed_values {
	struct placed_value items[RULE_MAX_ITEMS]; // in the path's order
	size_t count;
};

static bool is_word_byte(char byte)
{
	const char lower = ascii_lower(byte);
	return (lower >= 'a' && lower <= 'z') || scan_is_digit(byte) || (uint8_t)byte > 0x7f;
}

// A client may send any word as its method.
static void add_method(struct str method, struct buffer *out)
{
	bool is_plain = method.len <= MAX_METHOD;
	for (size_t i = 0; is_plain && i < method.len; i++)
		is_plain =
			(method.data[i] >= 'A' && method.data[i] <= 'Z') || method.data[i] == '-';
	buffer_add_str(out, is_plain ? method : STR("OTHER"));
	if (method.len > 0)
		buffer_add_char(out, ' ');
}

void route_add_folded(struct route_query query, struct buffer *out)
{
	if (query.method.len == 0)
		return;
	add_method(query.method, out);
	fold_url_path(query.uri, query.uri.len >= RULE_MAX_TEXT, out);
	out->len -= out->data[out->len - 1] == ' ';
}

void route_decode(struct str text, struct buffer *out)
{
	for (size_t i = 0; i < text.len; i++) {
		uint64_t byte = (uint8_t)text.data[i], coded;
		if (byte == '%' && i + 2 < text.len &&
		    scan_whole_hex((struct str){text.data + i + 1, 2}, &coded)) {
			byte = coded;
			i += 2;
		}
		buffer_add_char(out, (char)byte);
	}
}

static void add_placeholder(struct str name, struct buffer *out)
{
	buffer_add_char(out, '{');
	buffer_add_str(out, name);
	buffer_add_char(out, '}');
}

// What follows the parenthesis that closes an open one.
static struct str skip_group(struct str text)
{
	size_t at = 0;
	bool is_in_class = false;
	for (size_t depth = 1; at < text.len && depth > 0; at++) {
		const char byte = text.data[at];
		at += byte == '\\';
		is_in_class = byte == '[' || (is_in_class && byte != ']');
		depth += !is_in_class && byte == '(';
		depth -= !is_in_class && byte == ')';
	}
	return scan_skip(text, MIN(at, text.len));
}

// A named group of a regular expression becomes {name}.
static void add_pattern(struct str pattern, struct buffer *out)
{
	if (!str_starts_with(pattern, STR("/")))
		buffer_add_char(out, '/');
	while (pattern.len > 0) {
		if (scan_prefix(&pattern, STR("(?P<")) || scan_prefix(&pattern, STR("(?<"))) {
			add_placeholder(scan_field(&pattern, STR(">")), out);
			pattern = skip_group(pattern);
			continue;
		}
		if (pattern.data[0] != '\\')
			buffer_add_char(out, pattern.data[0]);
		pattern = scan_skip(pattern, 1);
	}
}

static bool is_border(struct str path, size_t at, bool must_be_slash)
{
	if (at == 0 || at == path.len || path.data[at - 1] == '/' || path.data[at] == '/')
		return true;
	return !must_be_slash && (!is_word_byte(path.data[at - 1]) || !is_word_byte(path.data[at]));
}

// At the last place where it stands by itself, since a pattern's fixed words tend to come first.
static bool place_value(struct placed_values *placed, struct str path, struct str key,
                        struct str value, bool must_fill_segments)
{
	for (size_t end = path.len; path.data && value.len > 0 && end >= value.len; end--) {
		const size_t start = end - value.len;
		size_t next = 0;
		while (next < placed->count && placed->items[next].end <= start)
			next++;
		if ((next < placed->count && placed->items[next].start < end) ||
		    !str_equal((struct str){path.data + start, value.len}, value) ||
		    !is_border(path, start, must_fill_segments) ||
		    !is_border(path, end, must_fill_segments))
			continue;
		memmove(&placed->items[next + 1], &placed->items[next],
		        (placed->count++ - next) * sizeof(*placed->items));
		placed->items[next] = (struct placed_value){start, end, key};
		return true;
	}
	return false;
}

static bool has_query_key(struct str uri, struct str key)
{
	scan_field(&uri, STR("?"));
	while (uri.len > 0) {
		struct str pair = scan_field(&uri, STR("&"));
		if (str_equal(scan_field(&pair, STR("=")), key))
			return true;
	}
	return false;
}

// For a framework that keeps only the values that it took from the URI. The rest of the path is
// folded all the same, since a value may have been missed.
static void add_rebuilt_pattern(struct str params, struct str uri, struct buffer *out)
{
	AUTO(buffer_free) struct buffer decoded = {0};
	route_decode(request_without_query(uri), &decoded);
	const struct str path = buffer_str(&decoded);
	struct str keys[RULE_MAX_ITEMS], values[RULE_MAX_ITEMS];
	size_t count = 0;
	for (; params.len > 0 && count < RULE_MAX_ITEMS; count++) {
		keys[count] = scan_field(&params, STR("\0"));
		values[count] = scan_field(&params, STR("\0"));
	}
	struct placed_values placed = {0};
	for (size_t i = count; i-- > 0;) {
		// WordPress takes some values as they were sent.
		AUTO(buffer_free) struct buffer value = {0};
		route_decode(values[i], &value);
		if (!place_value(&placed, path, keys[i], values[i], true) &&
		    !place_value(&placed, path, keys[i], buffer_str(&value), true) &&
		    !has_query_key(uri, keys[i]))
			place_value(&placed, path, keys[i], values[i], false);
	}
	size_t at = 0;
	for (size_t i = 0; i < placed.count; at = placed.items[i++].end) {
		fold_url_path((struct str){path.data + at, placed.items[i].start - at}, false, out);
		add_placeholder(placed.items[i].key, out);
	}
	fold_url_path(scan_skip(path, at), uri.len >= RULE_MAX_TEXT, out);

	// A site without pretty URLs has its route in the query string.
	const bool is_front = str_equal(path, STR("/")) || str_equal(path, STR("/index.php"));
	char separator = '?';
	for (size_t i = 0; is_front && i < count; i++) {
		if (!has_query_key(uri, keys[i]))
			continue;
		buffer_add_char(out, separator);
		buffer_add_str(out, keys[i]);
		buffer_add_char(out, '=');
		add_placeholder(keys[i], out);
		separator = '&';
	}
}

// A program may have put data into a name that is more than a class's or a function's.
static void add_name(struct str name, struct buffer *out)
{
	bool is_code = name.len <= FOLDED_PATH_MAX;
	for (size_t i = 0; is_code && i < name.len; i++)
		is_code = is_word_byte(name.data[i]) || strchr("_\\:", name.data[i]);
	if (is_code)
		buffer_add_str(out, name);
	else
		fold_name(name, false, out);
}

bool route_add_declared(const struct rule_match *match, struct route_query query,
                        struct buffer *out)
{
	const struct str *values = match->values;
	const bool can_rebuild = match->rule->fields >> FIELD_PARAMS & 1 && query.uri.len > 0;
	if (values[FIELD_PATTERN].len == 0 && values[FIELD_NAME].len == 0 && !can_rebuild)
		return false;
	const size_t start = out->len;
	add_method(values[FIELD_METHOD].len > 0 ? values[FIELD_METHOD] : query.method, out);
	if (values[FIELD_PATTERN].len > 0)
		add_pattern(values[FIELD_PATTERN], out);
	else if (can_rebuild)
		add_rebuilt_pattern(values[FIELD_PARAMS], query.uri, out);
	else
		add_name(values[FIELD_NAME], out);
	out->len = MIN(out->len, start + FOLDED_PATH_MAX);
	return true;
}

static bool is_run(const struct rule_match *match)
{
	return match->rule->kind == RULE_JOB || match->rule->kind == RULE_REQUEST;
}

const struct rule_match *route_find_run(const struct rule_sight *sight, bool is_fpm_worker)
{
	const bool is_in_server_request = is_fpm_worker || sight->method.len > 0;
	const struct rule_match *run = NULL;
	for (const struct rule_match *match = sight->matches;
	     match < sight->matches + sight->match_count; match++) {
		const bool is_frameworks = match->rule->is_built_in && match->is_user_function;
		if (is_run(match) && !(is_frameworks && is_in_server_request) &&
		    (!run || match->index > run->index))
			run = match;
	}
	return run;
}

// The field of the outermost row that has it, among those of that run and inside it.
static struct str run_value(const struct rule_sight *sight, const struct rule_match *run,
                            enum rule_field field)
{
	const struct rule_match *best = NULL;
	for (const struct rule_match *match = sight->matches;
	     match < sight->matches + sight->match_count; match++)
		if (is_run(match) && match->values[field].len > 0 && match->index <= run->index &&
		    (!best || match->index > best->index))
			best = match;
	return best ? best->values[field] : STR("");
}

// RoadRunner passes a whole URL.
static struct str without_origin(struct str uri)
{
	struct str rest = uri;
	if (!scan_prefix(&rest, STR("http://")) && !scan_prefix(&rest, STR("https://")))
		return uri;
	const size_t host_len = scan_find(request_without_query(rest), STR("/"));
	return str_starts_with(scan_skip(rest, host_len), STR("/")) ? scan_skip(rest, host_len)
	                                                            : STR("/");
}

struct route_query route_query_of(const struct rule_sight *sight, const struct rule_match *run)
{
	if (!run || !run->is_user_function)
		return (struct route_query){sight->method, without_origin(sight->uri)};
	return (struct route_query){run_value(sight, run, FIELD_METHOD),
	                            without_origin(run_value(sight, run, FIELD_URI))};
}

bool route_add_of_sight(const struct rule_sight *sight, const struct rule_match *run,
                        struct route_query query, struct buffer *out)
{
	// A request that the application makes of itself has a route too, further in.
	const struct rule_match *route = NULL;
	for (const struct rule_match *match = sight->matches;
	     match < sight->matches + sight->match_count; match++)
		if (match->rule->kind == RULE_ROUTE && (!run || match->index <= run->index) &&
		    (!route || match->index > route->index))
			route = match;
	const struct str name = run ? run_value(sight, run, FIELD_NAME) : STR("");
	if (name.len > 0 && query.method.len == 0) {
		buffer_add_str(out, STR("job "));
		add_name(name, out);
		return true;
	}
	if (route && !sight->is_incomplete && route_add_declared(route, query, out))
		return true;
	if (run && query.method.len == 0)
		buffer_printf(out, "job %.*s", (int)MIN(run->function.len, FOLDED_PATH_MAX),
		              run->function.data);
	route_add_folded(query, out);
	return false;
}

int64_t route_run_start_us(const struct rule_sight *sight, const struct rule_match *run)
{
	if (!run->is_user_function)
		return request_start_us(sight->request);
	// Rows further in are not there at each sample.
	struct str text = run->values[FIELD_START];
	uint64_t seconds, microseconds;
	return scan_number(&text, &seconds) && seconds <= UINT32_MAX &&
	                       scan_prefix(&text, STR(".")) && text.len == strlen("000000") &&
	                       scan_whole_number(text, &microseconds)
	               ? (int64_t)(seconds * US_PER_SECOND + microseconds)
	               : 0;
}

// What the callers hold is only a sign, for a run that has no better.
uint64_t route_run_identity(const struct rule_sight *sight, const struct rule_match *run)
{
	const int64_t start_us = route_run_start_us(sight, run);
	const struct str id = run->values[FIELD_ID];
	return hash_bytes(id.data, id.len, start_us ? (uint64_t)start_us : run->identity);
}

uint64_t route_application(struct str script)
{
	return hash_bytes(script.data, script.len, 0) | 1;
}
