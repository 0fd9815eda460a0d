// probe.bpf.c as the options ask for it, and the processes that suit it.
#pragma once

#include "cmd/php-probe/options.h"
#include "libcommon/kernel/traced_processes.h"

struct loader *probe_program_load(const struct options *opts, record_fn *take, void *context,
                                  struct error *err);

struct traced_processes *probe_program_trace(const struct options *opts, struct loader *loader);
