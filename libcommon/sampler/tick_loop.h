// Samples every process that a discovery finds, each at the full rate, into one ordered stream.
//
// One thread keeps the time and looks at each process. One that is between requests costs a read
// of 8 bytes. One that is asleep, or waiting for that thread's CPU, is read on the spot, and the
// rest are handed to a thread on their own CPU.
#pragma once

#include "libcommon/sampler/sampling.h"
#include "libcommon/target/discovery.h"

// Runs until a limit is reached or the discovery has nothing left to follow. A process that cannot
// be read gets a warning. The counts are good even after a failure.
bool pool_run(struct discovery *discovery, const struct sampler_options *options,
              const struct sample_sink *sink, struct sampler_counts *counts, struct error *err);

// What stands in for a discovery where the owner chooses the members. Its functions are called on
// the thread that keeps the time, and only they may use the listener.
struct pool_source {
	void (*begin)(void *context, const struct discovery_listener *listener);
	void (*before_tick)(void *context, int64_t now_ns);
	bool (*after_tick)(void *context, int64_t now_ns); // false ends the run
	// As discovery_release().
	void (*release)(void *context, const struct target *target, const struct error *failure);
	void *context;
};

bool pool_run_from(const struct pool_source *source, const struct sampler_options *options,
                   const struct sample_sink *sink, struct sampler_counts *counts,
                   struct error *err);
