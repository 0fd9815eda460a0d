// What PHP passed to a call, made fit to record.
#pragma once

#include "libcommon/trace/call.h"
#include "libcommon/trace/fold_sql.h"

struct call_folding {
	// A stream's name may show that it is no file. One that PHP keeps in memory is CALL_NONE.
	enum call_kind kind;
	enum sql_dialect dialect;
	bool is_cut;
	bool is_name; // rather than what the kind usually has
};

void call_target_fold(struct call_folding *folding, struct str text, struct buffer *out);
