// The parameters that a web server sent with a FastCGI request, from PHP's own copy of them.
//
// They are there whether or not the script has made PHP build $_SERVER, and no script can change
// them. The structures are private, so they are recognised by their shape.
#pragma once

#include "libcommon/zend/interpreter.h"

// Replaces the contents of `value`. False if it is absent, or PHP is not serving FastCGI.
bool fastcgi_find_parameter(const struct interpreter *php, struct str name, size_t max_len,
                            struct buffer *value);
