// Gives a PHP function an id that stands for its names, as they are at this instant.
//
// Only a function that PHP cannot free before the request ends is known by its address, and only
// within that request: the rule of zend/stack/memo.h.
#pragma once

#include "libcommon/kernel/sampling/scratch.h"
#include "libcommon/target/templates/twig_class.h"

enum {
	// Most names and paths fit in the first read.
	LIKELY_TEXT = 104,
	// An id leaves these bits free, so that one store keeps it with its binding.
	BINDING_IN_ID_SHIFT = 16,
	BINDING_IN_ID = (RULE_MAX_BINDINGS - 1) << BINDING_IN_ID_SHIFT,
	HELD_TEMPLATE_SLOTS = 1 << 14,
	// Among the flags of a string, from PHP 7.3 on: it outlives the request.
	STRING_IS_PERMANENT = 1 << 8,
};

#define HOLD_AGAIN_NS (1ULL << 33)

// Of two functions that want one slot, each is merely sent again after the other.
ARRAY_MAP(sent_functions, __u64, SENT_SLOTS);
// Likewise for the templates that the loader has been asked to read.
ARRAY_MAP(held_templates, __u64, HELD_TEMPLATE_SLOTS);
// From rule_function_key() to the first binding.
MAP(rule_functions, BPF_MAP_TYPE_HASH, 0, __u64, __u32, RULE_MAX_BINDINGS);

// Copies a zend_string into `described`. Returns its hash, or 0 if it is none or is left unread.
VERIFIED_ALONE __u64 hash_text(__u64 which, __u64 addr)
{
	struct capture capture;
	OPAQUE(which);
	if (!find_scratch(&capture) || which >= TEXT_COUNT)
		return 0;
	struct captured_text *text = &capture.scratch->described.texts[which];
	const bool has_start = copy_in(text, sizeof(text->header) + LIKELY_TEXT, addr);
	if (!has_start && !copy_in(text, sizeof(text->header), addr))
		return defer(&capture);
	if ((text->header.gc.type_info & PHP_GC_TYPE_MASK) != PHP_TYPE_STRING)
		return 0;
	__u64 len = text->header.len;
	OPAQUE(len);
	if (len >= CAPTURE_MAX_NAME)
		return defer(&capture);
	if ((!has_start || len >= LIKELY_TEXT) &&
	    !copy_in(text->bytes, len + 1, addr + sizeof(text->header)))
		return defer(&capture);
	if (text->bytes[len] != '\0')
		return 0;

	*(__u64 *)(text->bytes + len) = 0;
	// Read again, so that the verifier does not follow each length through the loop.
	const __u64 end = *(volatile __u64 *)&text->header.len;
	__u64 hash = control.seed;
	for (__u64 at = 0; at < CAPTURE_MAX_NAME && at < end; at += 2 * sizeof(__u64)) {
		const __u64 *words = (const __u64 *)(text->bytes + at);
		hash = mix(hash, words[0]);
		if (at + sizeof(__u64) < end)
			hash = mix(hash, words[1]);
	}
	return hash | 1;
}

// False if there is an address, and no string at it.
INLINE bool take_text(struct scratch *scratch, enum function_text which, __u64 addr, __u64 *id)
{
	scratch->described.has_text[which] = addr != 0;
	if (addr && addr != scratch->text_addrs[which]) {
		scratch->text_addrs[which] = addr;
		scratch->text_hashes[which] = hash_text(which, addr);
	}
	*id = mix(*id, addr ? scratch->text_hashes[which] : 0);
	return !addr || scratch->text_hashes[which];
}

