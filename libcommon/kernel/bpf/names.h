// Naming a PHP function. PHP reuses addresses, so an id is a hash of the text.
#pragma once

#include "libcommon/kernel/bpf/hit.h"
#include "libcommon/kernel/mix.h"

// The same in every PHP that has a layout.
struct function_head {
	__u8 type;
	__u32 flags;
	__u64 name;
	__u64 scope;
};

struct hashing {
	const char *texts;
	__u64 hash;
};

enum {
	NAME_SLOTS = 1 << 18,
};

// Of two names that want one slot, each is merely sent again after the other.
ARRAY_MAP(sent_names, __u64, NAME_SLOTS);

static long hash_word(__u64 index, struct hashing *hashing)
{
	if (index > MAX_TEXT / sizeof(__u64) * 3)
		return 1;
	hashing->hash = mix(hashing->hash, ((const __u64 *)hashing->texts)[index]);
	return 0;
}

// Returns the size of the record, or 0. An address of 0 is an empty text.
INLINE __u64 fill_name(struct name_record *name, __u64 class_name, __u64 function, __u64 file)
{
	const __u64 addrs[] = {class_name, function, file};
	__u64 used = 0;
#pragma unroll
	for (int i = 0; i < 3; i++) {
		name->texts[used] = '\0';
		long size = addrs[i] ? peek_text(name->texts + used, addrs[i]) : 1;
		OPAQUE(size);
		if (size >= MAX_TEXT)
			return lose(LOSS_LONG_NAME);
		if (size <= 0)
			return lose(LOSS_UNREADABLE);
		if (i == 0) {
			__u64 at = (__u64)size - sizeof("@anonymous");
			OPAQUE(at);
			name->has_anonymous_class = at < MAX_TEXT && name->texts[at] == '@';
		}
		used += (__u64)size;
	}
	if (!name->has_anonymous_class)
		name->class_line = 0;
	__builtin_memset(name->texts + used, 0, sizeof(__u64));
	struct hashing hashing = {name->texts,
	                          mix(control.seed, (__u64)name->class_line << 34 |
	                                                    (__u64)name->kind << 32 | name->line)};
	bpf_loop((__u32)((used + 7) / sizeof(__u64)), hash_word, &hashing, 0);
	name->id = hashing.hash;
	return offsetof(struct name_record, texts) + used;
}

// Where it and its class have names of their own, its file and line are left out unless
// `is_placed`.
INLINE __u64 name_function(const struct hit *hit, __u64 function, bool is_placed)
{
	const struct php_offsets *offsets = hit->offsets;
	struct name_record *name = &hit->scratch->name;
	struct function_head head;
	if (!peek(&head, sizeof(head), function))
		return lose(LOSS_UNREADABLE);
	name->kind = head.type == PHP_INTERNAL_FUNCTION  ? NAME_INTERNAL
	             : !head.name                        ? NAME_TOP_LEVEL
	             : head.flags & offsets->acc_closure ? NAME_CLOSURE
	                                                 : NAME_FUNCTION;
	// A closure that was made from a function keeps that function's name.
	if (name->kind == NAME_CLOSURE) {
		const __u64 length = peek_word(text_of(head.name) - sizeof(length));
		char last;
		if (peek(&last, 1, text_of(head.name) + length - 1) && last != '}')
			name->kind = NAME_FUNCTION;
	}
	const __u64 scope = head.scope && head.name ? peek_word(head.scope + offsets->ce_name) : 0;
	const bool has_place = name->kind != NAME_INTERNAL;
	name->line = name->class_line = 0;
	if (!has_place || (name->kind == NAME_FUNCTION && !is_placed)) {
		const __u64 size = fill_name(name, text_of(scope), text_of(head.name), 0);
		if (!has_place || !name->has_anonymous_class)
			return size;
	}
	name->line = (__u32)peek_word(function + offsets->fn_line_start);
	if (scope)
		name->class_line = (__u32)peek_word(head.scope + offsets->ce_line_start);
	return fill_name(name, text_of(scope), text_of(head.name),
	                 text_of(peek_word(function + offsets->fn_filename)));
}

// Whether the reader has been sent what has that id, in this generation.
INLINE bool is_sent(const struct hit *hit, __u64 id)
{
	const __u32 slot = id % NAME_SLOTS;
	const __u64 *sent = bpf_map_lookup_elem(&sent_names, &slot);
	return sent && *sent == id + hit->generation;
}

INLINE void note_sent(const struct hit *hit, __u64 id)
{
	const __u32 slot = id % NAME_SLOTS;
	__u64 *sent = bpf_map_lookup_elem(&sent_names, &slot);
	if (sent)
		*sent = id + hit->generation;
}

// Tells the reader the name that was filled last, unless it knows.
INLINE bool send_name(const struct hit *hit, __u64 size)
{
	struct name_record *name = &hit->scratch->name;
	if (is_sent(hit, name->id))
		return true;
	OPAQUE(size);
	if (size > sizeof(*name) || !send(hit, PROBE_RECORD_NAME, &name->head, size))
		return false;
	note_sent(hit, name->id);
	return true;
}
