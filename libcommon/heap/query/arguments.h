// The parameters that queries and the bus take, and a request's values for them.
#pragma once

#include <jansson.h>

#include "libcommon/heap/query/focus.h"

// Any one value that a client sent. An object that has a key twice is refused.
json_t *request_json_parse(struct str text, struct error *err);

// Empty for NULL, and for anything but a string. A NUL follows the bytes.
static inline struct str str_of_json(const json_t *value)
{
	return json_is_string(value)
	               ? (struct str){json_string_value(value), json_string_length(value)}
	               : STR("");
}

// False unless they are ids in a graph of that size. `*node` is then NODE_NONE.
bool node_of_json(const json_t *value, uint32_t node_count, node_id *node);
bool nodes_of_json(const json_t *list, uint32_t node_count, struct bus_nodes *nodes);

enum parameter {
	PARAM_NODE_ID,
	PARAM_NODE_IDS,
	PARAM_CLASS,
	PARAM_TYPE,
	PARAM_ADDRESS,
	PARAM_NAME,
	PARAM_PATTERN,
	PARAM_VIEW, // an `enum bus_view`
	PARAM_ALL_EDGES,
	PARAM_SORT, // an `enum node_order`
	PARAM_MAX_NODES,
	PARAM_MAX_DEPTH,
	PARAM_LIMIT,
	PARAM_OFFSET,
	PARAM_SOURCE,
	PARAM_KEY,
	PARAM_TEXT,
	PARAMETER_COUNT,
};

#define TAKES(name) (UINT32_C(1) << PARAM_##name)
#define TAKES_PAGE (TAKES(LIMIT) | TAKES(OFFSET))

enum parameter_type {
	PARAMETER_NODE,
	PARAMETER_NODES,
	PARAMETER_NUMBER,
	PARAMETER_FLAG,
	PARAMETER_TEXT,
	PARAMETER_CHOICE,
	PARAMETER_ADDRESS,
};

struct parameter_spec {
	const char *name;
	enum parameter_type type;
	const char *description;
	const char *const *choices;
	size_t bound; // the number of choices, or of a text's bytes at most
};

extern const struct parameter_spec parameter_specs[PARAMETER_COUNT];

// Sets of TAKES().
struct signature {
	uint32_t required;
	uint32_t optional;
};

static inline bool signature_has(struct signature signature, enum parameter parameter)
{
	return (signature.required | signature.optional) >> parameter & 1;
}

struct argument {
	bool is_given;
	uint64_t number; // also a node, a flag, an address or the place of a choice
	struct str text; // in the JSON object
};

struct arguments {
	struct argument of[PARAMETER_COUNT];
	struct bus_nodes nodes; // of PARAM_NODE_IDS
};

// Adds an argument that came as text, such as a URL's. It may be any bytes. The ids of
// node_ids have commas between.
void arguments_set_text(json_t *object, const char *key, struct str text);

// `object` may be NULL, and a member that is null counts as absent. A number or a flag may come as
// text, as in a URL. An unknown member is an error, since a misspelt one would change the answer.
bool arguments_read(struct arguments *arguments, const json_t *object, struct signature signature,
                    uint32_t node_count, struct error *err);

static inline uint64_t argument_or(const struct arguments *arguments, enum parameter parameter,
                                   uint64_t otherwise)
{
	return arguments->of[parameter].is_given ? arguments->of[parameter].number : otherwise;
}

static inline node_id argument_node(const struct arguments *arguments)
{
	return (node_id)argument_or(arguments, PARAM_NODE_ID, NODE_NONE);
}
