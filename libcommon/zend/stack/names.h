// The resolver's strings and class names. Results are filled in when its queue has run.
#pragma once

#include "libcommon/zend/stack/resolver.h"

struct name {
	struct memo_key key;
	struct str text; // up to the first NUL, after which an anonymous class names its file
	bool is_valid;
};

struct class_name {
	struct memo_key key;
	const struct name *name;   // NULL if the class cannot be read
	uint32_t line;             // where a user class starts
	remote_addr trait_aliases; // read only where the layout needs them
};

const struct name *names_want_string(struct resolver *resolver, remote_addr addr);
const struct class_name *names_want_class(struct resolver *resolver, remote_addr addr);

// Remembers a class for the request. Only for one that a valid function named.
void names_keep_class(struct resolver *resolver, const struct class_name *class);

// PHP 7 leaves a trait's method its own name under an alias, and looks the alias up for a
// backtrace. Returns that alias, or `name`. The result lasts for this read.
struct str names_method_alias(struct resolver *resolver, const struct class_name *class,
                              remote_addr method, struct str name);
