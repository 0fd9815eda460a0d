#include "libcommon/target/request.h"

#include <math.h>

#include "libcommon/base/clock.h"
#include "libcommon/base/scan.h"
#include "libcommon/target/fastcgi.h"
#include "libcommon/zend/value/variables.h"

enum {
	MAX_PART_LEN = 64 * 1024,
	PIECE_SIZE = 256, // divides a page, so that a piece never reaches into the next one
};

// The C string that the pointer at `field` leads to.
static bool read_text(struct space *space, remote_addr field, struct buffer *text)
{
	const remote_addr addr = space_read_pointer(space, field);
	text->len = 0;
	while (addr && text->len < MAX_PART_LEN) {
		const size_t size = PIECE_SIZE - (addr + text->len) % PIECE_SIZE;
		char *piece = buffer_reserve(text, size);
		if (!space_read(space, addr + text->len, piece, size))
			return false;
		const size_t len = strnlen(piece, size);
		text->len = MIN(text->len + len, MAX_PART_LEN);
		if (len < size)
			break;
	}
	return addr != 0;
}

static bool is_built_in_server(const struct interpreter *php, struct buffer *scratch)
{
	return read_text(php->space, php->sapi_module, scratch) &&
	       str_equal(buffer_str(scratch), STR("cli-server"));
}

static bool read_server_uri(const struct interpreter *php, struct buffer *uri)
{
	struct php_zval server, item;
	return global_find(php, STR("_SERVER"), &server) && server.type == PHP_TYPE_ARRAY &&
	       table_find(php, server.value, STR("REQUEST_URI"), &item) &&
	       zval_resolve(php, &item) && item.type == PHP_TYPE_STRING &&
	       php_string_read(php->space, item.value, MAX_PART_LEN, uri);
}

// The built-in server routes nothing. Where there is no FastCGI either, only $_SERVER can tell,
// and PHP builds that when it first compiles code that names it.
static bool read_client_uri(struct live_request *request, const struct interpreter *php)
{
	struct buffer *uri = &request->parts[REQUEST_URI];
	const remote_addr routed = php->sapi_globals + php->layout->sg_uri;
	if (fastcgi_find_parameter(php, STR("REQUEST_URI"), MAX_PART_LEN, uri))
		return true;
	if (!space_read_pointer(php->space, routed))
		return false;
	if (!is_built_in_server(php, uri)) {
		if (read_server_uri(php, uri))
			return true;
		request->is_settled = false;
	}
	return read_text(php->space, routed, uri);
}

remote_addr request_part_addr(const struct interpreter *php, enum request_part part)
{
	const struct layout *layout = php->layout;
	const uint32_t fields[REQUEST_PART_COUNT] = {
		[REQUEST_URI] = layout->sg_uri,
		[REQUEST_PATH] = layout->sg_path,
		[REQUEST_QUERY] = layout->sg_query,
		[REQUEST_COOKIE] = layout->sg_cookie,
	};
	return php->sapi_globals + fields[part];
}

struct str request_without_query(struct str uri)
{
	return (struct str){uri.data, scan_find(uri, STR("?"))};
}

void request_update(struct live_request *request, const struct interpreter *php,
                    const struct request_wishes *wishes, uint64_t time_bits)
{
	if (request->is_settled && request->time_bits == time_bits)
		return;
	request->time_bits = time_bits;
	request->is_settled = time_bits != 0;

	for (enum request_part part = 0; part < REQUEST_PART_COUNT; part++) {
		struct buffer *text = &request->parts[part];
		if (!wishes->parts[part] || !php->sapi_globals)
			continue;
		if (part == REQUEST_URI && !wishes->has_routed_uri) {
			request->has_part[part] = read_client_uri(request, php);
			text->len = request_without_query(buffer_str(text)).len;
		} else {
			request->has_part[part] =
				read_text(php->space, request_part_addr(php, part), text);
		}
	}
}

int64_t request_start_us(uint64_t time_bits)
{
	double start;
	memcpy(&start, &time_bits, sizeof(start));
	// Rounding the fraction by itself loses no digit.
	const bool is_sound = start > 0 && start < UINT32_MAX;
	return is_sound ? (int64_t)start * US_PER_SECOND +
	                          llrint((start - floor(start)) * US_PER_SECOND)
	                : 0;
}

void request_show(const struct live_request *request, struct sample_request *shown)
{
	for (enum request_part part = 0; part < REQUEST_PART_COUNT; part++) {
		shown->has_part[part] = request->has_part[part];
		shown->parts[part] =
			request->has_part[part] ? buffer_str(&request->parts[part]) : STR("");
	}
	shown->start_us = request_start_us(request->time_bits);
	shown->has_start = true;
}

void request_free(struct live_request *request)
{
	for (enum request_part part = 0; part < REQUEST_PART_COUNT; part++)
		buffer_free(&request->parts[part]);
	*request = (struct live_request){0};
}
