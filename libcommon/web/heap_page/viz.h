// The heap as a web page: one HTML document with its scripts inline, and the data that it asks for
// when it is live.
//
// The page carries its own Content-Security-Policy, so a server need only add frame-ancestors.
// A live page takes the token from its own URL, and sends it as ?token= to the routes below, to
// POST /api/navigate and to GET /api/events.
//
// Once a viz is made, any number of threads may use it.
#pragma once

#include "libcommon/heap/findings/findings.h"

enum {
	VIZ_DEFAULT_ITEMS = 20000,
};

struct viz;

// The analysis and the findings must outlive it.
struct viz *viz_new(const struct heap_analysis *analysis, const struct findings *findings);
void viz_free(struct viz *viz);
DEFINE_AUTO_POINTER(struct viz, viz_free)

struct viz_page_options {
	struct str title; // any bytes, such as the file's name
	bool is_live;
	size_t max_items; // in the tree that the page starts with; 0 for the default
};

void viz_add_page(struct buffer *out, struct viz *viz, const struct viz_page_options *opts);

// The arguments in a request's URL.
struct viz_arguments {
	const char *(*get)(void *context, const char *name); // decoded; NULL if there is none
	void *context;
};

enum viz_status {
	VIZ_OK,            // 200
	VIZ_BAD_ARGUMENT,  // 400
	VIZ_UNKNOWN_ROUTE, // 404
};

// Answers GET /api/ROUTE, where `route` is "tree", say. Whatever the status, it adds one JSON
// value: {"ok":true,"data":...} or {"ok":false,"error":"..."}.
enum viz_status viz_answer(struct buffer *out, struct viz *viz, const char *route,
                           const struct viz_arguments *arguments);
