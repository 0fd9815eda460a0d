#include "libcommon/target/rules/call_target.h"

#include "libcommon/base/scan.h"
#include "libcommon/trace/fold_path.h"

static enum call_kind kind_of_stream(struct str name, enum call_kind usual)
{
	static const struct {
		const char *start;
		enum call_kind kind;
	} streams[] = {
		{"http://", CALL_HTTP},    {"https://", CALL_HTTP},     {"tcp://", CALL_SOCKET},
		{"udp://", CALL_SOCKET},   {"ssl://", CALL_SOCKET},     {"tls://", CALL_SOCKET},
		{"tlsv1", CALL_SOCKET},    {"unix://", CALL_SOCKET},    {"udg://", CALL_SOCKET},
		{"php://temp", CALL_NONE}, {"php://memory", CALL_NONE}, {"php://output", CALL_NONE},
		{"data:", CALL_NONE},
	};
	for (size_t i = 0; i < ARRAY_LENGTH(streams); i++) {
		const struct str start = str_from(streams[i].start);
		if (name.len >= start.len &&
		    str_equal_but_for_case((struct str){name.data, start.len}, start))
			return streams[i].kind;
	}
	return usual;
}

static void fold_address(struct str address, bool is_cut, struct buffer *out)
{
	if (scan_prefix(&address, STR("unix://")) || scan_prefix(&address, STR("udg://")) ||
	    str_starts_with(address, STR("/"))) {
		fold_file_path(address, is_cut, out);
		return;
	}
	const size_t start = out->len;
	fold_url(address, is_cut, out);
	out->len = start + scan_find(scan_skip(buffer_str(out), start), STR("/"));
}

void call_target_fold(struct call_folding *folding, struct str text, struct buffer *out)
{
	const bool is_cut = folding->is_cut;
	// Some libraries ask whether a whole document is a file's name.
	if (folding->kind == CALL_FILE && memchr(text.data, '\n', text.len))
		return;
	if (folding->kind == CALL_FILE && !folding->is_name)
		folding->kind = kind_of_stream(text, CALL_FILE);
	switch (folding->is_name ? CALL_CACHE : folding->kind) {
	case CALL_SQL:
		fold_sql(text, is_cut, folding->dialect, out);
		break;
	case CALL_HTTP:
		fold_url(text, is_cut, out);
		break;
	case CALL_FILE:
	case CALL_LOCK:
		fold_file_path(text, is_cut, out);
		break;
	case CALL_PROCESS:
		fold_command(text, is_cut, out);
		break;
	case CALL_DNS:
	case CALL_SOCKET:
		fold_address(text, is_cut, out);
		break;
	default:
		fold_name(text, is_cut, out);
	}
}
