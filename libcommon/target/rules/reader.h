// Applies the rules to one target from outside. One thread at a time uses it.
//
//     stack_reader_copy(), rule_reader_copy()     while the target holds still
//     stack_reader_stack(), rule_reader_take()
//     sight_add_wait()                            see wait.h
#pragma once

#include "libcommon/target/rules/sight.h"

struct rule_reader *rule_reader_new(const struct rules *rules, const struct interpreter *php);
void rule_reader_free(struct rule_reader *reader);
DEFINE_AUTO_POINTER(struct rule_reader, rule_reader_free)

// The stack may be torn or empty. `routed_request` is the stamp of a server's request whose route
// is known already, or 0.
void rule_reader_copy(struct rule_reader *reader, const struct stack_reader *stack,
                      uint64_t routed_request);

// For a copy that the target may have run through. The values of a frame that did not last until
// they were read may be anything, and are left out.
void rule_reader_doubt(struct rule_reader *reader, const struct stack_reader *stack);

// The result lasts until the next take. Frames before `first_frame` are not believed.
struct rule_sight *rule_reader_take(struct rule_reader *reader, const struct stack_reader *stack,
                                    size_t first_frame);

// In place of a copy, takes what the machine has found elsewhere, by the request's own row and in
// the frames.
void rule_reader_adopt(struct rule_reader *reader, struct str of_request, struct str of_frames,
                       bool is_incomplete);

// For a machine with no reader. `places` begins as zeros.
void rule_places_find(const struct rules *rules, const struct interpreter *php,
                      struct rule_places *places);

// What the machine needs of this target. A copy may add an offset to them.
const struct rule_places *rule_reader_places(const struct rule_reader *reader);
