// What the command lines of all programs that read traces have in common.
#pragma once

#include "libcommon/cli/option_types.h"

// clang-format off
#define TRACE_PERIOD_ROW(field) \
	{"period", 0, option_integer, field, "US", .min = 1, .max = UINT32_MAX, \
	 .help = "the period of text that states none (default 10101)"}
// clang-format on

// For a program that passes samples on: -o, --period, --help and --version. Its struct is a
// struct trace_input_options.
extern const struct option_row trace_stream_options[];

// The operands as paths, or else standard input. It is bad usage if that is a terminal.
const char *const *trace_operands(struct operands files, size_t *count);
