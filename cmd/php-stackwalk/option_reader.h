// Splits a command line into options by phpspy's rules, before any of them is acted on: how to
// word a complaint about the first can depend on the last.
#pragma once

#include <getopt.h>
#include <stdbool.h>
#include <stddef.h>

enum {
	// Codes that getopt() gives.
	OPTION_UNKNOWN = '?',
	OPTION_LACKS_VALUE = ':',
};

struct given_option {
	int code;
	char *value; // NULL if it takes none
	// How it was written: this word, or if that is NULL this letter. Only for those two codes.
	const char *word;
	char letter;
};

struct command_line {
	struct given_option *options; // the caller frees them
	size_t count;
	char **operands; // ends with NULL
};

// An abbreviation that fits just one of the options that `is_established` accepts means that one,
// whichever others it fits.
struct command_line read_command_line(int argc, char **argv, const char *short_options,
                                      const struct option *long_options,
                                      bool (*is_established)(int code));
