// What the fuzz targets share. Each defines the function below, and aborts on a wrong result.
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "formats/heap/rdump.h"
#include "libcommon/base/byte_reader.h"
#include "libcommon/heap/graph/graph.h"
#include "libcommon/zend/interpreter.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// Counts the inputs that got past a target's parser, so that the tests notice seeds that do not.
extern size_t fuzz_accepted;

#define FUZZ_CHECK(condition)                                                                   \
	do {                                                                                    \
		if (!(condition)) {                                                             \
			fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition); \
			abort();                                                                \
		}                                                                               \
	} while (0)

static inline struct str fuzz_str(const uint8_t *data, size_t size)
{
	return (struct str){(const char *)data, size};
}

// The path of a file with those bytes, until the next call.
const char *fuzz_file(struct str bytes);

// Reads a trace as the commands do, exports it, and checks that .rbt keeps its samples.
void fuzz_trace(const char *path);

// Opens an .rmem, having put its checksum right. NULL if it is refused.
struct graph *fuzz_open_graph(struct str rmem);

// Runs what the heap commands run on a graph.
void fuzz_graph(const struct graph *graph);

// Reads all that a dump or a core holds.
void fuzz_snapshot(struct space *space);

// Memory to damage: the dump that PIPESPY_FUZZ_DUMP names, or else the one in tests/data.
const struct rdump *fuzz_dump(void);
struct interpreter fuzz_interpreter(struct space *space);

// Takes a few bytes of input, and makes of `word` what a torn or hostile process might hold.
// `other` is another word of the same memory.
uint64_t fuzz_damage(struct byte_reader *input, uint64_t word, uint64_t other);

// Takes samples as php-stackwalk does with every extra, and walks the heap as heap-graph does.
void fuzz_stack(const struct interpreter *php);
void fuzz_heap(const struct interpreter *php);
