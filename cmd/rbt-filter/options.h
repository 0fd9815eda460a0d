// The command line of rbt-filter.
#pragma once

#include "cmd/rbt-filter/frame_editor.h"
#include "cmd/rbt-filter/selection.h"
#include "formats/trace_input.h"

struct options {
	struct trace_input_options input;
	struct selection selection;
	enum sample_state state; // or STATE_UNKNOWN for any
	struct frame_editor editor;
};

struct options parse_options(int argc, char **argv);
