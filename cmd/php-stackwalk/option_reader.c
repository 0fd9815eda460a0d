#include "cmd/php-stackwalk/option_reader.h"

#include <string.h>

#include "libcommon/base/alloc.h"

static const struct option *only_established_fit(const char *name, const struct option *options,
                                                 bool (*is_established)(int code))
{
	const struct option *fit = NULL;
	for (const struct option *option = options; option->name; option++) {
		if (!is_established(option->val) ||
		    strncmp(option->name, name, strcspn(name, "=")) != 0)
			continue;
		if (fit)
			return NULL;
		fit = option;
	}
	return fit;
}

struct command_line read_command_line(int argc, char **argv, const char *short_options,
                                      const struct option *long_options,
                                      bool (*is_established)(int code))
{
	struct command_line line = {0};
	size_t capacity = 0;
	opterr = 0;
	while (optind < argc) {
		const char *word = strncmp(argv[optind], "--", 2) == 0 ? argv[optind] : NULL;
		const struct option *fit =
			word ? only_established_fit(word + 2, long_options, is_established) : NULL;
		struct option alone[2] = {0};
		if (fit)
			alone[0] = *fit;

		const int code =
			getopt_long(argc, argv, short_options, fit ? alone : long_options, NULL);
		if (code == -1)
			break;
		RESERVE(line.options, capacity, line.count + 1);
		line.options[line.count++] =
			(struct given_option){code, optarg, word, (char)optopt};
	}
	line.operands = argv + MIN(optind, argc);
	return line;
}
