#include "libcommon/trace/diff/moved_folders.h"

#include "libcommon/base/scan.h"
#include "libcommon/trace/function_name.h"

enum path_mark {
	IN_BEFORE = 1,
	IN_AFTER = 2,
	HOLDS_SHARED_FILE = 4,
};

struct finder {
	struct string_table *paths; // files and folders
	struct id_cache marks;      // by path
	struct id_cache later;      // by path: the path that it became
	// "FUNCTION BASENAME" for what only the later trace has the file of, and that file.
	struct string_table locators;
	struct id_cache locator_files;
	struct buffer scratch;
};

static uint32_t path_id(struct finder *finder, struct str path)
{
	return (uint32_t)string_table_intern(finder->paths, path);
}

static uint32_t marks_of(struct finder *finder, struct str path)
{
	const uint32_t marks = id_cache_get(&finder->marks, path_id(finder, path));
	return marks == ID_CACHE_MISS ? 0 : marks;
}

static void mark(struct finder *finder, struct str path, enum path_mark added)
{
	id_cache_put(&finder->marks, path_id(finder, path), marks_of(finder, path) | added);
}

// Empty at the top, and for a path so long that it cannot be real.
static struct str folder_of(struct str path)
{
	enum {
		MAX_PATH = 4096,
	};
	const size_t name_len = str_after_last(path, '/').len;
	path.len = name_len < path.len && path.len <= MAX_PATH ? path.len - name_len - 1 : 0;
	return path;
}

static void mark_files(struct finder *finder, const struct profile *profile, enum path_mark side)
{
	for (size_t id = 0; id < profile->frames.count; id++) {
		const struct str file = frame_source_file(profile->frames.by_id[id]);
		const uint32_t known = marks_of(finder, file);
		mark(finder, file, side);
		if (known == IN_BEFORE && side == IN_AFTER)
			for (struct str folder = folder_of(file); folder.len > 0;
			     folder = folder_of(folder))
				mark(finder, folder, HOLDS_SHARED_FILE);
	}
}

// By frame id. Every folder can have a closure on line 5 of a config.php, so code without a name
// says where a trace ran from only if it is the entry script.
static bool *find_locators(const struct profile *profile)
{
	bool *is_locator = xcalloc(profile->frames.count, sizeof(*is_locator));
	for (size_t id = 0; id < profile->frames.count; id++)
		is_locator[id] = function_of(profile->frames.by_id[id]).file.len == 0;
	for (size_t id = 0; id < profile->stacks.count; id++) {
		const struct profile_stack stack = profile_stack(profile, id);
		is_locator[stack.frames[stack.depth - 1]] = true;
	}
	return is_locator;
}

static uint32_t locator_id(struct finder *finder, const struct frame *frame)
{
	finder->scratch.len = 0;
	buffer_add_str(&finder->scratch, frame->function);
	buffer_add_char(&finder->scratch, ' ');
	buffer_add_str(&finder->scratch, str_after_last(frame_source_file(frame), '/'));
	return (uint32_t)string_table_intern(&finder->locators, buffer_str(&finder->scratch));
}

static void pair_folders(struct finder *finder, struct str before, struct str after)
{
	while (str_equal(str_after_last(before, '/'), str_after_last(after, '/')) &&
	       folder_of(before).len > 0 && folder_of(after).len > 0) {
		before = folder_of(before);
		after = folder_of(after);
	}
	if (!((marks_of(finder, before) | marks_of(finder, after)) & HOLDS_SHARED_FILE))
		id_cache_put(&finder->later, path_id(finder, before), path_id(finder, after));
}

static void follow_locators(struct finder *finder, const struct profile *profile,
                            enum path_mark side)
{
	AUTO(free) bool *is_locator = find_locators(profile);
	for (size_t id = 0; id < profile->frames.count; id++) {
		const struct frame *frame = profile->frames.by_id[id];
		const struct str own = frame_source_file(frame);
		if (!is_locator[id] || marks_of(finder, own) != side)
			continue;
		const uint32_t locator = locator_id(finder, frame);
		const uint32_t file = id_cache_get(&finder->locator_files, locator);
		if (side == IN_AFTER)
			id_cache_put(&finder->locator_files, locator, path_id(finder, own));
		else if (file != ID_CACHE_MISS)
			pair_folders(finder, own, finder->paths->by_id[file]);
	}
}

// Empty unless there is just one.
static struct str entry_script(const struct profile *profile)
{
	struct str script = {0};
	for (size_t id = 0; id < profile->stacks.count; id++) {
		const struct profile_stack stack = profile_stack(profile, id);
		const struct frame root =
			function_of(profile->frames.by_id[stack.frames[stack.depth - 1]]);
		if (!str_equal(root.function, STR("<main>")) || root.file.len == 0)
			continue;
		if (script.len > 0 && !str_equal(script, root.file))
			return STR("");
		script = root.file;
	}
	return script;
}

// To compare old.php with new.php is to ask how they differ.
static void pair_scripts(struct finder *finder, struct str before, struct str after)
{
	if (before.len > 0 && after.len > 0 && marks_of(finder, before) == IN_BEFORE &&
	    marks_of(finder, after) == IN_AFTER &&
	    !str_equal(str_after_last(before, '/'), str_after_last(after, '/')))
		id_cache_put(&finder->later, path_id(finder, before), path_id(finder, after));
}

static struct str later_file(struct finder *finder, const struct frame *frame,
                             struct moved_folders *folders)
{
	const struct str file = frame_source_file(frame);
	if (marks_of(finder, file) != IN_BEFORE)
		return frame->file;
	for (struct str root = file; root.len > 0; root = folder_of(root)) {
		const uint32_t later = id_cache_get(&finder->later, path_id(finder, root));
		if (later == ID_CACHE_MISS)
			continue;
		finder->scratch.len = 0;
		buffer_add_str(&finder->scratch, finder->paths->by_id[later]);
		buffer_add_str(&finder->scratch, scan_skip(file, root.len));
		if (marks_of(finder, buffer_str(&finder->scratch)) != IN_AFTER)
			continue;
		if (folders->before.len == 0 || root.len < folders->before.len) {
			folders->before = root;
			folders->after = finder->paths->by_id[later];
		}
		buffer_add_str(&finder->scratch, scan_skip(frame->file, file.len));
		const uint32_t id = path_id(finder, buffer_str(&finder->scratch));
		return finder->paths->by_id[id];
	}
	return frame->file;
}

struct moved_folders moved_folders_find(const struct profile *before, const struct profile *after)
{
	struct moved_folders folders = {
		.files = xcalloc(before->frames.count, sizeof(*folders.files))};
	struct finder finder = {.paths = &folders.paths};
	mark_files(&finder, before, IN_BEFORE);
	mark_files(&finder, after, IN_AFTER);
	follow_locators(&finder, after, IN_AFTER);
	follow_locators(&finder, before, IN_BEFORE);
	pair_scripts(&finder, entry_script(before), entry_script(after));
	for (size_t id = 0; id < before->frames.count; id++)
		folders.files[id] = later_file(&finder, before->frames.by_id[id], &folders);

	id_cache_free(&finder.marks);
	id_cache_free(&finder.later);
	string_table_free(&finder.locators);
	id_cache_free(&finder.locator_files);
	buffer_free(&finder.scratch);
	return folders;
}

void moved_folders_free(struct moved_folders *folders)
{
	free(folders->files);
	string_table_free(&folders->paths);
}
