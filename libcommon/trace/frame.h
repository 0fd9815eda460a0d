// Frames: a place in a program, stored once however many stacks pass through it.
#pragma once

#include <pthread.h>
#include <stdint.h>

#include "libcommon/base/arena.h"
#include "libcommon/base/hash.h"

// The file of a built-in function, whose line is FRAME_NO_LINE.
#define FRAME_INTERNAL_FILE STR("<internal>")

enum {
	FRAME_NO_LINE = -1,
};

enum frame_kind {
	FRAME_PHP,
	FRAME_NATIVE, // `function` is a symbol, `file` a module, and `line` 0
};

struct frame {
	struct str function; // with its namespace and class: App\Job::run
	struct str file;
	struct str opcode; // ZEND_ECHO, say; empty if it was not recorded
	int64_t line;
	uint64_t offset; // of a native frame, from the start of its symbol
	enum frame_kind kind;
	uint32_t id; // its place in its table, counting from 0
};

// Whether the file is a placeholder, for which line 0 and FRAME_NO_LINE mean the same.
static inline bool frame_file_has_no_lines(struct str file)
{
	return str_equal(file, FRAME_INTERNAL_FILE) || str_equal(file, STR("<unknown>")) ||
	       str_equal(file, STR("<VM>")) || str_equal(file, STR("<elided>"));
}

// Frames in a table never move or change until it is reset, so equal frames are equal pointers,
// and another thread may read those that it was handed. All zeros is an empty table.
struct frame_table {
	const struct frame **by_id;
	size_t count;
	size_t capacity;
	// Counts resets. Whatever is cached by frame id or pointer holds for one generation.
	uint64_t generation;
	pthread_mutex_t *lock; // set it if several threads intern frames
	struct table frames;
	struct table strings;
	struct arena arena;
};

// Returns the table's own frame equal to `wanted`, whose `id` is ignored. Strings are copied.
const struct frame *frame_table_intern(struct frame_table *table, const struct frame *wanted);

// The memory in use, by which the owner of an endless stream decides to reset.
size_t frame_table_bytes(const struct frame_table *table);

void frame_table_reset(struct frame_table *table);

void frame_table_free(struct frame_table *table);
DEFINE_AUTO_VALUE(struct frame_table, frame_table_free)
