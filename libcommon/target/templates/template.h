// What is known of one compiled template, and a cache of such that all targets share.
#pragma once

#include <stdatomic.h>

#include "libcommon/base/buffer.h"
#include "libcommon/space/space.h"

// It holds from that line of the compiled code up to the next pair's.
struct line_pair {
	uint32_t compiled;
	uint32_t own; // 0 if the template has no such line
};

enum {
	TEMPLATE_SOURCES = 2,
};

// But for its atomics, it does not change once another thread can have it.
struct template
{
	atomic_uint users;
	struct buffer name; // "products/list.html.twig"
	struct buffer path; // empty if it is no file
	struct {
		struct line_pair *items; // in order of compiled line
		size_t count;
		size_t capacity;
	} lines;
	uint32_t last_line;  // of a compiled file; 0 if that could not be read
	int64_t retry_ns;    // when to try again then, by the monotonic clock
	bool is_provisional; // it may have no name either, and `retry_ns` holds for it too
	uint64_t file_key;   // of that version of the compiled file
	// By the real-time clock: when a sample last showed that PHP runs it with these lines, and
	// when its file was last found to be no newer than that.
	_Atomic int64_t seen_ns;
	_Atomic int64_t unedited_ns;
	// Where in opcache's memory the lines and the path were read, and a hash of those bytes. It
	// is 0 for a template that PHP compiles for each request.
	struct span sources[TEMPLATE_SOURCES];
	uint64_t sources_hash;
};

// Each of these returns a template with one more user, who must release it.
struct template *template_new(void);
struct template *template_share(struct template *template);

// Accepts NULL.
void template_release(struct template *template);
DEFINE_AUTO_POINTER(struct template, template_release)

bool template_has_same_lines(const struct template *a, const struct template *b);

// FRAME_NO_LINE if there is none.
int64_t template_line(const struct template *template, int64_t compiled_line);

// Any thread may use it. When it is full, it starts again empty.
struct template_cache *template_cache_new(void);
void template_cache_free(struct template_cache *cache);

// Keys are hashes, and are not compared further. The caller releases the result, which may be NULL.
struct template *template_cache_find(struct template_cache *cache, uint64_t key);
void template_cache_put(struct template_cache *cache, uint64_t key, struct template *template);
