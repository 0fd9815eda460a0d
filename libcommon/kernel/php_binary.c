#include "libcommon/kernel/php_binary.h"

#include <ctype.h>
#include <fcntl.h>
#include <unistd.h>

#include "libcommon/native/debug_file.h"
#include "libcommon/space/image.h"
#include "libcommon/space/symbols.h"
#include "libcommon/zend/accessor.h"

// A function that only returns a variable has loaded it within that many bytes.
#ifdef __aarch64__
#define OUR_INSTRUCTIONS INSTRUCTIONS_AARCH64
#define GETTER_BYTES 32
#else
#define OUR_INSTRUCTIONS INSTRUCTIONS_X86_64
#define GETTER_BYTES 15
#endif
#define PROTECTED_GETTER_BYTES 32

enum symbol_index {
	SYMBOL_GLOBALS,
	SYMBOL_COMPILER_GLOBALS,
	SYMBOL_SWITCH,
	SYMBOL_SAPI_MODULE,
	SYMBOL_SAPI_GLOBALS,
	SYMBOL_HAS_STARTED,
	SYMBOL_BAILOUT,
	SYMBOL_SET_TIMEOUT,
	SYMBOL_MODULE_STARTUP,
	SYMBOL_COUNT,
};

// From the file, because a launched command has not run an instruction yet.
static const struct layout *find_layout(Elf *elf)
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
	return layout_find((uint32_t)digits[0] - '0', (uint32_t)digits[2] - '0');
}

static void add_site(struct php_binary *binary, struct binary_site added)
{
	if (binary->layout) {
#define COPY_OFFSET(name) added.site.offsets.name = binary->layout->name;
		PHP_OFFSETS(COPY_OFFSET)
#undef COPY_OFFSET
	}
	binary->probes |= PROBE_BIT(added.site.probe);
	RESERVE(binary->sites, binary->site_capacity, binary->site_count + 1);
	binary->sites[binary->site_count++] = added;
}

void php_binary_add_site(struct php_binary *binary, struct probe_site site, uint64_t addr,
                         uint64_t semaphore)
{
	const uint64_t offset = elf_offset_of(binary->elf, addr);
	if (!offset)
		return;
	if (binary->sapi_globals_addr)
		site.sapi_globals_distance = (int64_t)(binary->sapi_globals_addr - addr);
	if (binary->layout && binary->globals_addr)
		site.globals_distance = (int64_t)(binary->globals_addr - addr);
	add_site(binary, (struct binary_site){site, offset, elf_offset_of(binary->elf, semaphore)});
}

void php_binary_add_loose_site(struct php_binary *binary, uint32_t probe)
{
	add_site(binary, (struct binary_site){.site.probe = probe});
}

// With GCC's -fstack-protector-all, it stores the secret at 8(%rsp), clears that register with an
// xor, and then loads the variable.
static uint64_t decode_protected_getter(const char code[PROTECTED_GETTER_BYTES], uint64_t getter)
{
	const char *store = memmem(code, PROTECTED_GETTER_BYTES - 8, "\x24\x08\x31", 3);
	if (memcmp(code, "\x48\x83\xec\x18", 4) != 0 || !store || store[4] != '\x8b' ||
	    (store[5] & 0xc7) != 5)
		return 0;
	return getter + (uint64_t)(store + 10 - code) + (uint64_t)(int32_t)field_u32(store, 6);
}

// The variable that has no symbol, but a function that returns it. 0 if that is not recognised.
static uint64_t find_variable(const struct php_binary *binary, uint64_t getter)
{
	char code[PROTECTED_GETTER_BYTES];
	const uint64_t offset = elf_offset_of(binary->elf, getter);
	if (!offset || pread(binary->fd, code, sizeof(code), (off_t)offset) != sizeof(code))
		return 0;
	const uint64_t addr =
		accessor_decode(OUR_INSTRUCTIONS, (struct str){code, GETTER_BYTES}, getter).first;
	return addr ? addr : decode_protected_getter(code, getter);
}

static bool read_php(struct php_binary *binary, find_sites_fn *find_sites)
{
	struct symbol symbols[SYMBOL_COUNT] = {
		[SYMBOL_GLOBALS] = {.name = "executor_globals"},
		[SYMBOL_COMPILER_GLOBALS] = {.name = "compiler_globals"},
		[SYMBOL_SWITCH] = {.name = "zend_dtrace_enabled"},
		[SYMBOL_BAILOUT] = {.name = "_zend_bailout"},
		[SYMBOL_SAPI_MODULE] = {.name = "sapi_module"},
		[SYMBOL_SAPI_GLOBALS] = {.name = "sapi_globals"},
		[SYMBOL_HAS_STARTED] = {.name = "php_get_module_initialized"},
		[SYMBOL_SET_TIMEOUT] = {.name = "zend_set_timeout"},
		[SYMBOL_MODULE_STARTUP] = {.name = "php_module_startup"},
	};
	struct image_head head;
	if (pread(binary->fd, &head, sizeof(head), 0) != sizeof(head))
		return false;
	binary->base = -image_load_bias(&head, 0);
	symbols_find_in_fd(binary->fd, &(struct mapping){.start = binary->base}, symbols,
	                   SYMBOL_COUNT);
	binary->bailout_addr = symbols[SYMBOL_BAILOUT].addr;
	if (!binary->bailout_addr)
		return false;
	const GElf_Phdr code = elf_segment_of(binary->elf, binary->bailout_addr);
	binary->code_start = code.p_vaddr;
	binary->code_end = code.p_vaddr + code.p_filesz;
	binary->started_addr = find_variable(binary, symbols[SYMBOL_HAS_STARTED].addr);
	binary->globals_addr = symbols[SYMBOL_GLOBALS].addr;
	binary->compiler_globals_addr = symbols[SYMBOL_COMPILER_GLOBALS].addr;
	binary->sapi_module_addr = symbols[SYMBOL_SAPI_MODULE].addr;
	binary->sapi_globals_addr = symbols[SYMBOL_SAPI_GLOBALS].addr;
	binary->switch_addr = symbols[SYMBOL_SWITCH].addr;
	// Before any section is read: libelf leaks those that it read before the whole file.
	binary->layout = find_layout(binary->elf);
	php_binary_add_site(binary, (struct probe_site){.probe = PROBE_SET_TIMEOUT},
	                    symbols[SYMBOL_SET_TIMEOUT].addr, 0);
	php_binary_add_site(binary, (struct probe_site){.probe = PROBE_MODULE_STARTUP},
	                    symbols[SYMBOL_MODULE_STARTUP].addr, 0);
	find_sites(binary);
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
		binary->elf = S_ISREG(status.st_mode) ? elf_begin(fd, ELF_C_READ, NULL) : NULL;
		if (gelf_getclass(binary->elf) != ELFCLASS64 ||
		    !read_php(binary, cache->find_sites))
			binary->fd = -1;
		elf_end(binary->elf);
		binary->elf = NULL;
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
