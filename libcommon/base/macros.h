// Small language helpers that every module uses.
#pragma once

#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

// These evaluate their arguments twice.
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

#define PRINTF_LIKE(format_index, first_argument) \
	__attribute__((format(printf, format_index, first_argument)))

// Releases a variable when it leaves scope: `AUTO(arena_free) struct arena arena = {0};`.
// The function's header declares which kind of variable it serves, with one of the two below.
#define AUTO(release) __attribute__((cleanup(release##_on_exit)))

// For a variable that holds the object itself.
#define DEFINE_AUTO_VALUE(type, release)                        \
	static inline void release##_on_exit(typeof(type) *var) \
	{                                                       \
		release(var);                                   \
	}

// For a variable that points to the object, or is NULL.
#define DEFINE_AUTO_POINTER(type, release)                       \
	static inline void release##_on_exit(typeof(type) **var) \
	{                                                        \
		if (*var)                                        \
			release(*var);                           \
	}
