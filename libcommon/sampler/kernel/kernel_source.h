// The source whose samples are taken in the kernel: --engine=bpf. See kernel/sampling/shared.h.
//
// The owner's thread only collects them, several times a second. It reads a target itself when that
// has been off its CPU for long, once for the whole wait; so an idle worker costs nothing.
#pragma once

#include "libcommon/sampler/source_type.h"

// The options must have `programs`.
extern const struct source_type kernel_source_type;

// Sets that member. With `auto`, it also fails where another engine would do better.
bool kernel_source_load(struct sampler_options *options, struct error *err);
void kernel_source_unload(struct sampler_options *options);
