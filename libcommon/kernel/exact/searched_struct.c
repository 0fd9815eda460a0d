#include "libcommon/kernel/exact/searched_struct.h"

#include "libcommon/target/rules/offset_search.h"

// No member points there.
#define STRUCT_ADDR 8

// Its text follows, with a NUL.
struct member {
	uint64_t word;
	uint32_t offset;
	uint32_t size;
};

struct copied_space {
	struct space space;
	struct str members;
};

void searched_struct_add(struct searched_struct *copy, const struct member_event *event)
{
	const struct member member = {event->word, event->index * (uint32_t)sizeof(event->word),
	                              (uint32_t)strlen(event->text) + 1};
	buffer_add(&copy->members, &member, sizeof(member));
	buffer_add(&copy->members, event->text, member.size);
	copy->slot = (uint8_t)event->slot;
}

// Returns its text, or NULL at the end.
static const char *next_member(struct str members, size_t *at, struct member *member)
{
	if (*at >= members.len)
		return NULL;
	memcpy(member, members.data + *at, sizeof(*member));
	*at += sizeof(*member) + member->size;
	return members.data + *at - member->size;
}

// A word that points to no text reads as 0.
static void read_spans(struct space *space, struct span *spans, size_t count)
{
	const struct str members = ((struct copied_space *)space)->members;
	for (struct span *span = spans; span < spans + count; span++) {
		char *into = memset(span->into, 0, span->got = span->len);
		struct member member;
		size_t at = 0;
		for (const char *text; (text = next_member(members, &at, &member));) {
			if (span->addr == member.word)
				memcpy(into, text, MIN(member.size, span->len));
			else if (span->addr == STRUCT_ADDR &&
			         member.offset + sizeof(member.word) <= span->len)
				memcpy(into + member.offset, &member.word, sizeof(member.word));
		}
	}
}

uint16_t searched_struct_search(struct searched_struct *copy, struct str *text)
{
	static const struct space_backend backend = {.read_spans = read_spans};
	struct copied_space space = {{.backend = &backend}, buffer_str(&copy->members)};
	uint16_t *known = &copy->found[copy->slot % RULE_MAX_OFFSETS];
	const uint16_t offset =
		*known ? *known : offset_search(&space.space, copy->slot, STRUCT_ADDR);
	*known = offset == RULE_OFFSET_UNKNOWN ? 0 : offset;
	struct member member;
	size_t at = 0;
	for (const char *found; (found = next_member(space.members, &at, &member));)
		if (member.offset == offset)
			*text = (struct str){found, member.size - 1};
	return offset;
}
