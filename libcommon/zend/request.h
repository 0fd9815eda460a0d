// The request that a PHP process is serving.
#pragma once

#include "libcommon/zend/interpreter.h"

enum request_part {
	REQUEST_URI,
	REQUEST_PATH,
	REQUEST_QUERY,
	REQUEST_COOKIE,
	REQUEST_PART_COUNT,
};

struct request_wishes {
	bool parts[REQUEST_PART_COUNT];
	// The URI after the web server has routed it, such as /index.php, rather than the client's.
	bool has_routed_uri;
};
