// Tells the loader when an FPM worker's requests began and ended. FPM keeps only the latest times,
// and the loader looks too seldom to see each.
#pragma once

#include "libcommon/kernel/sampling/scratch.h"

// As the thread leaves its CPU, and before a sample. After a failure, `sent_progress` is 0.
VERIFIED_ALONE int send_progress(__u32 index)
{
	struct capture capture;
	capture.row = bpf_map_lookup_elem(&rows, &index);
	if (!capture.row || !find_scratch(&capture))
		return 0;
	struct captured_progress *record = &capture.scratch->progress;
	if (!copy_in(&record->progress, sizeof(record->progress), capture.row->progress)) {
		capture.row->sent_progress = 0;
		return 0;
	}
	const __u64 mark = record->progress.requests << 32 ^
	                   (__u64)record->progress.accepted.microseconds << 8 ^
	                   (__u8)record->progress.stage;
	capture.scratch->row = index;
	if (mark != capture.row->sent_progress)
		capture.row->sent_progress =
			send_quietly(&capture, &record->head, CAPTURE_PROGRESS, sizeof(*record))
				? mark
				: 0;
	return 0;
}
