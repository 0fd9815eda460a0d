#include "libcommon/trace/served_request.h"

#include "libcommon/base/scan.h"

void served_request_add_id(const struct served_request *request, struct buffer *out)
{
	buffer_add_uint(out, request->worker);
	buffer_add_char(out, '-');
	buffer_add_int(out, request->start_us);
}

bool served_request_parse_id(struct str text, struct served_request *request)
{
	uint64_t worker, start_us;
	if (!scan_number(&text, &worker) || !scan_prefix(&text, STR("-")) ||
	    !scan_whole_number(text, &start_us))
		return false;
	request->worker = worker;
	request->start_us = (int64_t)start_us;
	return true;
}
