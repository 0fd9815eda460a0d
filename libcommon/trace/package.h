// Whose code a file is: the application's, or that of a Composer package, a WordPress plugin or
// the like. Only paths are looked at, so the files need not be on this machine.
#pragma once

#include "libcommon/trace/sample.h"

enum package_kind {
	PACKAGE_NONE, // a built-in function, or C code
	PACKAGE_APPLICATION,
	PACKAGE_PLUGIN, // of WordPress; a must-use plugin too
	PACKAGE_THEME,
	PACKAGE_LIBRARY,   // WordPress itself too
	PACKAGE_GENERATED, // a container, proxies or cached routes, but no compiled template
};

struct package {
	enum package_kind kind;
	struct str name; // a part of the path, or a constant
	// Whether a site's developer would look here for a cause. That is so of the application,
	// and of a plugin or theme but for the libraries that it bundles.
	bool is_application;
};

// `home` is what package_home() gave, or empty without a stack.
struct package package_of_file(struct str file, struct str home);

// The start of the application's paths if that has a folder called vendor which is not Composer's,
// such as "/srv/vendor/". Usually it is empty.
struct str package_home(const struct stack *stack);

// Whether it has the name of a script that starts a framework, all of which then runs under one of
// its lines.
bool package_is_entry_script(struct str file);

// That of the frame at `depth`.
struct package package_of_frame(const struct stack *stack, uint32_t depth, struct str home);

// Adds "application", "plugin akismet", "laravel/framework" or the like.
void package_add_name(const struct package *package, struct buffer *out);

// The innermost frame of the application, or NULL.
const struct frame *stack_application_frame(const struct stack *stack);

// Where a call is said to be made: that frame, or else the innermost that has a PHP file, or NULL.
const struct frame *stack_place(const struct stack *stack);
