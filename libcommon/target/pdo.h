// The query that a call of PDO is running.
#pragma once

#include "libcommon/zend/stack/vm_chain.h"
#include "libcommon/zend/value/value_tree.h"

enum pdo_call {
	PDO_CALL_NONE,
	PDO_CALL_DIRECT,   // the SQL is its first argument
	PDO_CALL_PREPARED, // of a statement
};

struct pdo_query {
	struct value sql;
	struct value parameters; // an array, or missing
};

// For the name of a built-in function.
enum pdo_call pdo_call_named(struct str function);

struct pdo_query pdo_read_query(struct value_reader *reader, const struct vm_frame *frame,
                                enum pdo_call call);
