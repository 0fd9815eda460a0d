#include "libcommon/kernel/php_uprobes.h"

#include <bpf/bpf.h>
#include <stdio.h>

#include "libcommon/kernel/uprobes.h"

static bool number_sites(struct loader *loader, struct php_binary *binary, enum sapi sapi)
{
	if (binary->first_site)
		return true;
	const int sites = bpf_map__fd(loader_map(loader, "sites"));
	for (uint32_t i = 0; i < binary->site_count; i++) {
		const uint32_t number = loader->last_site + 1 + i;
		binary->sites[i].site.sapi = sapi;
		if (bpf_map_update_elem(sites, &number, &binary->sites[i].site, 0))
			return false;
	}
	binary->first_site = loader->last_site + 1;
	loader->last_site += (uint32_t)binary->site_count;
	return true;
}

static void add_places(struct uprobes *places, const struct php_binary *binary, probe_set probes,
                       uint64_t cookie)
{
	for (uint32_t probe = PROBE_MODULE_STARTUP + 1; probe-- > 0;) {
		for (size_t i = 0; probes & PROBE_BIT(probe) && i < binary->site_count; i++) {
			const struct binary_site *site = &binary->sites[i];
			if (site->site.probe != probe)
				continue;
			places->offsets[places->count] = site->offset;
			places->semaphore_offsets[places->count] = site->semaphore_offset;
			places->cookies[places->count++] = cookie | (binary->first_site + i);
		}
	}
}

// Opcache leaves a library's code where it is.
static bool can_move_code(enum sapi sapi)
{
	return sapi == SAPI_CLI || sapi == SAPI_CGI || sapi == SAPI_FPM;
}

struct uprobe_attachment *php_uprobes_attach(const struct php_uprobes *wanted,
                                             const struct loaded_php *php, pid_t pid, uint32_t id,
                                             struct error *err)
{
	struct loader *loader = wanted->loader;
	struct php_binary *binary = php->binary;
	// It leads to the file whatever root that lies in, and even if it was deleted.
	char path[32];
	snprintf(path, sizeof(path), "/proc/self/fd/%d", binary->fd);
	AUTO(free) uint64_t *offsets = xcalloc(2 * binary->site_count, sizeof(uint64_t));
	AUTO(free) uint64_t *semaphores = xcalloc(2 * binary->site_count, sizeof(uint64_t));
	AUTO(free) uint64_t *cookies = xcalloc(2 * binary->site_count, sizeof(uint64_t));
	const bool may_stop = !wanted->is_exec_followed && can_move_code(php->sapi);
	struct uprobes places = {path, pid, 0, offsets, semaphores, cookies, may_stop};
	const uint64_t cookie = ((uint64_t)id << COOKIE_PID_BITS | (uint64_t)pid)
	                        << COOKIE_SITE_BITS;
	const probe_set startup = may_stop ? PROBE_BIT(PROBE_MODULE_STARTUP) : 0;
	const probe_set timeout =
		loader->control->allowed_ns_per_second ? PROBE_BIT(PROBE_SET_TIMEOUT) : 0;

	struct uprobe_attachment *attachment = NULL;
	if (number_sites(loader, binary, php->sapi)) {
		// That guard is first and last, so that it is there for as long as any other probe
		// is.
		add_places(&places, binary, startup | timeout | wanted->probes, cookie);
		add_places(&places, binary, startup, cookie);
		attachment = uprobes_attach(loader->program, &places);
	}
	if (!attachment)
		loader_explain(loader, err);
	return attachment;
}
