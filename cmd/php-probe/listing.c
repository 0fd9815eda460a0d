#include "cmd/php-probe/listing.h"

#include "libcommon/base/json_writer.h"
#include "libcommon/kernel/loaded_php.h"

static size_t count_sites(const struct php_binary *binary, enum probe probe)
{
	size_t count = 0;
	for (size_t i = 0; i < binary->site_count; i++)
		count += binary->sites[i].site.probe == probe;
	return count;
}

static void add_line(struct buffer *out, enum probe probe, enum dtrace_switch state)
{
	const struct probe_info *info = &probe_infos[probe];
	const bool fires = PROBE_BIT(probe) & PROBES_ALWAYS_ON || state == SWITCH_ON;
	buffer_printf(out, "%-20s %-11s", info->name, info->group);
	for (size_t i = 0; info->arguments[i]; i++)
		buffer_printf(out, "%s%s", i ? ", " : " ", info->arguments[i]);
	if (!fires)
		buffer_printf(out, "  (%s USE_ZEND_DTRACE=1)",
		              state == SWITCH_OFF ? "silent: it was started without" : "needs");
	buffer_add_char(out, '\n');
}

static void add_object(struct json_writer *json, const struct php_binary *binary, enum probe probe)
{
	const struct probe_info *info = &probe_infos[probe];
	jsonw_open_object(json, NULL);
	jsonw_string(json, "probe", str_from(info->name));
	jsonw_string(json, "group", str_from(info->group));
	jsonw_open_array(json, "arguments");
	for (size_t i = 0; info->arguments[i]; i++)
		jsonw_string(json, NULL, str_from(info->arguments[i]));
	jsonw_close_array(json);
	jsonw_uint(json, "sites", count_sites(binary, probe));
	jsonw_bool(json, "needs_variable", !(PROBE_BIT(probe) & PROBES_ALWAYS_ON));
	jsonw_close_object(json);
}

static void add_json(struct buffer *out, struct loaded_php php, probe_set probes)
{
	struct json_writer json = {.out = out};
	jsonw_open_object(&json, NULL);
	jsonw_string(&json, "file", str_from(php.binary->path));
	if (php.state != SWITCH_UNKNOWN)
		jsonw_bool(&json, "has_variable", php.state == SWITCH_ON);
	jsonw_open_array(&json, "probes");
	for (enum probe probe = 0; probe < PROBE_COUNT; probe++)
		if (probes & PROBE_BIT(probe))
			add_object(&json, php.binary, probe);
	jsonw_close_array(&json);
	jsonw_close_object(&json);
	buffer_add_char(out, '\n');
}

bool listing_add(struct buffer *out, const struct options *opts, struct error *err)
{
	AUTO(binary_cache_free) struct binary_cache cache = {.find_sites = probes_find_sites};
	struct loaded_php php = {0};
	if (opts->processes.pid ? !loaded_php_find(&cache, opts->processes.pid, &php, err)
	                        : !(php.binary = php_binary_open(&cache, opts->operands[0], err)))
		return false;
	const probe_set probes = php.binary->probes & PROBES_ALL;
	if (!probes)
		return probes_check_binary(php.binary, PROBES_ALL, err);
	if (opts->is_json)
		add_json(out, php, probes);
	for (enum probe probe = 0; probe < PROBE_COUNT && !opts->is_json; probe++)
		if (probes & PROBE_BIT(probe))
			add_line(out, probe, php.state);
	return true;
}
