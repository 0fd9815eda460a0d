// Twig compiles a template to a class, whose methods return its name, its path and its lines as
// constants. They are read from PHP's memory, so they are those of the code that is running.
#pragma once

#include "libcommon/target/templates/template.h"
#include "libcommon/zend/interpreter.h"

// NULL unless the request that PHP is serving has loaded such a class.
struct template *twig_read(const struct interpreter *php, struct str class);

// The same, from the text of a compiled file. NULL if that lacks the class.
struct template *twig_parse(struct str compiled, struct str class);

// Whether opcache still has what was read. It takes one system call, and PHP may be idle.
bool twig_is_unchanged(const struct interpreter *php, const struct template *template);
