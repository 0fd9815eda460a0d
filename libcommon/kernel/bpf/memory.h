// Reading the memory of the process in which a BPF program runs.
#pragma once

#include "libcommon/kernel/bpf/base.h"
#include "libcommon/kernel/records.h"
#include "libcommon/zend/layout/abi.h"

INLINE bool peek(void *into, __u32 size, __u64 addr)
{
	return bpf_copy_from_user(into, size, (const void *)addr) == 0;
}

// 0 if it cannot be read.
INLINE __u64 peek_word(__u64 addr)
{
	__u64 word;
	peek(&word, sizeof(word), addr);
	return word;
}

// Copies up to MAX_TEXT bytes. Returns how many, the NUL included, or a negative number.
INLINE long peek_text(char *into, __u64 addr)
{
	const long size = bpf_probe_read_user_str(into, MAX_TEXT, (const void *)addr);
	if (size > 0)
		return size;
	// That helper cannot fault a page in.
	peek(into, 1, addr);
	peek(into, 1, addr + MAX_TEXT - 1);
	return bpf_probe_read_user_str(into, MAX_TEXT, (const void *)addr);
}

INLINE __u64 text_of(__u64 string)
{
	return string ? string + sizeof(struct php_string) : 0;
}
