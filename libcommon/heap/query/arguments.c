#include "libcommon/heap/query/arguments.h"

#include <inttypes.h>

#include "libcommon/base/named.h"
#include "libcommon/base/scan.h"
#include "libcommon/heap/graph/node_list.h"
#include "libcommon/heap/graph/node_lookup.h"

enum {
	MAX_TEXT = 4096,
};

static const char *const sort_names[ORDER_COUNT] = {
	[ORDER_RETAINED] = "retained",
	[ORDER_SIZE] = "shallow",
	[ORDER_GRAPH] = "link_name",
};

const struct parameter_spec parameter_specs[PARAMETER_COUNT] = {
	[PARAM_NODE_ID] = {"node_id", PARAMETER_NODE, "A node_id from an earlier reply", NULL, 0},
	[PARAM_NODE_IDS] = {"node_ids", PARAMETER_NODES, "Ids from earlier replies", NULL, 0},
	[PARAM_CLASS] = {"class", PARAMETER_TEXT, "A class with its namespace, in any case", NULL,
                         MAX_TEXT},
	[PARAM_TYPE] = {"type", PARAMETER_TEXT, "A type, such as array, string or object", NULL,
                        MAX_TEXT},
	[PARAM_ADDRESS] = {"address", PARAMETER_ADDRESS, "Like 0x7f3a5c201000, or in decimal", NULL,
                           0},
	[PARAM_NAME] = {"name", PARAMETER_TEXT, "The name with its namespace, in any case", NULL,
                        MAX_TEXT},
	[PARAM_PATTERN] = {"pattern", PARAMETER_TEXT, "Plain text, not a regular expression", NULL,
                           MAX_TEXT},
	[PARAM_VIEW] = {"view", PARAMETER_CHOICE, "What explorers are to show", bus_view_names,
                        BUS_VIEW_COUNT},
	[PARAM_ALL_EDGES] = {"all_edges", PARAMETER_FLAG,
                             "False leaves out the children whose path goes another way", NULL, 0},
	[PARAM_SORT] =
		{"sort", PARAMETER_CHOICE,
                 "By size, retained by default; link_name is the array's or object's own order",
                 sort_names, ORDER_COUNT},
	[PARAM_MAX_NODES] = {"max_nodes", PARAMETER_NUMBER,
                             "Count no more nodes than this; by default all are counted", NULL, 0},
	[PARAM_MAX_DEPTH] = {"max_depth", PARAMETER_NUMBER,
                             "Count no further down than this; by default all levels", NULL, 0},
	[PARAM_LIMIT] = {"limit", PARAMETER_NUMBER, "The most rows to return", NULL, 0},
	[PARAM_OFFSET] = {"offset", PARAMETER_NUMBER,
                          "Rows to skip: the next_offset of a truncated reply", NULL, 0},
	[PARAM_SOURCE] = {"source", PARAMETER_TEXT, "The sender's word for itself", NULL,
                          BUS_SOURCE_SIZE - 1},
	[PARAM_KEY] = {"key", PARAMETER_TEXT, "An item's key, such as 17.0.2", NULL, MAX_TEXT},
	[PARAM_TEXT] = {"text", PARAMETER_TEXT, "A pattern, #17 or 0x7f3a5c201000", NULL, MAX_TEXT},
};

json_t *request_json_parse(struct str text, struct error *err)
{
	json_error_t fault;
	json_t *value =
		json_loadb(text.len ? text.data : "", text.len,
	                   JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &fault);
	if (!value)
		error_set(err, "not JSON, at byte %d: %s", fault.position, fault.text);
	return value;
}

static json_t *json_of_str(struct str text)
{
	return json_stringn_nocheck(text.len ? text.data : "", text.len);
}

void arguments_set_text(json_t *object, const char *key, struct str text)
{
	const bool is_list = strcmp(key, parameter_specs[PARAM_NODE_IDS].name) == 0;
	json_t *value = is_list ? json_array() : json_of_str(text);
	while (is_list && text.len > 0)
		json_array_append_new(value, json_of_str(scan_field(&text, STR(","))));
	json_object_set_new_nocheck(object, key, value);
}

static bool take_number(const json_t *value, uint64_t *number)
{
	if (json_is_string(value))
		return scan_whole_number(str_of_json(value), number);
	if (json_is_integer(value)) {
		*number = (uint64_t)json_integer_value(value);
		return json_integer_value(value) >= 0;
	}
	// To JSON Schema, 5.0 is an integer.
	const double real = json_real_value(value);
	if (!json_is_real(value) || real < 0 || real > (double)(UINT64_C(1) << 53))
		return false;
	*number = (uint64_t)real;
	return (double)*number == real;
}

static bool take_address(const json_t *value, uint64_t *address)
{
	return take_number(value, address) || address_parse(str_of_json(value), address);
}

