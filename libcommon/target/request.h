// The request that a PHP process is serving.
#pragma once

#include "libcommon/trace/sample_request.h"
#include "libcommon/zend/interpreter.h"

struct request_wishes {
	bool parts[REQUEST_PART_COUNT];
	// The URI after the web server has routed it, such as /index.php, rather than the client's.
	bool has_routed_uri;
};

// All zeros is ready for use.
struct live_request {
	struct buffer parts[REQUEST_PART_COUNT];
	bool has_part[REQUEST_PART_COUNT];
	uint64_t time_bits; // of a double: its start in Unix time, or 0 if PHP has not noted it
	bool is_settled;    // nothing in it will change before the next request
};

// Reads nothing if it already holds the request that began at `time_bits`. PHP code must be
// running.
void request_update(struct live_request *request, const struct interpreter *php,
                    const struct request_wishes *wishes, uint64_t time_bits);

// The result borrows the texts.
void request_show(const struct live_request *request, struct sample_request *shown);

// Unix time, or 0.
int64_t request_start_us(uint64_t time_bits);

// Of the pointer to that part's C string. For the URI, it is the routed one.
remote_addr request_part_addr(const struct interpreter *php, enum request_part part);

struct str request_without_query(struct str uri);

void request_free(struct live_request *request);
