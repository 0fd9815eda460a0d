// What is known of drivers and frameworks, as rows: a function, and paths to values in its frame.
// pipespy-rules(5) has the format. A set of rules does not change once it is in use, and all
// targets and threads share it.
//
//     rules.h      the set, from text
//     reader.h     applies it to a stack that was copied from outside
//     sight.h      what it found
//     program.h    what it compiles to
//     machine.h    what runs that, here and in the kernel
#pragma once

#include "libcommon/base/error.h"
#include "libcommon/target/rules/program.h"
#include "libcommon/trace/call.h"

enum rule_kind {
	RULE_CALL,
	RULE_ROUTE,
	RULE_JOB,
	RULE_REQUEST,
	RULE_HOOK,
	RULE_TEMPLATE,
	RULE_NONE, // takes a function's earlier rows away, and those of its class
	RULE_SAPI, // no file has this: it reads the request's method and URI
};

enum rule_field {
	FIELD_NAME, // of a call, its target
	FIELD_PATTERN,
	FIELD_PARAMS,
	FIELD_METHOD,
	FIELD_URI,
	FIELD_ID,
	FIELD_START,
	FIELD_DIALECT, // of a call's SQL
	RULE_FIELD_COUNT,
};

struct rule {
	enum rule_kind kind;
	enum call_kind call_kind;
	bool is_uncounted; // a part of a call, such as a fetch, rather than one of its own
	bool is_sampled;   // --exact gives it no probes
	bool is_built_in;
	uint32_t fields; // a bit for each that the row has
};

// With the built-in rows.
struct rules *rules_new(void);
void rules_free(struct rules *rules);
DEFINE_AUTO_POINTER(struct rules, rules_free)

// A function's later rows are tried before its earlier ones, so a user's come first. An error has
// the file and the line. After one, the set is good only for rules_free().
bool rules_add_file(struct rules *rules, const char *path, struct error *err);
bool rules_add_text(struct rules *rules, const char *name, struct str text, struct error *err);

// Each call of that function is then a request.
bool rules_add_request_function(struct rules *rules, struct str function, struct error *err);

// A function that a row names: `name`, `Class::method` or `Class::*`.
struct rule_function {
	struct str name;
	uint64_t key;     // see rule_function_key()
	uint16_t binding; // the first, in the program
};

// See rule_key_add().
uint64_t rules_name_key(struct str name);

const struct rule_function *rules_functions(const struct rules *rules, size_t *count);

// The first binding of a function, named as in a trace; 0 if it has none.
uint16_t rules_find_binding(const struct rules *rules, struct str function);

// The row of a binding. The function's others follow by `next` in the program.
const struct rule *rules_of_binding(const struct rules *rules, uint16_t binding);

// What has been read of the templates that targets run. It is the one part that changes.
struct template_cache *rules_templates(const struct rules *rules);

const struct rule_program *rules_program(const struct rules *rules);
