// The folder of pieces: their names, and how many bytes they take.
//
// It is locked, so the pieces that are found there are those of earlier runs.
#pragma once

#include "cmd/rbt-split/piece.h"
#include "libcommon/base/buffer.h"
#include "libcommon/base/error.h"

// Ends the name of a piece while it is being written.
#define UNFINISHED_SUFFIX ".part"

// Set `limit`, or leave it 0 for none, and the rest zero.
struct folder {
	uint64_t limit;
	uint64_t bytes; // of all pieces, finished or not; their writer adds to it
	struct buffer path;
	int fd;
	bool is_temporary;
	uint64_t next_number;
	struct piece_list stored; // oldest first; listed only under a limit
};

// Creates it if need be. NULL asks for a temporary one. Needs folder_close() even if it fails.
bool folder_open(struct folder *folder, const char *path, struct error *err);

// Fails if the input is one of its pieces, which would be stored twice, or deleted unread.
bool folder_check_input(const struct folder *folder, const char *path, struct error *err);

// Gives a copy of `facts` the next name. No file is made.
struct piece *folder_name_piece(struct folder *folder, const struct piece *facts);

// Takes a finished piece that is to stay for as long as the limit allows.
void folder_store(struct folder *folder, struct piece *piece);

// For a piece that a command may have rewritten.
void folder_measure_again(struct folder *folder, struct piece *piece);

// Deletes and frees a piece that is in no list.
bool folder_delete(struct folder *folder, struct piece *piece, struct error *err);

static inline bool folder_is_over_limit(const struct folder *folder)
{
	return folder->limit > 0 && folder->bytes > folder->limit;
}

// Removes a temporary folder if it is empty.
void folder_close(struct folder *folder);
