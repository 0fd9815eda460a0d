#include "cmd/rbt-split/piece.h"

#include <stddef.h>

struct piece *piece_list_take(struct piece_list *list)
{
	struct piece *piece = TAILQ_FIRST(list);
	TAILQ_REMOVE(list, piece, link);
	return piece;
}
