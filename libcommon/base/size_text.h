// Sizes and counts as people write them.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Returned by value, so that several can be arguments of one printf: size_text(bytes).text
struct number_text {
	char text[32];
};

struct number_text size_text(uint64_t bytes);                 // 512 B, 3.8 MiB
struct number_text size_change_text(int64_t bytes);           // +3.8 MiB, 0 B
struct number_text count_text(uint64_t count);                // 10,000
struct number_text count_change_text(int64_t count);          // -10,000
struct number_text share_text(uint64_t part, uint64_t whole); // 42%, <1%
struct number_text microseconds_text(uint64_t us);            // 250 us, 10.1 ms, 3.25 s

// Reads 4096, 512K, 1.5M or 2GiB. The units are powers of 1024, as in php.ini.
bool size_parse(const char *text, uint64_t *bytes);