// Returns the address of its name, or 0.
INLINE __u64 read_class(const struct capture *capture, __u64 class)
{
	struct scratch *scratch = capture->scratch;
	const struct capture_layout *layout = &capture->row->layout;
	if (class == scratch->class)
		return scratch->class_name;
	__u64 name, aliases = 0;
	scratch->class = 0;
	if (!copy_in(&name, sizeof(name), class + layout->ce_name) ||
	    !copy_in(&scratch->described.class_line, sizeof(__u32), class + layout->ce_line_start))
		return defer(capture);
	// An alias is found only by a search of the class's methods.
	if (layout->ce_trait_aliases &&
	    (!copy_in(&aliases, sizeof(aliases), class + layout->ce_trait_aliases) || aliases))
		return defer(capture);
	scratch->class = class;
	scratch->class_name = name;
	return name;
}

// As rules_name_key() gives it; 0 for a text that `described` does not have.
INLINE __u64 name_key_of(const struct captured_function *described, enum function_text which)
{
	const struct captured_text *text = &described->texts[which];
	const __u64 end = described->has_text[which] ? text->header.len : 0;
	__u64 key = 0;
#pragma nounroll
	for (__u64 at = 0; at < RULE_MAX_NAME + sizeof(__u64) && at < end; at += sizeof(__u64))
		key = rule_key_add(key, *(const __u64 *)(text->bytes + at));
	return key;
}

// Of the function in `described`, or 0.
VERIFIED_ALONE __u64 find_binding(void)
{
	struct capture capture;
	if (!find_scratch(&capture) || !capture.scratch->described.has_text[TEXT_NAME])
		return 0;
	__u64 *keys = capture.scratch->name_keys;
	keys[0] = rule_function_key(name_key_of(&capture.scratch->described, TEXT_CLASS), 0);
	OPAQUE(keys);
	keys[1] = keys[0] + name_key_of(&capture.scratch->described, TEXT_NAME);
	const __u32 *binding = bpf_map_lookup_elem(&rule_functions, &keys[1]);
	if (!binding)
		binding = bpf_map_lookup_elem(&rule_functions, &keys[0]);
	return binding ? *binding : 0;
}

// A Twig template's name and lines can be read only while its request runs, so the loader is asked
// for that at once. What opcache holds needs it just once, and seldom again in case that failed.
INLINE void hold_for_template(const struct capture *capture)
{
	const struct scratch *scratch = capture->scratch;
	const struct captured_function *described = &scratch->described;
	const __u64 *class = (const __u64 *)described->texts[TEXT_CLASS].bytes;
	if (!described->has_text[TEXT_CLASS] || *class != TWIG_CLASS_FIRST_WORD)
		return;
	const bool is_cached =
		described->texts[TEXT_FILE].header.gc.type_info & STRING_IS_PERMANENT;
	const __u64 key =
		mix(described->id, is_cached ? mix(scratch->function.opcodes,
	                                           capture->sample->ticks.time_ns / HOLD_AGAIN_NS)
	                                     : scratch->request_key);
	const __u32 slot = key % HELD_TEMPLATE_SLOTS;
	__u64 *held = bpf_map_lookup_elem(&held_templates, &slot);
	if (held && *held != key) {
		*held = key;
		capture->sample->wants_hold = true;
	}
}

