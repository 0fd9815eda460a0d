// libbpf would hold all 6 MB of the file twice, which is more than all the rest of a run takes.
// This goes through the types as far as needed, and reads only the names that it compares.
#include "libcommon/kernel/sampling/kernel_types.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "libcommon/base/alloc.h"

#define BTF_PATH "/sys/kernel/btf/vmlinux"
#define NO_MEMBER UINT32_MAX

enum {
	// On x86-64 and aarch64, in the kernels that lack bpf_task_pt_regs().
	THREAD_STACK_SIZE = 16 * 1024,
	MAX_NAME = 32,
	MIN_TASK_SIZE = 1024,
	MAX_NESTING = 4,
	WINDOW_BYTES = 16 * 1024, // holds any one struct
};

struct type_file {
	int fd;
	uint64_t names_start;
	uint64_t next_type; // that has no offset yet
	uint64_t types_end;
	struct {
		uint32_t *items;
		size_t count;
		size_t capacity;
	} offsets; // of type 1, and so on
	uint64_t window_start;
	size_t window_len;
	uint32_t window[WINDOW_BYTES / sizeof(uint32_t)];
};

// What follows a type of each kind: bytes in all, and bytes for each of its `vlen` items.
static const struct {
	uint8_t once;
	uint8_t each;
} tails[1 << 5] = {
	[BTF_KIND_INT] = {sizeof(uint32_t), 0},
	[BTF_KIND_ARRAY] = {sizeof(struct btf_array), 0},
	[BTF_KIND_STRUCT] = {0, sizeof(struct btf_member)},
	[BTF_KIND_UNION] = {0, sizeof(struct btf_member)},
	[BTF_KIND_ENUM] = {0, sizeof(struct btf_enum)},
	[BTF_KIND_FUNC_PROTO] = {0, sizeof(struct btf_param)},
	[BTF_KIND_VAR] = {sizeof(struct btf_var), 0},
	[BTF_KIND_DATASEC] = {0, sizeof(struct btf_var_secinfo)},
	[BTF_KIND_DECL_TAG] = {sizeof(uint32_t), 0},
	[BTF_KIND_ENUM64] = {0, 3 * sizeof(uint32_t)},
};

// NULL if they are not there. They last until the next call.
static const void *bytes_at(struct type_file *file, uint64_t offset, size_t size)
{
	char *window = (char *)file->window;
	if (offset < file->window_start || offset + size > file->window_start + file->window_len) {
		file->window_start = offset;
		file->window_len = 0;
	}
	const size_t start = offset - file->window_start;
	// The kernel gives a page at a time.
	while (file->window_len < start + size) {
		const ssize_t len =
			pread(file->fd, window + file->window_len, WINDOW_BYTES - file->window_len,
		              (off_t)(file->window_start + file->window_len));
		if (len <= 0)
			return NULL;
		file->window_len += (size_t)len;
	}
	return window + start;
}

static size_t size_of_type(const struct btf_type *type)
{
	const uint16_t kind = btf_kind(type) % ARRAY_LENGTH(tails);
	return sizeof(*type) + tails[kind].once + (size_t)tails[kind].each * btf_vlen(type);
}

// NULL if there is none. A struct comes with its members. It lasts until the next call.
static const struct btf_type *type_by_id(struct type_file *file, uint32_t id)
{
	const struct btf_type *type = NULL;
	while (id > file->offsets.count) {
		type = file->next_type < file->types_end
		               ? bytes_at(file, file->next_type, sizeof(*type))
		               : NULL;
		if (!type || btf_kind(type) > BTF_KIND_ENUM64)
			return NULL;
		APPEND(&file->offsets, (uint32_t)file->next_type);
		file->next_type += size_of_type(type);
	}
	if (!type && id)
		type = bytes_at(file, file->offsets.items[id - 1], sizeof(*type));
	return type && btf_is_composite(type)
	               ? bytes_at(file, file->offsets.items[id - 1], size_of_type(type))
	               : type;
}

static bool is_named(const struct type_file *file, uint32_t name_offset, const char *wanted)
{
	char name[MAX_NAME];
	const size_t size = strlen(wanted) + 1;
	return name_offset &&
	       pread(file->fd, name, size, (off_t)(file->names_start + name_offset)) ==
	               (ssize_t)size &&
	       memcmp(name, wanted, size) == 0;
}

// Returns its id, or 0.
static uint32_t find_struct(struct type_file *file, const char *name, uint32_t min_size)
{
	const struct btf_type *type;
	for (uint32_t id = 1; (type = type_by_id(file, id)) || id <= file->offsets.count; id++)
		if (type && btf_is_struct(type) && type->size >= min_size &&
		    is_named(file, type->name_off, name))
			return id;
	return 0;
}

