// Items as the page reads them: see WireItem in the heap page's wire.d.ts.
#pragma once

#include "libcommon/base/json_writer.h"
#include "libcommon/heap/items/excerpt.h"

void excerpt_add_json(struct json_writer *json, const char *key, const struct item_tree *tree,
                      const struct excerpt *excerpt);

// One node without its children, as an item of an array.
void item_add_node_json(struct json_writer *json, struct item_tree *tree, node_id node);

void place_add_json(struct json_writer *json, const char *key, const struct item_place *place);
