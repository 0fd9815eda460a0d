// rdump-read FILE [ADDRESS LENGTH]...: prints as JSON what the .rdump reader makes of a file,
// and the bytes that it finds at each address.

#include <stdio.h>

#include "formats/heap/rdump.h"
#include "libcommon/base/json.h"
#include "libcommon/cli/cli.h"

static void add_facts(struct json *json, const struct dump_facts *facts)
{
	json_uint(json, "major", facts->php_major);
	json_uint(json, "minor", facts->php_minor);
	json_string(json, "php_version", str_from(facts->php_version));
	json_uint(json, "pid", facts->pid);
	json_uint(json, "rss", facts->rss_bytes);
	json_uint(json, "time", facts->captured_at);
	json_uint(json, "torn", facts->may_be_torn);
	json_uint(json, "thread_safe", facts->is_thread_safe);
	json_string(json, "build_id", str_from(facts->build_id));
	json_string(json, "architecture", str_from(facts->architecture));
	json_uint(json, "eg", facts->executor_globals);
	json_uint(json, "cg", facts->compiler_globals);
	json_uint(json, "basic_globals", facts->basic_globals);
	json_uint(json, "module_registry", facts->module_registry);
}

static void add_mappings(struct json *json, struct space *space)
{
	struct error err;
	AUTO(mapping_list_free) struct mapping_list list = {0};
	space_list_mappings(space, &list, &err);
	json_open_array(json, "mappings");
	for (size_t i = 0; i < list.count; i++) {
		const struct mapping *mapping = &list.items[i];
		const char permissions[] = {"-r"[mapping->readable], "-w"[mapping->writable],
		                            "-x"[mapping->executable], "ps"[mapping->shared]};
		json_open_array(json, NULL);
		json_uint(json, NULL, mapping->start);
		json_uint(json, NULL, mapping->end);
		json_uint(json, NULL, mapping->file_offset);
		json_string(json, NULL, (struct str){permissions, sizeof(permissions)});
		json_string(json, NULL, str_from(mapping->path));
		json_close_array(json);
	}
	json_close_array(json);
}

static void add_regions(struct json *json, const struct space *space)
{
	json_open_array(json, "regions");
	for (size_t i = 0; i < space->region_count; i++) {
		json_open_array(json, NULL);
		json_uint(json, NULL, space->regions[i].start);
		json_uint(json, NULL, space->regions[i].size);
		json_close_array(json);
	}
	json_close_array(json);
}

static void add_read(struct json *json, struct space *space, remote_addr addr, size_t len)
{
	AUTO(free) uint8_t *bytes = xcalloc(len + 1, 1);
	struct span span = {.addr = addr, .into = bytes, .len = len};
	space_read_spans(space, &span, 1);
	AUTO(buffer_free) struct buffer hex = {0};
	for (size_t i = 0; i < span.got; i++)
		buffer_printf(&hex, "%02x", bytes[i]);
	json_string(json, NULL, buffer_str(&hex));
}

int main(int argc, char **argv)
{
	struct error err = {0};
	AUTO(rdump_close) struct rdump *dump = rdump_open(argv[1], &err);
	if (!dump)
		return cli_fail(&err);

	AUTO(buffer_free) struct buffer text = {0};
	struct json json = {.out = &text};
	json_open_object(&json, NULL);
	add_facts(&json, &dump->facts);
	add_mappings(&json, dump->space);
	add_regions(&json, dump->space);
	json_open_array(&json, "reads");
	for (int i = 2; i + 1 < argc; i += 2)
		add_read(&json, dump->space, strtoull(argv[i], NULL, 0),
		         strtoull(argv[i + 1], NULL, 0));
	json_close_array(&json);
	json_close_object(&json);
	puts(buffer_cstring(&text));
	return EXIT_SUCCESS;
}
