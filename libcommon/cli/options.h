// A program's options, stated once: the parser, the refusals and --help all come from its table.
//
//     #define AT(field) OPTION_FIELD(struct options, field)
//     static const struct option_row options[] = {
//             {"top", .type = option_rows, .at = AT(top), .value = "N", .help = "rows to show"},
//             {"output", 'o', option_text, AT(output_path), "FILE", .help = "write there"},
//             OPTION_HELP_ROW,
//             OPTION_VERSION_ROW,
//             {0},
//     };
//
// A command line that is not wholly understood ends the program with a usage error.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "libcommon/base/str.h"

struct option_field {
	size_t offset;
	size_t size;
};

#define OPTION_FIELD(type, field)                                    \
	{                                                            \
		offsetof(type, field), sizeof(((type *)NULL)->field) \
	}

// One option, as it was given.
struct option_use {
	const struct option_row *row;
	const char *name; // for messages: "-p" or "--pid"
	const char *text; // the value, or NULL if there is none
	void *field;      // what `at` names; without an `at`, the table's whole struct
};

// Stores a value, or ends with a usage error. option_types.h has the usual ones.
typedef void option_type(const struct option_use *use);

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): rows give the first fields by place
struct option_row {
	const char *name; // without the dashes. A row that has only `help` is a heading
	char letter;
	option_type *type; // NULL stores nothing: the option is ignored, or option_is_given() tells
	struct option_field at;
	const char *value; // its name in the help: NULL for none, "[N]" for an optional one
	const char *help;  // wrapped when it is printed. Without one, the option is not listed
	// What these mean is up to the type.
	int64_t min;
	int64_t max;
	int64_t constant;
	// Other options' names, with spaces between.
	const char *needs;    // at least one of them
	const char *excludes; // all of them
	// A second value replaces the first, with a warning, unless one of these is set.
	bool is_once;
	bool is_repeatable;
	bool wins_abbreviations; // against options without this mark
	// Instead of all the above but `at`: the rows of a shared table, whose struct lies there.
	const struct option_row *table;
};

void option_help(const struct option_use *use);
void option_version(const struct option_use *use);

// clang-format off
#define OPTION_HELP_ROW {"help", 'h', option_help, .help = "show this help"}
#define OPTION_VERSION_ROW {"version", .type = option_version, .help = "show the version"}
// clang-format on

struct program {
	const char *name;
	const char *usage;                // the lines of the help above the options
	const struct option_row *options; // ended by {0}
	const char *examples;
	size_t max_operands;
	const char *too_many_operands; // what to do instead, or NULL
	bool runs_command;             // so options end at the first operand
	bool overrides_silently;       // a second value replaces the first without a word
	int usage_status;              // 0 for the usual one
};

#define OPERANDS_UNLIMITED SIZE_MAX

struct operands {
	char *const *words; // NULL follows the last
	size_t count;
};

// Call it first: it also does cli_init(). `opts` has its defaults already.
struct operands options_parse(const struct program *program, int argc, char **argv, void *opts);

// The same in two steps, for a program whose defaults depend on option_is_given(). With
// `is_lenient`, an unknown option only gets a warning.
struct operands options_read(const struct program *program, int argc, char **argv);
void options_apply(void *opts, bool is_lenient);

bool option_is_given(const char *name);
