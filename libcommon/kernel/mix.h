// A hash that a BPF program and its loader can both compute.
#pragma once

#include <linux/types.h>

static inline __attribute__((always_inline)) __u64 mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
	return hash ^ hash >> 29;
}
