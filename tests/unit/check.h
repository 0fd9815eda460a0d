// The unit tests' one assertion. A test program exits with status 0 if it gets to the end.
#pragma once

#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition)                                                                         \
	do {                                                                                     \
		if (!(condition)) {                                                              \
			fprintf(stderr, "%s:%d: %s: failed: %s\n", __FILE__, __LINE__, __func__, \
			        #condition);                                                     \
			exit(EXIT_FAILURE);                                                      \
		}                                                                                \
	} while (0)
