// Durations and dates as people write them, in microseconds.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Reads 250ms, 10s, 1.5m, 2h or 7d. A bare number is seconds.
bool duration_parse(const char *text, int64_t *us);

// Reads @SECONDS, or YYYY-MM-DD with an optional THH:MM or THH:MM:SS, where a space may stand for
// the T. The time is local unless Z or an offset such as +01:00 follows. Gives Unix time.
bool date_parse(const char *text, int64_t *us);