// Of the function in `function_bytes`, which is a user's or a built-in with a name.
VERIFIED_ALONE __u64 describe_function(void)
{
	struct capture capture;
	if (!resume(&capture))
		return CAPTURED_INVALID_FUNCTION;
	struct scratch *scratch = capture.scratch;
	const struct capture_layout *layout = &capture.row->layout;
	const char *bytes = scratch->function_bytes;
	struct captured_function *described = &scratch->described;
	described->type = (__u8)bytes[0];
	const bool is_user = described->type != PHP_INTERNAL_FUNCTION;
	described->line = is_user ? half_word_at(bytes, layout->fn_line_start) : 0;
	described->op_count = scratch->function.op_count;

	const __u64 class = word_at(bytes, layout->fn_scope);
	const __u64 class_name = class ? read_class(&capture, class) : 0;
	const __u64 file = is_user ? word_at(bytes, layout->fn_filename) : 0;
	__u64 id = mix(control.seed + described->type,
	               (__u64)described->line << 32 | described->op_count);
	if ((class && !class_name) || (is_user && !file) ||
	    !take_text(scratch, TEXT_NAME, word_at(bytes, layout->fn_name), &id) ||
	    !take_text(scratch, TEXT_CLASS, class_name, &id) ||
	    !take_text(scratch, TEXT_FILE, file, &id))
		return CAPTURED_INVALID_FUNCTION;
	// Of a built-in class, that place holds part of an address.
	id = mix(id, class && is_user ? described->class_line : 0);
	described->id = (id & ~(__u64)BINDING_IN_ID) | 1ULL << 63;

	const __u32 slot = described->id % SENT_SLOTS;
	__u64 *sent = bpf_map_lookup_elem(&sent_functions, &slot);
	if (!sent)
		return defer(&capture);
	__u64 entry = *(volatile __u64 *)sent;
	if ((entry & ~(__u64)BINDING_IN_ID) != described->id) {
		if (!send_quietly(&capture, &described->head, CAPTURE_FUNCTION, sizeof(*described)))
			return defer(&capture);
		entry = described->id |
		        (settings.with_rules ? find_binding() << BINDING_IN_ID_SHIFT : 0);
		*(volatile __u64 *)sent = entry;
	}
	if (settings.with_rules)
		hold_for_template(&capture);
	scratch->function.flags |=
		(entry & BINDING_IN_ID) >> (BINDING_IN_ID_SHIFT - CAPTURED_BINDING_SHIFT);
	return described->id;
}

// Sets the scratch's `function`.
VERIFIED_ALONE int identify(__u64 addr, __u64 call_info)
{
	struct capture capture;
	if (!resume(&capture))
		return 0;
	struct scratch *scratch = capture.scratch;
	const struct capture_layout *layout = &capture.row->layout;
	struct known_function *function = &scratch->function;
	const __u64 key = mix(scratch->request_key, addr);
	struct known_function *known = &scratch->known[key % KNOWN_FUNCTIONS];
	if (known->key == key) {
		*function = *known;
		return 0;
	}

	*function = (struct known_function){key, CAPTURED_INVALID_FUNCTION, 0, 0, 0};
	const char *bytes = scratch->function_bytes;
	__u64 size = layout->fn_user_size;
	OPAQUE(size);
	// A built-in is smaller, and may lie at the end of what is mapped.
	if (size > MAX_FUNCTION_SIZE ||
	    (!copy_in(scratch->function_bytes, size, addr) &&
	     (!copy_in(scratch->function_bytes, layout->fn_module + sizeof(__u64), addr) ||
	      bytes[0] != PHP_INTERNAL_FUNCTION))) {
		return defer(&capture);
	}
	const __u32 flags = half_word_at(bytes, layout->fn_flags);
	bool lasts = word_at(bytes, layout->fn_name);
	if (bytes[0] == PHP_INTERNAL_FUNCTION) {
		function->id = lasts ? describe_function() : CAPTURED_NAMELESS_BUILT_IN;
		lasts = lasts && word_at(bytes, layout->fn_module);
	} else if (bytes[0] != PHP_USER_FUNCTION && bytes[0] != PHP_EVAL_CODE) {
		return 0;
	} else if (flags & layout->acc_trampoline) {
		function->id = CAPTURED_TRAMPOLINE;
	} else {
		function->flags = CAPTURED_IS_USER;
		function->opcodes = word_at(bytes, layout->fn_opcodes);
		function->op_count = half_word_at(bytes, layout->fn_op_count);
		function->id = describe_function();
	}
	if (lasts && !(call_info & layout->passing_call_info) && !(flags & layout->passing_flags) &&
	    function->id > CAPTURED_NAMELESS_BUILT_IN)
		*known = *function;
	return 0;
}