struct found_member {
	uint32_t offset;
	uint32_t type;
};

// Also looks into members that have no name, as when the kernel's structs are shuffled.
static struct found_member find_member(struct type_file *file, uint32_t id, const char *name)
{
	struct level {
		struct found_member outer;
		uint32_t next;
	} levels[MAX_NESTING] = {{{0, id}, 0}};
	for (size_t depth = 1; depth > 0;) {
		struct level *level = &levels[depth - 1];
		const struct btf_type *type = type_by_id(file, level->outer.type);
		if (!type || !btf_is_composite(type) || level->next == btf_vlen(type)) {
			depth--;
			continue;
		}
		const struct btf_member *member = &btf_members(type)[level->next];
		const struct found_member found = {
			level->outer.offset + btf_member_bit_offset(type, level->next++) / 8,
			member->type};
		if (is_named(file, member->name_off, name))
			return found;
		if (!member->name_off && depth < MAX_NESTING)
			levels[depth++] = (struct level){found, 0};
	}
	return (struct found_member){NO_MEMBER, 0};
}

static bool take_offsets(struct type_file *file, struct sampling_settings *settings)
{
	const uint32_t task = find_struct(file, "task_struct", MIN_TASK_SIZE);
	const struct found_member entity = find_member(file, task, "se");
	const struct found_member pid_pointer = find_member(file, task, "thread_pid");
	const uint32_t cpu_time = find_member(file, entity.type, "sum_exec_runtime").offset;
	const uint32_t state = find_member(file, task, "__state").offset;
	const struct btf_type *pointer = type_by_id(file, pid_pointer.type);
	const uint32_t pid = pointer ? pointer->type : 0;
	settings->task_state = state == NO_MEMBER ? find_member(file, task, "state").offset : state;
	settings->task_cpu_time = entity.offset + cpu_time;
	settings->task_stack = find_member(file, task, "stack").offset;
	settings->task_tid = find_member(file, task, "pid").offset;
	settings->task_pid = pid_pointer.offset;
	settings->pid_level = find_member(file, pid, "level").offset;
	settings->pid_numbers = find_member(file, pid, "numbers").offset;
	if (!settings->has_registers_helper) {
		const struct btf_type *registers =
			type_by_id(file, find_struct(file, "pt_regs", 1));
		settings->registers_in_stack =
			registers ? THREAD_STACK_SIZE - registers->size : NO_MEMBER;
	}

	const uint32_t needed[] = {cpu_time,
	                           settings->task_state,
	                           settings->task_stack,
	                           settings->task_tid,
	                           settings->pid_level,
	                           settings->pid_numbers,
	                           settings->registers_in_stack};
	for (size_t i = 0; i < ARRAY_LENGTH(needed); i++)
		if (needed[i] == NO_MEMBER)
			return false;
	return true;
}

// A file with no header has no types.
static bool open_types(struct type_file *file, struct error *err)
{
	file->fd = open(BTF_PATH, O_RDONLY | O_CLOEXEC);
	if (file->fd < 0) {
		error_from_errno(err, "cannot read " BTF_PATH);
		return error_append(err, ". It needs a kernel with CONFIG_DEBUG_INFO_BTF");
	}
	struct btf_header header;
	if (read(file->fd, &header, sizeof(header)) == sizeof(header)) {
		file->names_start = (uint64_t)header.hdr_len + header.str_off;
		file->next_type = (uint64_t)header.hdr_len + header.type_off;
		file->types_end = file->next_type + header.type_len;
	}
	return true;
}

static bool close_types(struct type_file *file, bool has_found_all, struct error *err)
{
	close(file->fd);
	free(file->offsets.items);
	return has_found_all || error_set(err, "this kernel's task_struct is not as expected");
}

bool kernel_types_read(struct sampling_settings *settings, struct error *err)
{
	struct type_file file = {0};
	if (!open_types(&file, err))
		return false;
	settings->has_registers_helper = libbpf_probe_bpf_helper(BPF_PROG_TYPE_RAW_TRACEPOINT,
	                                                         BPF_FUNC_task_pt_regs, NULL) > 0;
	return close_types(&file, take_offsets(&file, settings), err);
}

bool kernel_types_find_thread_pointer(uint32_t *offset, struct error *err)
{
	struct type_file file = {0};
	if (!open_types(&file, err))
		return false;
	const struct found_member thread =
		find_member(&file, find_struct(&file, "task_struct", MIN_TASK_SIZE), "thread");
	const uint32_t base = find_member(&file, thread.type, "fsbase").offset;
	if (base != NO_MEMBER)
		*offset = thread.offset + base;
	return close_types(&file, base != NO_MEMBER, err);
}
