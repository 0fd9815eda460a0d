#include "libcommon/native/debug_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "libcommon/base/buffer.h"
#include "libcommon/io/regular_file.h"
#include "libcommon/space/space.h"

#define DEBUG_FOLDER "/usr/lib/debug"

enum {
	MAX_BUILD_ID = 64,
};

#define MAX_CHECKSUMMED_BYTES (INT64_C(1) << 30)

struct debug_file_search {
	pid_t pid;
	struct str build_id;
	uint32_t checksum; // decides if there is no build id
	struct buffer path;
};

GElf_Phdr elf_segment_of(Elf *elf, uint64_t addr)
{
	GElf_Phdr segment;
	for (int i = 0; addr && gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && addr - segment.p_vaddr < segment.p_filesz)
			return segment;
	return (GElf_Phdr){0};
}

uint64_t elf_offset_of(Elf *elf, uint64_t addr)
{
	const GElf_Phdr segment = elf_segment_of(elf, addr);
	return segment.p_filesz ? addr - segment.p_vaddr + segment.p_offset : 0;
}

struct str elf_named_section(Elf *elf, const char *name, GElf_Shdr *header)
{
	size_t names;
	GElf_Shdr unwanted;
	header = header ? header : &unwanted;
	if (elf_getshdrstrndx(elf, &names) != 0)
		return STR("");
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *found = gelf_getshdr(section, header)
		                            ? elf_strptr(elf, names, header->sh_name)
		                            : NULL;
		const Elf_Data *data =
			found && strcmp(found, name) == 0 ? elf_getdata(section, NULL) : NULL;
		if (data && data->d_buf)
			return (struct str){data->d_buf, data->d_size};
	}
	return STR("");
}

static struct str build_id_of(Elf *elf)
{
	const struct str note = elf_named_section(elf, ".note.gnu.build-id", NULL);
	const size_t start = sizeof(Elf64_Nhdr) + sizeof(ELF_NOTE_GNU);
	if (note.len <= start)
		return STR("");
	const size_t len = field_u32(note.data, offsetof(Elf64_Nhdr, n_descsz));
	return (struct str){note.data + start,
	                    len <= MIN(note.len - start, MAX_BUILD_ID) ? len : 0};
}

static bool has_checksum(int fd, uint32_t wanted)
{
	uLong sum = 0;
	Bytef block[16384];
	off_t at = 0;
	for (ssize_t len;
	     at < MAX_CHECKSUMMED_BYTES && (len = pread(fd, block, sizeof(block), at)) > 0;
	     at += len)
		sum = crc32(sum, block, (uInt)len);
	return sum == wanted;
}

// The symbols of another build would give wrong names.
static bool is_match(const struct debug_file_search *search, int fd)
{
	if (search->build_id.len == 0)
		return has_checksum(fd, search->checksum);
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	const bool matches = elf && str_equal(build_id_of(elf), search->build_id) &&
	                     elf_named_section(elf, ".symtab", NULL).len > 0;
	elf_end(elf);
	return matches;
}

static int open_match(const struct debug_file_search *search, const char *path)
{
	struct stat file;
	const int fd = regular_file_open(path, &file, &(struct error){0});
	if (fd < 0 || is_match(search, fd))
		return fd;
	close(fd);
	return -1;
}

static int try_path(struct debug_file_search *search)
{
	const char *path = buffer_cstring(&search->path);
	search->path.len = 0;
	AUTO(buffer_free) struct buffer theirs = {0};
	buffer_printf(&theirs, "/proc/%d/root%s", search->pid, path);
	const int fd = open_match(search, buffer_cstring(&theirs));
	return fd >= 0 ? fd : open_match(search, path);
}

static int open_by_build_id(struct debug_file_search *search)
{
	if (search->build_id.len < 2)
		return -1;
	buffer_add_str(&search->path, STR(DEBUG_FOLDER "/.build-id/"));
	for (size_t i = 0; i < search->build_id.len; i++)
		buffer_printf(&search->path, "%02x%s", (uint8_t)search->build_id.data[i],
		              i == 0 ? "/" : "");
	buffer_add_str(&search->path, STR(".debug"));
	return try_path(search);
}

// The section has a name, padding to four bytes, and a checksum.
static int open_by_link(struct debug_file_search *search, struct str link, const char *path)
{
	const size_t name_len = strnlen(link.data, link.len);
	const size_t checksum_at = (name_len + 4) / 4 * 4;
	if (checksum_at + 4 > link.len || memchr(link.data, '/', name_len) || path[0] != '/')
		return -1;
	search->checksum = field_u32(link.data, checksum_at);

	static const struct {
		const char *before, *after;
	} folders[] = {{"", ""}, {"", ".debug/"}, {DEBUG_FOLDER, ""}};
	const int folder_len = (int)(strrchr(path, '/') + 1 - path);
	int fd = -1;
	for (size_t i = 0; i < ARRAY_LENGTH(folders) && fd < 0; i++) {
		buffer_printf(&search->path, "%s%.*s%s%s", folders[i].before, folder_len, path,
		              folders[i].after, link.data);
		fd = try_path(search);
	}
	return fd;
}

int debug_file_open(Elf *elf, const char *path, pid_t pid)
{
	struct debug_file_search search = {.pid = pid, .build_id = build_id_of(elf)};
	int fd = open_by_build_id(&search);
	if (fd < 0)
		fd = open_by_link(&search, elf_named_section(elf, ".gnu_debuglink", NULL), path);
	buffer_free(&search.path);
	return fd;
}
