// Gives frames the names that a PHP developer knows them by. No frame is added or removed.
//
//     __TwigTemplate_9f2c...::block_body  /cache/9f/9f2c....php:63
//         becomes  shop/cart.html.twig::block_body  /app/templates/shop/cart.html.twig:5
//     <main>  /app/storage/framework/views/41d7....php:12
//         becomes  shop/cart.blade.php  /app/resources/views/shop/cart.blade.php:9
//     do_action  becomes  do_action(init)
//
// A template is read once. PHP may compile it anew between requests, so in each request the first
// sample to show it checks that it is still the same. Where that cannot be told, it has no line.
#pragma once

#include "libcommon/target/rules/sight.h"
#include "libcommon/target/target.h"
#include "libcommon/target/templates/template.h"

// For one target, and one thread at a time.
struct frame_names *frame_names_new(const struct target *target, struct frame_table *frames,
                                    struct template_cache *cache);
void frame_names_free(struct frame_names *names);

// `stack` is the reader's last, and `sight` is of the same copy. The target may have moved on.
// The result lasts as long as `stack` does.
const struct stack *frame_names_apply(struct frame_names *names, const struct stack_reader *reader,
                                      const struct stack *stack, const struct rule_sight *sight);
