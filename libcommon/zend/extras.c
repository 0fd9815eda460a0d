#include "libcommon/zend/extras.h"

struct extras {
	const struct extras_plan *plan;
	const struct interpreter *php;
	struct annotation_list annotations;
};

struct extras *extras_new(const struct extras_plan *plan, const struct interpreter *php)
{
	struct extras *extras = xcalloc(1, sizeof(*extras));
	*extras = (struct extras){.plan = plan, .php = php};
	return extras;
}

void extras_free(struct extras *extras)
{
	annotation_list_free(&extras->annotations);
	free(extras);
}

void extras_copy(struct extras *extras, const struct stack_reader *reader)
{
	(void)reader;
	annotation_list_clear(&extras->annotations);
}

const struct annotation_list *extras_annotations(struct extras *extras,
                                                 const struct stack_reader *reader)
{
	(void)reader;
	return &extras->annotations;
}
