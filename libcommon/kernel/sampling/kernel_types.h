// Where the running kernel keeps what the sampling programs read, from its own description of its
// types (BTF).
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "libcommon/base/error.h"
#include "libcommon/kernel/sampling/shared.h"

// Fills that part of the settings.
bool kernel_types_read(struct sampling_settings *settings, struct error *err);

// Where a task of x86-64 has the base of its fs register, which is its pthread_t.
bool kernel_types_find_thread_pointer(uint32_t *offset, struct error *err);
