#include "libcommon/target/known_routes.h"

#include "libcommon/base/scan.h"
#include "libcommon/trace/fold_path.h"

enum {
	MAX_ROUTES = 4096,
	// So many folded paths show that a pattern stands for words, such as slugs.
	PATHS_OF_A_FAMILY = 3,
};

struct known_route {
	struct str text;
	struct str method;
	struct str pattern;
	size_t fixed_bytes;
	uint64_t application;
	uint64_t paths[PATHS_OF_A_FAMILY]; // hashes
	size_t path_count;
};

// A segment with a placeholder takes anything that has its fixed start and end.
static bool segment_fits(struct str text, struct str pattern)
{
	const struct str start = {pattern.data, scan_find(pattern, STR("{"))};
	if (start.len == pattern.len)
		return str_equal(text, pattern);
	const struct str end = str_after_last(pattern, '}');
	return str_ends_with(pattern, STR("?}")) ||
	       (text.len > start.len + end.len && str_starts_with(text, start) &&
	        str_ends_with(text, end));
}

static bool path_fits(struct str path, struct str pattern)
{
	while (pattern.len > 0)
		if (!segment_fits(scan_field(&path, STR("/")), scan_field(&pattern, STR("/"))))
			return false;
	return path.len == 0;
}

static bool query_has(struct str query, struct str key, struct str pattern, struct buffer *scratch)
{
	while (query.len > 0) {
		struct str pair = scan_field(&query, STR("&"));
		if (!str_equal(scan_field(&pair, STR("=")), key))
			continue;
		scratch->len = 0;
		route_decode(pair, scratch);
		return path_fits(buffer_str(scratch), pattern);
	}
	return false;
}

static bool fits(struct str uri, struct str pattern, struct buffer *scratch)
{
	// Laravel marks an optional part as {name?}.
	size_t len = 0;
	while (len < pattern.len &&
	       (pattern.data[len] != '?' || str_starts_with(scan_skip(pattern, len), STR("?}"))))
		len++;
	if (!path_fits(scan_field(&uri, STR("?")), (struct str){pattern.data, len}))
		return false;
	for (struct str pairs = scan_skip(pattern, MIN(len + 1, pattern.len)); pairs.len > 0;) {
		struct str pair = scan_field(&pairs, STR("&"));
		const struct str key = scan_field(&pair, STR("="));
		if (!query_has(uri, key, pair, scratch))
			return false;
	}
	return true;
}

static uint64_t hash_folded_path(struct known_routes *known, struct str uri)
{
	known->scratch.len = 0;
	fold_url_path(uri, false, &known->scratch);
	return hash_bytes(known->scratch.data, known->scratch.len, 0);
}

static bool has_path(const struct known_route *route, uint64_t path)
{
	for (size_t i = 0; i < route->path_count; i++)
		if (route->paths[i] == path)
			return true;
	return false;
}

static struct known_route *intern(struct known_routes *known, struct str text, uint64_t application)
{
	const uint64_t hash = hash_bytes(text.data, text.len, application);
	struct table_probe probe = table_probe(&known->by_text, hash);
	struct known_route *route = table_next(&probe);
	if (route || known->count == MAX_ROUTES)
		return route;
	route = arena_alloc(&known->arena, sizeof(*route));
	*route = (struct known_route){arena_copy(&known->arena, text), .application = application};
	route->pattern = route->text;
	route->method = scan_field(&route->pattern, STR(" "));
	for (struct str rest = route->pattern; rest.len > 0; scan_field(&rest, STR("}")))
		route->fixed_bytes += scan_field(&rest, STR("{")).len;
	table_add(&known->by_text, hash, route);
	APPEND(known, route);
	return route;
}

void known_routes_learn(struct known_routes *known, struct str route, struct route_query query,
                        uint64_t application)
{
	struct known_route *learnt = query.uri.len > 0 ? intern(known, route, application) : NULL;
	if (!learnt || learnt->path_count == PATHS_OF_A_FAMILY ||
	    !fits(query.uri, learnt->pattern, &known->scratch))
		return;
	const uint64_t path = hash_folded_path(known, query.uri);
	if (!has_path(learnt, path))
		learnt->paths[learnt->path_count++] = path;
}

struct str known_routes_find(struct known_routes *known, struct route_query query,
                             uint64_t application)
{
	const uint64_t path = known->count > 0 ? hash_folded_path(known, query.uri) : 0;
	const struct known_route *best = NULL;
	bool is_tied = false;
	for (size_t i = 0; i < known->count; i++) {
		const struct known_route *route = known->items[i];
		if ((route->path_count < PATHS_OF_A_FAMILY && !has_path(route, path)) ||
		    (application && route->application && route->application != application) ||
		    (best && route->fixed_bytes < best->fixed_bytes) ||
		    !str_equal(route->method, query.method) ||
		    !fits(query.uri, route->pattern, &known->scratch))
			continue;
		is_tied = best && route->fixed_bytes == best->fixed_bytes &&
		          (is_tied || !str_equal(route->text, best->text));
		best = route;
	}
	return best && !is_tied ? best->text : STR("");
}

void known_routes_free(struct known_routes *known)
{
	free(known->items);
	table_free(&known->by_text);
	arena_free(&known->arena);
	buffer_free(&known->scratch);
}
