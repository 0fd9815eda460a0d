#include "libcommon/zend/stack/names.h"

#include "libcommon/zend/value/values.h"

enum {
	// Most names and paths fit in the first read.
	LIKELY_LEN = 200,
	// Three of these still fit in a line of text that our readers accept.
	MAX_LEN = 256 * 1024,
	MAX_METHODS = 100000,
	FLAGS_FROM_INTERNED = 4, // that flag of a string, and those above it
	// In bytes of the resolver's allowance, for the system calls that one alias takes.
	ALIAS_COST = 256,
};

static void *scratch_for_read(struct resolver *resolver, size_t size)
{
	return arena_alloc(memo_arena(&resolver->memo, FOR_THIS_READ), size);
}

static void string_arrived(void *context, void *item, const struct span *span);

static void queue_string(struct resolver *resolver, struct name *name, size_t len)
{
	const size_t size = sizeof(struct php_string) + len;
	read_queue_add(&resolver->queue,
	               (struct span){name->key.addr, scratch_for_read(resolver, size), size, 0},
	               (struct read_callback){string_arrived, resolver, name});
}

// A string that has just been freed has the allocator's link to the next free block in place of its
// type, and in one process of 32 that address reads as an interned string. But it has bits set
// above a string's flags.
static bool is_interned(const struct layout *layout, const struct php_string *header)
{
	return (header->gc.type_info & layout->string_interned) &&
	       header->gc.type_info < layout->string_interned << FLAGS_FROM_INTERNED;
}

static void string_arrived(void *context, void *item, const struct span *span)
{
	struct resolver *resolver = context;
	struct name *name = item;
	const struct php_string *header = span->into;
	if (span->got < sizeof(*header) || !php_string_is_plausible(header))
		return;

	const char *bytes = (const char *)(header + 1);
	const size_t len = MIN(header->len, MAX_LEN);
	if (span->got <= sizeof(*header) + len) {
		if (span->got == span->len && span->len == sizeof(*header) + LIKELY_LEN &&
		    resolver_spend(resolver, len))
			queue_string(resolver, name, len + 1);
		return;
	}
	if (len == header->len && bytes[len] != '\0')
		return;

	name->text = (struct str){bytes, strnlen(bytes, len)};
	name->is_valid = true;
	if (is_interned(resolver->php->layout, header)) {
		struct name *kept = memo_keep(&resolver->memo, name, sizeof(*name));
		kept->text = arena_copy(memo_arena(&resolver->memo, FOR_THIS_REQUEST), name->text);
	}
}

const struct name *names_want_string(struct resolver *resolver, remote_addr addr)
{
	const struct memo_key key = {addr, 0, MEMO_STRING};
	struct name *name = memo_find(&resolver->memo, key);
	if (!name) {
		name = memo_add(&resolver->memo, key, sizeof(*name));
		queue_string(resolver, name, LIKELY_LEN);
	}
	return name;
}

static void class_arrived(void *context, void *item, const struct span *span)
{
	struct resolver *resolver = context;
	const struct layout *layout = resolver->php->layout;
	struct class_name *class = item;
	if (span->got < span->len)
		return;
	class->name = names_want_string(resolver, field_u64(span->into, layout->ce_name));
	class->line = field_u32(span->into, layout->ce_line_start);
	if (layout->alias_keeps_original_name)
		class->trait_aliases = field_u64(span->into, layout->ce_trait_aliases);
}

const struct class_name *names_want_class(struct resolver *resolver, remote_addr addr)
{
	const struct memo_key key = {addr, 0, MEMO_CLASS};
	struct class_name *class = memo_find(&resolver->memo, key);
	if (class)
		return class;

	const struct layout *layout = resolver->php->layout;
	// The last of the fields that are wanted.
	const size_t size = layout->ce_line_start + sizeof(uint32_t);
	class = memo_add(&resolver->memo, key, sizeof(*class));
	read_queue_add(&resolver->queue,
	               (struct span){addr, scratch_for_read(resolver, size), size, 0},
	               (struct read_callback){class_arrived, resolver, class});
	return class;
}

void names_keep_class(struct resolver *resolver, const struct class_name *class)
{
	if (memo_is_kept(&resolver->memo, class->key))
		return;
	struct arena *arena = memo_arena(&resolver->memo, FOR_THIS_REQUEST);
	struct name *name = arena_alloc(arena, sizeof(*name));
	*name = *class->name;
	name->text = arena_copy(arena, name->text);

	struct class_name *kept = memo_keep(&resolver->memo, class, sizeof(*class));
	kept->name = name;
}

static bool read_method_key(struct resolver *resolver, remote_addr class, remote_addr method,
                            struct buffer *key)
{
	const struct interpreter *php = resolver->php;
	struct table_cursor methods;
	if (!table_cursor_open(&methods, php->space, class + php->layout->ce_function_table))
		return false;
	const struct php_bucket *entry;
	for (int i = 0; i < MAX_METHODS && (entry = table_cursor_next(&methods)); i++) {
		if (entry->value.value == method)
			return php_string_read(php->space, entry->key, MAX_LEN, key);
		resolver_spend(resolver, sizeof(*entry));
	}
	return false;
}

struct str names_method_alias(struct resolver *resolver, const struct class_name *class,
                              remote_addr method, struct str name)
{
	const struct interpreter *php = resolver->php;
	AUTO(buffer_free) struct buffer key = {0};
	if (!class->trait_aliases || !read_method_key(resolver, class->key.addr, method, &key) ||
	    php_names_equal(buffer_str(&key), name))
		return name;

	// The key is in lower case. The class's list of aliases has the spelling.
	AUTO(buffer_free) struct buffer alias = {0};
	for (remote_addr i = 0; resolver_spend(resolver, ALIAS_COST + alias.len); i++) {
		const remote_addr entry = space_read_pointer(
			php->space, class->trait_aliases + i * sizeof(remote_addr));
		if (!entry)
			break;
		const remote_addr spelling =
			space_read_pointer(php->space, entry + php->layout->trait_alias_name);
		if (php_string_read(php->space, spelling, MAX_LEN, &alias) &&
		    php_names_equal(buffer_str(&alias), buffer_str(&key)))
			return arena_copy(memo_arena(&resolver->memo, FOR_THIS_READ),
			                  buffer_str(&alias));
	}
	return name;
}
