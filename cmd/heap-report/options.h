// heap-report's command line.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum report_format {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_FOLDED,
};

struct options {
	const char *input_path;
	const char *output_path;
	enum report_format format;
	const char *why; // a class, or NULL
	size_t top;      // rows in a ranking; SIZE_MAX for all
	bool is_full;
};

struct options parse_options(int argc, char **argv);
