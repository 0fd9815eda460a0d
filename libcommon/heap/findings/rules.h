// What the rules share.
//
// A rule that explains some bytes claims them, on the path where they are. Later rules pass over
// what is claimed, which is how one cause comes to give one finding.
#pragma once

#include "libcommon/base/size_text.h"
#include "libcommon/heap/findings/findings.h"
#include "libcommon/heap/graph/paths.h"

#define KIB UINT64_C(1024)
#define MIB (KIB * KIB)

enum {
	MAX_FINDINGS_OF_A_KIND = 10,
	DEEP_STACK = 1000, // in frames
};

struct claim {
	struct finding *finding; // the largest on this path or a longer one
	uint64_t bytes;          // of all of those
	bool is_whole;           // it is on this very path, and covers all that is under it
};

struct inquest {
	const struct heap_survey *survey;
	const struct graph *graph;
	const struct path_view *view;
	const struct heap_summary *summary;
	struct findings *findings;
	struct claim *claims; // by path
};

// Its impact and, from that, its severity are set.
struct finding *finding_new(struct inquest *inquest, const char *kind, struct str subject,
                            uint64_t bytes);
void finding_add_number(struct finding *finding, const char *key, uint64_t number);
void finding_add_fact(struct finding *finding, const char *key, struct str text);
void finding_add_check(struct finding *finding, struct str text);
void finding_merge(struct finding *finding, const char *kind);

// These texts last as long as the findings, and end with a NUL.
struct str inquest_text(struct inquest *inquest, const char *format, ...) PRINTF_LIKE(2, 3);
struct str inquest_path_text(struct inquest *inquest, path_id path);
struct str inquest_copy(struct inquest *inquest, struct str text);
// "3.8 MiB (42%)", of the live bytes.
const char *inquest_amount(struct inquest *inquest, uint64_t bytes);

// Whether so many bytes are enough to speak of, in themselves and as a part of this heap.
bool inquest_is_notable(const struct inquest *inquest, uint64_t bytes);

void inquest_claim(struct inquest *inquest, struct finding *finding, path_id path, bool is_whole);

// The finding that has claimed this path whole, or a start of it; or NULL.
struct finding *inquest_claimant(const struct inquest *inquest, path_id path);

// Whether at least half of `bytes`, which are under the path, are explained already. If so, `kind`
// is merged into the finding that explains them.
bool inquest_is_explained(struct inquest *inquest, const char *kind, path_id path, uint64_t bytes);

// The rules, in the order in which they claim.
void find_garbage_cycles(struct inquest *inquest);
void find_unknown_holder(struct inquest *inquest);
void find_dominant_class(struct inquest *inquest);
void find_duplicates(struct inquest *inquest);
void find_deep_recursion(struct inquest *inquest);
void find_choke_points(struct inquest *inquest);
void find_shared_values(struct inquest *inquest);
void find_live_cycles(struct inquest *inquest);
void find_wasteful_objects(struct inquest *inquest);
void find_compiled_code(struct inquest *inquest);
void find_limit_hit(struct inquest *inquest);
void find_near_limit(struct inquest *inquest);
void find_coverage_gap(struct inquest *inquest);
void find_fragmentation(struct inquest *inquest);
void find_memory_outside(struct inquest *inquest);
