// A dump's metadata: the server's tags, and over them the client's own.
#pragma once

#include "libcommon/base/arena.h"

struct json_t;

// Adds KEY=VALUE to `*tags`, which starts as NULL. False if it is not that, in UTF-8.
bool tags_add(struct json_t **tags, const char *text);

void tags_free(struct json_t *tags);

// As the text of a JSON object. Either may be NULL.
struct str metadata_merge(struct json_t *tags, struct json_t *own, struct arena *arena);
