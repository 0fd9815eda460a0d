#include "formats/export/folded_writer.h"

#include "libcommon/base/escape.h"

static struct str make_name(const struct profile *profile, size_t frame_id, struct arena *arena)
{
	AUTO(buffer_free) struct buffer key = {0};
	AUTO(buffer_free) struct buffer name = {0};
	view_add_label(&profile->view, profile->frames.by_id[frame_id], &key);
	escape_add(&name, key.len > 0 ? buffer_str(&key) : STR("?"));
	for (size_t i = 0; i < name.len; i++)
		if (name.data[i] == ';')
			name.data[i] = ':';
	return arena_copy(arena, buffer_str(&name));
}

void folded_write(const struct profile *profile, enum folded_number number, struct output *out)
{
	AUTO(arena_free) struct arena arena = {0};
	AUTO(free) struct str *names = xcalloc(profile->frames.count, sizeof(*names));
	for (size_t id = 0; id < profile->frames.count; id++)
		names[id] = make_name(profile, id, &arena);

	for (size_t id = 0; id < profile->stacks.count; id++) {
		const struct profile_stack stack = profile_stack(profile, id);
		const uint64_t value = number == FOLDED_COUNTS ? stack.count : stack.weight;
		if (value == 0)
			continue;
		for (size_t depth = stack.depth; depth-- > 0;) {
			buffer_add_str(&out->pending, names[stack.frames[depth]]);
			buffer_add_char(&out->pending, depth > 0 ? ';' : ' ');
			output_flush_unchecked(out);
		}
		buffer_add_uint(&out->pending, value);
		buffer_add_char(&out->pending, '\n');
	}
}