static bool take_flag(const json_t *value, uint64_t *flag)
{
	const struct str text = str_of_json(value);
	*flag = json_is_true(value) || str_equal(text, STR("true"));
	return *flag || json_is_false(value) || str_equal(text, STR("false")) ||
	       (take_number(value, flag) && *flag <= 1);
}

bool node_of_json(const json_t *value, uint32_t node_count, node_id *node)
{
	uint64_t number = 0;
	const bool is_node = take_number(value, &number) && number < node_count;
	*node = is_node ? (node_id)number : NODE_NONE;
	return is_node;
}

bool nodes_of_json(const json_t *list, uint32_t node_count, struct bus_nodes *nodes)
{
	if (!json_is_array(list) || json_array_size(list) > BUS_MAX_HIGHLIGHTS)
		return false;
	for (nodes->count = 0; nodes->count < json_array_size(list); nodes->count++)
		if (!node_of_json(json_array_get(list, nodes->count), node_count,
		                  &nodes->items[nodes->count]))
			return false;
	return true;
}

static bool take_choice(const struct parameter_spec *spec, struct argument *argument,
                        struct error *err)
{
	for (argument->number = 0; argument->number < spec->bound; argument->number++)
		if (str_equal(argument->text, str_from(spec->choices[argument->number])))
			return true;
	error_set(err, "%s must be one of", spec->name);
	for (size_t i = 0; i < spec->bound; i++)
		error_append(err, "%s %s", i ? "," : "", spec->choices[i]);
	return false;
}

static bool take(struct arguments *arguments, enum parameter parameter, const json_t *value,
                 uint32_t node_count, struct error *err)
{
	const struct parameter_spec *spec = &parameter_specs[parameter];
	struct argument *argument = &arguments->of[parameter];
	*argument = (struct argument){.is_given = true, .text = str_of_json(value)};
	switch (spec->type) {
	case PARAMETER_NODE:
		return (take_number(value, &argument->number) && argument->number < node_count) ||
		       error_set(err, "%s must be a whole number from 0 to %" PRIu32, spec->name,
		                 node_count - 1);
	case PARAMETER_NODES:
		return nodes_of_json(value, node_count, &arguments->nodes) ||
		       error_set(err, "%s must be an array of at most %d ids from 0 to %" PRIu32,
		                 spec->name, BUS_MAX_HIGHLIGHTS, node_count - 1);
	case PARAMETER_NUMBER:
		return take_number(value, &argument->number) ||
		       error_set(err, "%s must be a whole number, 0 or more", spec->name);
	case PARAMETER_FLAG:
		return take_flag(value, &argument->number) ||
		       error_set(err, "%s must be true or false", spec->name);
	case PARAMETER_CHOICE:
		return take_choice(spec, argument, err);
	case PARAMETER_ADDRESS:
		return take_address(value, &argument->number) ||
		       error_set(err, "%s must be like 0x7f3a5c201000, or decimal", spec->name);
	default:
		return (argument->text.len > 0 && argument->text.len <= spec->bound) ||
		       error_set(err, "%s must be a string of 1 to %zu bytes", spec->name,
		                 spec->bound);
	}
}

static bool refuse_member(const char *key, struct signature signature, struct error *err)
{
	error_set(err, "there is no argument '%.60s' here", key);
	size_t count = 0;
	for (enum parameter parameter = 0; parameter < PARAMETER_COUNT; parameter++)
		if (signature_has(signature, parameter))
			error_append(err, "%s%s", count++ ? ", " : "; there are: ",
			             parameter_specs[parameter].name);
	return false;
}

bool arguments_read(struct arguments *arguments, const json_t *object, struct signature signature,
                    uint32_t node_count, struct error *err)
{
	*arguments = (struct arguments){0};
	if (object && !json_is_null(object) && !json_is_object(object))
		return error_set(err, "the arguments must be a JSON object");
	json_t *members = (json_t *)object; // jansson has no iterator for a const one
	for (void *at = json_object_iter(members); at; at = json_object_iter_next(members, at)) {
		const char *key = json_object_iter_key(at);
		const json_t *value = json_object_iter_value(at);
		const struct parameter_spec *spec = FIND_NAMED(parameter_specs, str_from(key));
		const enum parameter parameter =
			spec ? (enum parameter)(spec - parameter_specs) : PARAMETER_COUNT;
		if (!signature_has(signature, parameter))
			return refuse_member(key, signature, err);
		if (!json_is_null(value) && !take(arguments, parameter, value, node_count, err))
			return false;
	}
	for (enum parameter parameter = 0; parameter < PARAMETER_COUNT; parameter++)
		if (signature.required >> parameter & 1 && !arguments->of[parameter].is_given)
			return error_set(err, "%s is missing. %s", parameter_specs[parameter].name,
			                 parameter_specs[parameter].description);
	return true;
}
