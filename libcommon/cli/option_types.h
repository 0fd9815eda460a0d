// The usual types of an option's value. A number may be stored in a field of any integer type.
#pragma once

#include "libcommon/cli/options.h"

// A bool becomes true.
option_type option_flag;
// The field becomes `constant`.
option_type option_constant;
// A const char *, which a `min` of 1 forbids to be empty.
option_type option_text;
// From `min` to `max`, which if 0 is the most that a signed field holds. It is multiplied by
// `constant` unless that is 0. An optional value that is left out is 1.
option_type option_integer;
// A size_t. 0 asks for all rows, and gives SIZE_MAX.
option_type option_rows;
// 512K or 1.5G, in bytes, from `min` to `max` unless that is 0.
option_type option_size;
// 500ms or 2m, in nanoseconds, from `min` to `max`, which if 0 is a year.
option_type option_duration;
// The word's place in the row's `value`, which is like "text|json". For an enum or a bool.
option_type option_choice;
// A struct pattern *, which the program frees. It can be given once.
option_type option_pattern;
// Adds FROM=TO to a struct path_maps.
option_type option_path_map;

// clang-format off
#define OPTION_OUTPUT_ROW(field) \
	{"output", 'o', option_text, field, "FILE", .help = "write there instead of standard output"}
// clang-format on

// For types of a program's own.
int64_t option_parse_integer(const char *name, const char *text, int64_t min, int64_t max);
size_t option_parse_choice(const char *name, struct str word, const char *choices);
// Ends with the usage error "NAME needs WHAT, not 'TEXT'".
_Noreturn void option_refuse(const struct option_use *use, const char *what);
