// What every BPF program of ours begins with.
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_helpers.h>

#define INLINE static __always_inline

// Keeps the compiler from dropping or moving a bounds check that the verifier needs.
#define OPAQUE(variable) __asm__ volatile("" : "+r"(variable))

#define MAP(name, kind, flags, key_type, value_type, size) \
	struct {                                           \
		__uint(type, kind);                        \
		__uint(map_flags, flags);                  \
		__uint(max_entries, size);                 \
		__uint(key_size, sizeof(key_type));        \
		__uint(value_size, sizeof(value_type));    \
	} name SEC(".maps")
#define ARRAY_MAP(name, ...) MAP(name, BPF_MAP_TYPE_ARRAY, 0, __u32, __VA_ARGS__)

// The helpers that read a process are only for programs whose licence is compatible with the GPL.
const char licence[] SEC("license") = "Dual MIT/GPL";

// Its loader sets the size.
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} records SEC(".maps");
