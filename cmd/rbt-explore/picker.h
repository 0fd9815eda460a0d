// A box that ranks the routes, the calls or another facet's values, for choosing one.
#pragma once

#include "cmd/rbt-explore/filter.h"
#include "libcommon/screen/list.h"
#include "libcommon/trace/ranking.h"

// All zeros is closed. Its first row stands for all values.
struct picker {
	bool is_open;
	enum facet facet;
	struct row_filter filter;
	struct list list;
	struct ranking ranking;
	struct amount all;
	struct rect box;
};

void picker_open(struct picker *picker, const struct trace_selection *selection, enum facet facet);

// Counts again, after the selection was updated or the filter changed.
void picker_rebuild(struct picker *picker, const struct trace_selection *selection);

void picker_draw(struct picker *picker, const struct trace_selection *selection, struct rect area);

// Narrows the selection to the cursor's row, and closes.
void picker_choose(struct picker *picker, struct trace_selection *selection);

void picker_free(struct picker *picker);
