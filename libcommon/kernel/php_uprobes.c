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

// Opcache leaves a library's code where it is.
static bool can_move_code(enum sapi sapi)
{
	return sapi == SAPI_CLI || sapi == SAPI_CGI || sapi == SAPI_FPM;
}

// The probes of one file in one process.
struct file_probes {
	const struct probed_process *process;
	const struct loose_places *loose;
	int fd; // as in a loose_place
	bool with_own_sites;
	struct uprobes places;
};

static void add_site(struct file_probes *file, size_t index, uint64_t offset)
{
	const struct probed_process *process = file->process;
	const struct php_binary *binary = process->php.binary;
	struct uprobes *places = &file->places;
	places->offsets[places->count] = offset;
	places->semaphore_offsets[places->count] = binary->sites[index].semaphore_offset;
	places->cookies[places->count++] =
		((uint64_t)process->id << COOKIE_PID_BITS | (uint64_t)process->pid)
			<< COOKIE_SITE_BITS |
		(binary->first_site + index);
}

static void add_probe(struct file_probes *file, uint32_t probe)
{
	const struct php_binary *binary = file->process->php.binary;
	for (size_t i = 0; i < binary->site_count; i++) {
		const struct binary_site *site = &binary->sites[i];
		if (site->site.probe != probe)
			continue;
		if (site->offset && (file->with_own_sites || probe == PROBE_MODULE_STARTUP))
			add_site(file, i, site->offset);
		for (size_t j = 0; !site->offset && j < file->loose->count; j++) {
			const struct loose_place *place = &file->loose->items[j];
			if (place->fd == file->fd && place->probe == probe)
				add_site(file, i, place->offset);
		}
	}
}

static bool attach_file(const struct php_uprobes *wanted, struct probed_process *process,
                        struct file_probes file)
{
	const struct php_binary *binary = process->php.binary;
	// It leads to the file whatever root that lies in, and even if it was deleted.
	char path[32];
	snprintf(path, sizeof(path), "/proc/self/fd/%d", file.fd < 0 ? binary->fd : file.fd);
	const size_t most = 2 * binary->site_count + file.loose->count;
	AUTO(free) uint64_t *offsets = xcalloc(most, sizeof(uint64_t));
	AUTO(free) uint64_t *semaphores = xcalloc(most, sizeof(uint64_t));
	AUTO(free) uint64_t *cookies = xcalloc(most, sizeof(uint64_t));
	const bool may_stop =
		file.fd < 0 && !wanted->is_exec_followed && can_move_code(process->php.sapi);
	file.process = process;
	file.places =
		(struct uprobes){path, process->pid, 0, offsets, semaphores, cookies, may_stop};

	// That guard is first and last, so that it is there for as long as any other probe is.
	if (may_stop)
		add_probe(&file, PROBE_MODULE_STARTUP);
	if (wanted->loader->control->allowed_ns_per_second)
		add_probe(&file, PROBE_SET_TIMEOUT);
	for (uint32_t probe = PROBE_SET_TIMEOUT; probe-- > 0;)
		if (wanted->probes & PROBE_BIT(probe))
			add_probe(&file, probe);
	if (may_stop)
		add_probe(&file, PROBE_MODULE_STARTUP);

	struct uprobe_attachment *part = uprobes_attach(wanted->loader->program, &file.places);
	if (part)
		process->attachment = uprobes_join(process->attachment, part);
	return part != NULL;
}

// The first of the places that are in that file, or their count.
static size_t first_in_file(const struct loose_places *loose, int fd)
{
	size_t i = 0;
	while (i < loose->count && loose->items[i].fd != fd)
		i++;
	return i;
}

bool php_uprobes_attach(const struct php_uprobes *wanted, struct probed_process *process,
                        const struct loose_places *loose, struct error *err)
{
	const bool is_new = !process->attachment;
	bool ok = number_sites(wanted->loader, process->php.binary, process->php.sapi);
	for (size_t i = 0; ok && i < loose->count; i++) {
		const int fd = loose->items[i].fd;
		if (fd >= 0 && (i == 0 || loose->items[i - 1].fd != fd) &&
		    first_in_file(loose, fd) == i)
			ok = attach_file(wanted, process,
			                 (struct file_probes){.loose = loose, .fd = fd});
	}
	if (ok && (is_new || first_in_file(loose, -1) < loose->count))
		ok = attach_file(
			wanted, process,
			(struct file_probes){.loose = loose, .fd = -1, .with_own_sites = is_new});
	return ok || loader_explain(wanted->loader, err);
}
