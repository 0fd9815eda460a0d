#include "cmd/php-probe/php_binary.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdio.h>
#include <unistd.h>

#include "cmd/php-probe/getter.h"
#include "cmd/php-probe/operand.h"
#include "libcommon/space/image.h"
#include "libcommon/space/symbols.h"
#include "libcommon/zend/layout/layout.h"

enum {
	NOTE_TYPE_PROBE = 3,
	NOTE_SEMAPHORE = 16,
	NOTE_TEXTS = 24,
};

enum symbol_index {
	SYMBOL_GLOBALS,
	SYMBOL_SWITCH,
	SYMBOL_SAPI_MODULE,
	SYMBOL_SAPI_GLOBALS,
	SYMBOL_HAS_STARTED,
	SYMBOL_BAILOUT,
	SYMBOL_SET_TIMEOUT,
	SYMBOL_MODULE_STARTUP,
	SYMBOL_COUNT,
};

struct descriptor_path php_binary_path(const struct php_binary *binary)
{
	struct descriptor_path path;
	snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", binary->fd);
	return path;
}

// 0 if the file has no bytes for that address.
static uint64_t offset_of(Elf *elf, uint64_t addr)
{
	GElf_Phdr segment;
	for (int i = 0; addr && gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && addr - segment.p_vaddr < segment.p_filesz)
			return addr - segment.p_vaddr + segment.p_offset;
	return 0;
}

static uint64_t linked_base(Elf *elf)
{
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD)
			return segment.p_vaddr - segment.p_offset;
	return 0;
}

// From the file, because a launched command has not run an instruction yet.
static const struct layout *find_layout(struct php_binary *binary, Elf *elf)
{
	const struct str mark = STR("X-Powered-By: PHP/");
	size_t size = 0;
	const char *bytes = elf_rawfile(elf, &size);
	const char *found = size > 3 ? memmem(bytes, size - 3, mark.data, mark.len) : NULL;
	if (!found)
		return NULL;
	const unsigned char *digits = (const unsigned char *)found + mark.len;
	if (!isdigit(digits[0]) || digits[1] != '.' || !isdigit(digits[2]))
		return NULL;
	memcpy(binary->version, digits, 3);
	return layout_find((uint32_t)digits[0] - '0', (uint32_t)digits[2] - '0');
}

// Until the layout is added, a site's `globals_distance` is that to address 0.
static void add_site(struct php_binary *binary, Elf *elf, struct probe_site site, uint64_t addr,
                     uint64_t semaphore)
{
	const uint64_t offset = offset_of(elf, addr);
	if (!offset)
		return;
	site.globals_distance = (int64_t)-addr;
	binary->probes |= PROBE_BIT(site.probe) & PROBES_ALL;
	RESERVE(binary->sites, binary->site_capacity, binary->site_count + 1);
	binary->sites[binary->site_count++] =
		(struct binary_site){site, offset, offset_of(elf, semaphore)};
}

// Three addresses, and then the provider, the probe and its arguments as C strings.
static void read_note(struct php_binary *binary, Elf *elf, struct str body)
{
	const char *end = body.data + body.len;
	if (body.len <= NOTE_TEXTS + sizeof("php") || end[-1] != '\0' ||
	    strcmp(body.data + NOTE_TEXTS, "php") != 0)
		return;
	const struct str name = str_from(body.data + NOTE_TEXTS + sizeof("php"));
	const probe_set named = probes_named(name);
	const char *text = name.data + name.len + 1;
	if (__builtin_popcount(named) != 1 || text >= end)
		return;
	struct probe_site site = {.probe = (uint32_t)__builtin_ctz(named)};
	const char *const *arguments = probe_infos[site.probe].arguments;
	for (size_t i = 0; arguments[i]; i++) {
		if (!operand_parse(&text, &site.arguments[i]))
			binary->unreadable |= named;
		site.arguments[i].is_text = probe_argument_is_text(arguments[i]);
	}
	add_site(binary, elf, site, field_u64(body.data, 0), field_u64(body.data, NOTE_SEMAPHORE));
}

static void read_notes(struct php_binary *binary, Elf *elf)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_NOTE)
			continue;
		const Elf_Data *data = elf_rawdata(section, NULL);
		struct str notes = {data ? data->d_buf : NULL, data ? data->d_size : 0};
		for (struct elf_note note; elf_note_next(&notes, &note);)
			if (note.type == NOTE_TYPE_PROBE &&
			    str_starts_with(note.owner, STR("stapsdt")))
				read_note(binary, elf, note.body);
	}
}

static void add_layout(struct probe_site *site, const struct layout *layout, uint64_t globals)
{
	site->globals_distance = (int64_t)((uint64_t)site->globals_distance + globals);
#define COPY_OFFSET(name) site->name = layout->name;
	SITE_OFFSETS(COPY_OFFSET)
#undef COPY_OFFSET
}

static void find_code(struct php_binary *binary, Elf *elf, uint64_t addr)
{
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD && addr - segment.p_vaddr < segment.p_filesz) {
			binary->code_start = segment.p_vaddr;
			binary->code_end = segment.p_vaddr + segment.p_filesz;
		}
	}
}

static uint64_t find_variable(Elf *elf, uint64_t getter)
{
	size_t size = 0;
	const char *bytes = elf_rawfile(elf, &size);
	const uint64_t offset = offset_of(elf, getter);
	return offset && offset < size
	               ? getter_variable((struct str){bytes + offset, size - offset}, getter)
	               : 0;
}

