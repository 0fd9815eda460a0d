#include "cmd/rbt-split/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libcommon/base/clock.h"
#include "libcommon/base/file_id.h"
#include "libcommon/base/scan.h"
#include "libcommon/io/safe_path.h"

#define NAME_START "piece-"
#define NAME_END ".rbt"

static struct piece *new_piece(const struct folder *folder, const struct piece *facts,
                               struct str name)
{
	const size_t folder_len = folder->path.len;
	struct piece *piece = xcalloc(1, sizeof(*piece) + folder_len + name.len + 2);
	*piece = *facts;
	memcpy(piece->path, folder->path.data, folder_len);
	piece->path[folder_len] = '/';
	memcpy(piece->path + folder_len + 1, name.data, name.len);
	return piece;
}

static bool parse_name(struct str name, uint64_t *number)
{
	return scan_prefix(&name, STR(NAME_START)) && scan_number(&name, number) &&
	       (str_ends_with(name, STR(NAME_END)) ||
	        str_ends_with(name, STR(NAME_END UNFINISHED_SUFFIX)));
}

static void count_earlier_piece(struct folder *folder, const char *name)
{
	uint64_t number;
	struct stat file;
	if (!parse_name(str_from(name), &number) ||
	    fstatat(folder->fd, name, &file, AT_SYMLINK_NOFOLLOW) != 0)
		return;
	folder->next_number = MAX(folder->next_number, number + 1);
	if (!S_ISREG(file.st_mode))
		return;
	const struct piece facts = {.size = (uint64_t)file.st_size};
	folder->bytes += facts.size;
	folder_store(folder, new_piece(folder, &facts, str_from(name)));
}

static bool count_earlier_pieces(struct folder *folder, struct error *err)
{
	struct dirent **entries;
	const int count = scandirat(folder->fd, ".", &entries, NULL, alphasort);
	if (count < 0)
		return error_from_errno(err, "%s: cannot list it", buffer_cstring(&folder->path));
	for (int i = 0; i < count; i++) {
		count_earlier_piece(folder, entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
	return true;
}

static bool choose_path(struct folder *folder, const char *path, struct error *err)
{
	if (path) {
		buffer_add_str(&folder->path, str_from(path));
		return true;
	}
	const char *parent = getenv("TMPDIR");
	buffer_printf(&folder->path, "%s/rbt-split-XXXXXX", parent && *parent ? parent : "/tmp");
	buffer_cstring(&folder->path);
	folder->is_temporary = mkdtemp(folder->path.data);
	return folder->is_temporary || error_set(err, "%s", strerror(errno));
}

bool folder_open(struct folder *folder, const char *path, struct error *err)
{
	TAILQ_INIT(&folder->stored);
	folder->next_number = 1;
	const bool has_path = choose_path(folder, path, err);
	const char *name = buffer_cstring(&folder->path);
	folder->fd = has_path ? safe_path_make_folder(name, err) : -1;
	if (folder->fd < 0)
		return error_prefix(err, "%s: cannot use it as the folder for pieces", name);
	if (faccessat(folder->fd, ".", W_OK, AT_EACCESS) != 0)
		return error_from_errno(err, "%s: cannot use it as the folder for pieces", name);
	// Some network file systems have no locks, and are used without.
	if (flock(folder->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
		return error_set(
			err, "%s: another rbt-split is writing there; choose another folder", name);
	return count_earlier_pieces(folder, err);
}

bool folder_check_input(const struct folder *folder, const char *path, struct error *err)
{
	AUTO(free) char *real = realpath(strcmp(path, "-") == 0 ? "/dev/stdin" : path, NULL);
	const char *name = real ? basename(real) : "";
	uint64_t number;
	struct stat input;
	struct stat piece;
	if (!real || !parse_name(str_from(name), &number) || stat(real, &input) != 0 ||
	    fstatat(folder->fd, name, &piece, 0) != 0 || !file_is_same(&input, &piece))
		return true;
	return error_set(err, "%s: is a piece in the output folder; write to another folder", real);
}

struct piece *folder_name_piece(struct folder *folder, const struct piece *facts)
{
	AUTO(buffer_free) struct buffer name = {0};
	buffer_printf(&name, NAME_START "%08" PRIu64, folder->next_number++);
	const time_t seconds = facts->first_us / US_PER_SECOND;
	struct tm date;
	char text[32];
	if (facts->has_time && gmtime_r(&seconds, &date) &&
	    strftime(text, sizeof(text), "-%Y%m%dT%H%M%SZ", &date) > 0)
		buffer_add_str(&name, str_from(text));
	if (facts->has_pid)
		buffer_printf(&name, "-pid%" PRIu64, facts->pid);
	buffer_add_str(&name, STR(NAME_END));
	return new_piece(folder, facts, buffer_str(&name));
}

void folder_store(struct folder *folder, struct piece *piece)
{
	if (folder->limit > 0)
		TAILQ_INSERT_TAIL(&folder->stored, piece, link);
	else
		free(piece);
}

void folder_measure_again(struct folder *folder, struct piece *piece)
{
	struct stat file;
	if (lstat(piece->path, &file) != 0)
		return;
	folder->bytes += (uint64_t)file.st_size - piece->size;
	piece->size = (uint64_t)file.st_size;
}

bool folder_delete(struct folder *folder, struct piece *piece, struct error *err)
{
	// A command or a user may have moved it away.
	const bool ok = unlink(piece->path) == 0 || errno == ENOENT ||
	                error_from_errno(err, "%s: cannot delete it", piece->path);
	folder->bytes -= piece->size;
	free(piece);
	return ok;
}

void folder_close(struct folder *folder)
{
	for (struct piece *piece = TAILQ_FIRST(&folder->stored), *next; piece; piece = next) {
		next = TAILQ_NEXT(piece, link);
		free(piece);
	}
	if (folder->is_temporary)
		rmdir(buffer_cstring(&folder->path));
	if (folder->fd >= 0)
		close(folder->fd);
	buffer_free(&folder->path);
}
