// rdump-read FILE [ADDRESS LENGTH]...: prints as JSON what the .rdump reader makes of a file,
// and the bytes that it finds at each address.

#include <stdio.h>

#include "formats/heap/rdump.h"
#include "libcommon/base/json_writer.h"
#include "libcommon/cli/cli.h"

static void add_facts(struct json_writer *json, const struct dump_facts *facts)
{
	jsonw_uint(json, "major", facts->php_major);
	jsonw_uint(json, "minor", facts->php_minor);
	jsonw_string(json, "php_version", str_from(facts->php_version));
	jsonw_uint(json, "pid", facts->pid);
	jsonw_uint(json, "rss", facts->rss_bytes);
	jsonw_uint(json, "time", facts->captured_at);
	jsonw_uint(json, "torn", facts->may_be_torn);
	jsonw_uint(json, "thread_safe", facts->is_thread_safe);
	jsonw_string(json, "build_id", str_from(facts->build_id));
	jsonw_string(json, "architecture", str_from(facts->architecture));
	jsonw_uint(json, "eg", facts->executor_globals);
	jsonw_uint(json, "cg", facts->compiler_globals);
	jsonw_uint(json, "basic_globals", facts->basic_globals);
	jsonw_uint(json, "module_registry", facts->module_registry);
}

static void add_mappings(struct json_writer *json, struct space *space)
{
	struct error err;
	AUTO(mapping_list_free) struct mapping_list list = {0};
	space_list_mappings(space, &list, &err);
	jsonw_open_array(json, "mappings");
	for (size_t i = 0; i < list.count; i++) {
		const struct mapping *mapping = &list.items[i];
		const char permissions[] = {"-r"[mapping->readable], "-w"[mapping->writable],
		                            "-x"[mapping->executable], "ps"[mapping->shared]};
		jsonw_open_array(json, NULL);
		jsonw_uint(json, NULL, mapping->start);
		jsonw_uint(json, NULL, mapping->end);
		jsonw_uint(json, NULL, mapping->file_offset);
		jsonw_string(json, NULL, (struct str){permissions, sizeof(permissions)});
		jsonw_string(json, NULL, str_from(mapping->path));
		jsonw_close_array(json);
	}
	jsonw_close_array(json);
}

static void add_regions(struct json_writer *json, const struct space *space)
{
	jsonw_open_array(json, "regions");
	for (size_t i = 0; i < space->region_count; i++) {
		jsonw_open_array(json, NULL);
		jsonw_uint(json, NULL, space->regions[i].start);
		jsonw_uint(json, NULL, space->regions[i].size);
		jsonw_close_array(json);
	}
	jsonw_close_array(json);
}

static void add_read(struct json_writer *json, struct space *space, remote_addr addr, size_t len)
{
	AUTO(free) uint8_t *bytes = xcalloc(len + 1, 1);
	struct span span = {.addr = addr, .into = bytes, .len = len};
	space_read_spans(space, &span, 1);
	AUTO(buffer_free) struct buffer hex = {0};
	for (size_t i = 0; i < span.got; i++)
		buffer_printf(&hex, "%02x", bytes[i]);
	jsonw_string(json, NULL, buffer_str(&hex));
}

int main(int argc, char **argv)
{
	struct error err = {0};
	AUTO(rdump_close) struct rdump *dump = rdump_open(argv[1], &err);
	if (!dump)
		return cli_fail(&err);

	AUTO(buffer_free) struct buffer text = {0};
	struct json_writer json = {.out = &text};
	jsonw_open_object(&json, NULL);
	add_facts(&json, &dump->facts);
	add_mappings(&json, dump->space);
	add_regions(&json, dump->space);
	jsonw_open_array(&json, "reads");
	for (int i = 2; i + 1 < argc; i += 2)
		add_read(&json, dump->space, strtoull(argv[i], NULL, 0),
		         strtoull(argv[i + 1], NULL, 0));
	jsonw_close_array(&json);
	jsonw_close_object(&json);
	puts(buffer_cstring(&text));
	return EXIT_SUCCESS;
}
