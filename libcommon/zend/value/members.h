// What classes and functions hold: properties, static properties and static variables.
//
// A function that finds a value resolves it, and returns false if it is absent or not set.
#pragma once

#include "libcommon/zend/value/values.h"

enum {
	CLASS_MAX_ANCESTORS = 10000,
};

// What a field that PHP declares as a "map pointer" stands for in this request, or 0. Code that
// opcache shares between processes names all that can change in this way.
remote_addr map_pointer_read(const struct interpreter *php, remote_addr stored);

// An anonymous class's name goes on, after a NUL, with its file.
static inline struct str class_plain_name(struct str name)
{
	return (struct str){name.data, name.len ? strnlen(name.data, name.len) : 0};
}

// The name of a private or protected property has its scope and a NUL before it.
static inline struct str property_plain_name(struct str name)
{
	return str_after_last(name, '\0');
}

static inline uint64_t object_slot_offset(uint64_t slot)
{
	return sizeof(struct php_object) + slot * sizeof(struct php_zval);
}

struct property {
	remote_addr name; // a string, with its scope
	// In an object, or among the class's static values. Out of range for one that only has
	// hooks.
	uint64_t slot;
	bool is_static;
};

// Steps through the properties of a class. A parent's private ones may be listed only there.
bool properties_open(struct table_cursor *cursor, const struct interpreter *php, remote_addr class);
bool properties_next(struct table_cursor *cursor, const struct interpreter *php,
                     struct property *property);

// Whatever its visibility. Of two with one name, that of the nearer class.
bool object_find_property(const struct interpreter *php, remote_addr object, struct str name,
                          struct php_zval *value);

bool class_find_static(const struct interpreter *php, struct str class_name, struct str name,
                       struct php_zval *value);

// For `function` or `Class::method`. 0 if there is none.
remote_addr function_find(const struct interpreter *php, struct str name);

// A static variable, or one that a closure captured.
bool function_find_static(const struct interpreter *php, remote_addr function, struct str name,
                          struct php_zval *value);