static bool read_php(struct php_binary *binary, Elf *elf)
{
	struct symbol symbols[SYMBOL_COUNT] = {
		[SYMBOL_GLOBALS] = {.name = "executor_globals"},
		[SYMBOL_SWITCH] = {.name = "zend_dtrace_enabled"},
		[SYMBOL_BAILOUT] = {.name = "_zend_bailout"},
		[SYMBOL_SAPI_MODULE] = {.name = "sapi_module"},
		[SYMBOL_SAPI_GLOBALS] = {.name = "sapi_globals"},
		[SYMBOL_HAS_STARTED] = {.name = "php_get_module_initialized"},
		[SYMBOL_SET_TIMEOUT] = {.name = "zend_set_timeout"},
		[SYMBOL_MODULE_STARTUP] = {.name = "php_module_startup"},
	};
	binary->base = linked_base(elf);
	const struct mapping as_linked = {.start = binary->base, .path = binary->path};
	struct error ignored;
	if (!symbols_find_in(php_binary_path(binary).text, &as_linked, symbols, SYMBOL_COUNT,
	                     &ignored) ||
	    !symbols[SYMBOL_BAILOUT].addr)
		return false;
	find_code(binary, elf, symbols[SYMBOL_BAILOUT].addr);
	binary->started_addr = find_variable(elf, symbols[SYMBOL_HAS_STARTED].addr);
	binary->sapi_module_addr = symbols[SYMBOL_SAPI_MODULE].addr;
	binary->sapi_globals_addr = symbols[SYMBOL_SAPI_GLOBALS].addr;
	binary->switch_addr = symbols[SYMBOL_SWITCH].addr;
	read_notes(binary, elf);
	add_site(binary, elf, (struct probe_site){.probe = PROBE_BAILOUT},
	         symbols[SYMBOL_BAILOUT].addr, 0);
	add_site(binary, elf, (struct probe_site){.probe = PROBE_SET_TIMEOUT},
	         symbols[SYMBOL_SET_TIMEOUT].addr, 0);
	add_site(binary, elf, (struct probe_site){.probe = PROBE_MODULE_STARTUP},
	         symbols[SYMBOL_MODULE_STARTUP].addr, 0);

	const struct layout *layout = find_layout(binary, elf);
	const uint64_t globals = symbols[SYMBOL_GLOBALS].addr;
	binary->has_layout = layout && globals;
	for (size_t i = 0; i < binary->site_count; i++) {
		struct probe_site *site = &binary->sites[i].site;
		if (binary->sapi_globals_addr)
			site->sapi_globals_distance =
				site->globals_distance + (int64_t)binary->sapi_globals_addr;
		if (layout && globals)
			add_layout(site, layout, globals);
		else
			site->globals_distance = 0;
	}
	return true;
}

struct php_binary *php_binary_examine(struct binary_cache *cache, int fd, const char *path)
{
	struct stat status = {0};
	fstat(fd, &status);
	struct php_binary *binary = cache->first;
	while (binary && !file_id_equal(binary->id, file_id_of(&status)))
		binary = binary->next;
	if (!binary) {
		binary = arena_alloc(&cache->arena, sizeof(*binary));
		*binary = (struct php_binary){
			.id = file_id_of(&status), .fd = fd, .next = cache->first};
		binary->path = arena_copy(&cache->arena, str_from(path)).data;
		cache->first = binary;
		elf_version(EV_CURRENT);
		Elf *elf = S_ISREG(status.st_mode) ? elf_begin(fd, ELF_C_READ, NULL) : NULL;
		if (!elf || gelf_getclass(elf) != ELFCLASS64 || !read_php(binary, elf))
			binary->fd = -1;
		elf_end(elf);
	}
	if (binary->fd != fd)
		close(fd);
	return binary->fd >= 0 ? binary : NULL;
}

void binary_cache_free(struct binary_cache *cache)
{
	for (struct php_binary *binary = cache->first; binary; binary = binary->next) {
		if (binary->fd >= 0)
			close(binary->fd);
		free(binary->sites);
	}
	arena_free(&cache->arena);
}

struct php_binary *php_binary_open(struct binary_cache *cache, const char *path, struct error *err)
{
	const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0) {
		error_from_errno(err, "%s: cannot open it", path);
		return NULL;
	}
	struct php_binary *binary = php_binary_examine(cache, fd, path);
	if (!binary)
		error_set(err,
		          "%s: it is not a 64-bit PHP. Name php, php-fpm or libphp.so itself, "
		          "or a running process with -p",
		          path);
	return binary;
}

bool php_binary_check_probes(const struct php_binary *binary, probe_set wanted, struct error *err)
{
	if (!(binary->probes & wanted))
		return error_set(
			err,
			"%s has %s. Use a PHP that was configured with --enable-dtrace, as "
			"Debian's is up to 8.2 on amd64; or sample this one with php-stackwalk",
			binary->path, binary->probes ? "none of those probes" : "no probes");
	if (!binary->started_addr || !binary->sapi_module_addr)
		return error_set(
			err,
			"%s was built in a way that hides when PHP has started, and probes "
			"that come earlier can kill it. Sample it with php-stackwalk",
			binary->path);
	const probe_set unreadable = binary->unreadable & wanted;
	return !unreadable ||
	       error_set(err,
	                 "%s keeps an argument of %s in a place that cannot be decoded. "
	                 "Choose other probes with --probe",
	                 binary->path, probe_infos[__builtin_ctz(unreadable)].name);
}
