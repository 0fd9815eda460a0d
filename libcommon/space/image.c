#include "libcommon/space/image.h"

#include <elf.h>
#include <stdio.h>

#include "libcommon/base/byte_reader.h"

static bool segment_at(const struct image_head *head, size_t index, Elf64_Phdr *segment)
{
	Elf64_Ehdr file;
	memcpy(&file, head->bytes, sizeof(file));
	if (memcmp(file.e_ident, ELFMAG, SELFMAG) != 0 || file.e_ident[EI_CLASS] != ELFCLASS64 ||
	    index >= file.e_phnum || file.e_phoff > IMAGE_HEAD_SIZE ||
	    file.e_phoff + (index + 1) * sizeof(*segment) > IMAGE_HEAD_SIZE)
		return false;
	memcpy(segment, head->bytes + file.e_phoff + index * sizeof(*segment), sizeof(*segment));
	return true;
}

static struct str take_padded(struct byte_reader *reader, uint64_t len)
{
	const struct str taken = bytes_take(reader, len);
	bytes_take(reader, MIN(-len % sizeof(uint32_t), reader->rest.len));
	return taken;
}

bool elf_note_next(struct str *notes, struct elf_note *note)
{
	struct byte_reader reader = {.rest = *notes};
	const uint64_t owner_len = bytes_fixed(&reader, sizeof(uint32_t));
	const uint64_t body_len = bytes_fixed(&reader, sizeof(uint32_t));
	note->type = (uint32_t)bytes_fixed(&reader, sizeof(uint32_t));
	note->owner = take_padded(&reader, owner_len);
	note->owner.len = strnlen(note->owner.data, note->owner.len);
	note->body = take_padded(&reader, body_len);
	*notes = reader.rest;
	return reader.fault == BYTES_OK;
}

static bool find_build_id(struct str notes, struct build_id *id)
{
	for (struct elf_note note; elf_note_next(&notes, &note);) {
		if (note.type != NT_GNU_BUILD_ID || !str_equal(note.owner, STR("GNU")))
			continue;
		for (size_t k = 0; k < MIN(note.body.len, IMAGE_MAX_BUILD_ID); k++)
			snprintf(id->text + 2 * k, 3, "%02x", (uint8_t)note.body.data[k]);
		return true;
	}
	return false;
}

struct build_id image_build_id(const struct image_head *head)
{
	struct build_id id = {0};
	Elf64_Phdr segment;
	for (size_t i = 0; segment_at(head, i, &segment); i++) {
		if (segment.p_type != PT_NOTE || segment.p_offset > IMAGE_HEAD_SIZE)
			continue;
		const struct str notes = {
			head->bytes + segment.p_offset,
			MIN(segment.p_filesz, IMAGE_HEAD_SIZE - segment.p_offset)};
		if (find_build_id(notes, &id))
			break;
	}
	return id;
}

uint64_t image_load_bias(const struct image_head *head, remote_addr base)
{
	Elf64_Phdr segment;
	for (size_t i = 0; segment_at(head, i, &segment); i++)
		if (segment.p_type == PT_LOAD)
			return base - (segment.p_vaddr - segment.p_offset);
	return base;
}

struct build_id image_read_build_id(struct space *space, const struct image_head *head,
                                    remote_addr base)
{
	const uint64_t bias = image_load_bias(head, base);
	struct build_id id = {0};
	Elf64_Phdr segment;
	for (size_t i = 0; segment_at(head, i, &segment); i++) {
		char notes[IMAGE_HEAD_SIZE];
		const size_t len = MIN(segment.p_filesz, sizeof(notes));
		if (segment.p_type == PT_NOTE &&
		    space_read(space, bias + segment.p_vaddr, notes, len) &&
		    find_build_id((struct str){notes, len}, &id))
			break;
	}
	return id;
}

void image_add_segments(const struct image_head *head, remote_addr base, bool writable,
                        struct ranges *into)
{
	const uint64_t bias = image_load_bias(head, base);
	Elf64_Phdr segment;
	for (size_t i = 0; segment_at(head, i, &segment); i++)
		if (segment.p_type == PT_LOAD && (bool)(segment.p_flags & PF_W) == writable)
			ranges_add(into, bias + segment.p_vaddr, segment.p_memsz);
}

static bool holds(const struct image_head *head, remote_addr base, remote_addr addr)
{
	AUTO(ranges_free) struct ranges segments = {0};
	image_add_segments(head, base, true, &segments);
	image_add_segments(head, base, false, &segments);
	for (size_t i = 0; i < segments.count; i++)
		if (segments.items[i].start <= addr && addr < segments.items[i].end)
			return true;
	return false;
}

bool image_begins_code(const struct mapping_list *list, size_t index)
{
	const struct mapping *first = &list->items[index];
	if (!first->inode || first->shared || first->file_offset != 0)
		return false;
	for (size_t i = index; i < list->count && list->items[i].inode == first->inode; i++)
		if (list->items[i].executable)
			return true;
	return first->is_program;
}

const struct mapping *image_find(struct space *space, const struct mapping_list *list,
                                 remote_addr addr, struct image_head *head)
{
	// A small file has its first page mapped again, for its data.
	for (size_t i = list->count; i-- > 0;) {
		const struct mapping *first = &list->items[i];
		const bool is_again =
			i > 0 && first[-1].inode == first->inode && first[-1].end == first->start;
		if (first->start <= addr && first->inode && first->file_offset == 0 &&
		    !first->shared && !is_again &&
		    space_read(space, first->start, head->bytes, sizeof(head->bytes)) &&
		    holds(head, first->start, addr))
			return first;
	}
	return NULL;
}

remote_addr image_dynamic_section(const struct image_head *head, remote_addr base)
{
	Elf64_Phdr segment;
	for (size_t i = 0; segment_at(head, i, &segment); i++)
		if (segment.p_type == PT_DYNAMIC)
			return image_load_bias(head, base) + segment.p_vaddr;
	return 0;
}
