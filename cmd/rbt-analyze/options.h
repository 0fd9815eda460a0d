// The command line of rbt-analyze.
#pragma once

#include "formats/profile_input.h"

// Those before SECTION_TAIL are rankings.
enum section {
	SECTION_SELF,
	SECTION_TOTAL,
	SECTION_CALLERS,
	SECTION_CALLEES,
	SECTION_GROUPS,
	SECTION_TAIL,
	SECTION_COUNT,
};

enum {
	MAX_PLACEMENTS = 32,
};

struct placed_section {
	enum section section;
	bool starts_row;
};

enum crop_anchor {
	ANCHOR_LEFT,
	ANCHOR_RIGHT,
	ANCHOR_NAMES, // gives up directories first, then the namespace
};

struct options {
	struct profile_options common;
	struct pattern *callers;
	struct pattern *callees;
	const char *group_by;
	size_t rows[SECTION_COUNT]; // the most that each shows; 0 if it is not wanted
	size_t last_depth;          // 0 is all
	bool json;

	const char *crop;
	const char *sections;
	bool short_paths;
	size_t section_width; // 0 unless it is fixed
	size_t screen_width;  // to share among the sections of a row; 0 is no limit
	bool ascii;
	enum crop_anchor anchor;
	struct placed_section layout[MAX_PLACEMENTS];
	size_t layout_count;
};

// As --sections and the JSON name it.
const char *section_name(enum section section);

// Ends the program on bad usage, --help and --version.
struct options analyze_options_parse(int argc, char **argv);

// Names each option that others leave without effect.
void options_warn_if_idle(const struct options *opts);

void options_free(struct options *opts);
DEFINE_AUTO_VALUE(struct options, options_free)
