// All the variables of every frame of a stack.
#pragma once

#include "libcommon/zend/stack/stack_reader.h"
#include "libcommon/zend/value/value_tree.h"

enum {
	LOCALS_MAX_VARIABLES = 1000,             // of one frame
	LOCALS_MAX_KEPT_BYTES = 4 * 1024 * 1024, // of one stack; its outer frames then have none
};

// All zeros is empty.
struct locals {
	// One for each call of the stack reader, in the form of an array. Its keys are the names,
	// without a $, or the places of a built-in's arguments. Calls that share their variables,
	// as a file does with its includer, share their `items`. Missing where they were not read.
	struct value *of_call;
	size_t count;
	size_t capacity;
	struct arena arena;
};

// Straight after stack_reader_copy(), while the target holds still. It replaces the contents.
void locals_copy(struct locals *locals, const struct interpreter *php,
                 const struct stack_reader *reader, const struct value_limits *limits);

void locals_free(struct locals *locals);
