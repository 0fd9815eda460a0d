#include "libcommon/io/spool.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "libcommon/base/size_text.h"
#include "libcommon/io/safe_path.h"

enum {
	MAX_NAMESAKES = 10000,
};

static bool counts(struct str name)
{
	static const char *const suffixes[] = {".rdump", ".dump", ".rbt", ".rbt.gz", ".meta.json"};
	for (size_t i = 0; i < ARRAY_LENGTH(suffixes); i++)
		if (str_ends_with(name, str_from(suffixes[i])))
			return true;
	return false;
}

static bool measure(const struct spool *spool, uint64_t *used, struct error *err)
{
	*used = 0;
	DIR *folder = opendir(spool->folder);
	if (!folder)
		return error_from_errno(err, "%s: cannot list it", spool->folder);
	struct stat file;
	for (const struct dirent *entry; (entry = readdir(folder));)
		if (counts(str_from(entry->d_name)) &&
		    fstatat(dirfd(folder), entry->d_name, &file, AT_SYMLINK_NOFOLLOW) == 0 &&
		    S_ISREG(file.st_mode))
			*used += MIN((uint64_t)file.st_size, UINT64_MAX - *used);
	closedir(folder);
	return true;
}

static bool refuse(const struct spool *spool, uint64_t used, uint64_t size, struct error *err)
{
	error_set_code(err, EDQUOT, "%s: the disk limit is reached: it holds %s of the %s allowed",
	               spool->folder, size_text(used).text, size_text(spool->limit).text);
	if (size)
		error_append(err, ", and %s more is needed", size_text(size).text);
	return error_append(err, ". Remove files or raise the limit");
}

bool spool_find_room(const struct spool *spool, uint64_t size, uint64_t *room, struct error *err)
{
	uint64_t used;
	if (!measure(spool, &used, err))
		return false;
	*room = spool->limit - MIN(used, spool->limit);
	return size < *room || refuse(spool, used, size, err);
}

bool spool_prepare(const struct spool *spool, struct error *err)
{
	const int folder = safe_path_make_folder(spool->folder, err);
	if (folder < 0)
		return error_prefix(err, "%s: cannot create the folder", spool->folder);
	close(folder);
	AUTO(output_free) struct output *trial = output_open_in(spool->folder, 0, err);
	return trial != NULL;
}

struct output *spool_begin(const struct spool *spool, uint64_t size, struct error *err)
{
	uint64_t room;
	return spool_find_room(spool, size, &room, err) ? output_open_in(spool->folder, room, err)
	                                                : NULL;
}

static bool is_plain(char byte)
{
	return (byte >= '0' && byte <= '9') || (byte >= 'a' && byte <= 'z') ||
	       (byte >= 'A' && byte <= 'Z') || byte == '-';
}

static void add_stem(struct buffer *path, const struct spool *spool, const struct spool_name *name)
{
	const time_t seconds = (time_t)name->time;
	struct tm utc = {0};
	gmtime_r(&seconds, &utc);
	char stamp[32] = "";
	strftime(stamp, sizeof(stamp), "%Y%m%d-%H%M%S", &utc);
	buffer_printf(path, "%s%s%s-%" PRIu64 "-%s%s", spool->folder,
	              str_ends_with(str_from(spool->folder), STR("/")) ? "" : "/", name->prefix,
	              name->pid, stamp, name->label.len ? "-" : "");
	for (size_t i = 0; i < MIN(name->label.len, SPOOL_MAX_LABEL); i++)
		buffer_add(path, is_plain(name->label.data[i]) ? &name->label.data[i] : "_", 1);
}

// Another writer may have used the same room meanwhile.
static bool keep_if_within_limit(const struct spool *spool, const char *path, struct error *err)
{
	uint64_t used;
	if (measure(spool, &used, err) && (used <= spool->limit || refuse(spool, used, 0, err)))
		return true;
	unlink(path);
	return false;
}

bool spool_commit(const struct spool *spool, struct output *out, const struct spool_name *name,
                  struct buffer *path, struct error *err)
{
	path->len = 0;
	add_stem(path, spool, name);
	const size_t stem_len = path->len;
	for (int number = 1; number <= MAX_NAMESAKES; number++) {
		path->len = stem_len;
		if (number > 1)
			buffer_printf(path, ".%d", number);
		buffer_add_str(path, str_from(name->suffix));
		if (output_file_publish_as(out->file, buffer_cstring(path), err))
			return keep_if_within_limit(spool, buffer_cstring(path), err);
		if (err->code != EEXIST)
			break;
	}
	return false;
}

struct output *spool_open_stream(const struct spool *spool, uint64_t size,
                                 const struct spool_name *name, struct buffer *path,
                                 struct error *err)
{
	struct output *out = spool_begin(spool, size, err);
	if (!out)
		return NULL;
	if (!spool_commit(spool, out, name, path, err)) {
		output_free(out);
		return NULL;
	}
	out->name = out->file->name = buffer_cstring(path);
	out->is_document = false;
	out->limit = 0;
	return out;
}
