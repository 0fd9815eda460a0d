#include "libcommon/kernel/exact/call_place.h"

#include <unistd.h>

#include "libcommon/target/templates/compiled_file.h"
#include "libcommon/target/templates/template_frame.h"
#include "libcommon/trace/package.h"

static void learn_template(struct call_placer *placer, const struct frame *frame, pid_t pid)
{
	const struct attach_options options = {.patience = ATTACH_DO_NOT_WAIT,
	                                       .memory = &placer->memory};
	AUTO(target_free) struct target *target = target_attach(pid, &options, &(struct error){0});
	if (target)
		compiled_file_learn(placer->templates, frame, target->process, &target->php);
	if (!placer->shares_our_files || (target && process_is_alive(target->process)))
		return;
	AUTO(process_close) struct process *self = process_open(getpid(), &(struct error){0});
	if (self && compiled_file_is_due(placer->templates, frame))
		compiled_file_learn(placer->templates, frame, self, NULL);
}

const struct frame *call_place_choose(struct call_placer *placer, const struct stack_place *place,
                                      pid_t pid)
{
	for (const struct compiled_frame *at = place->compiled; at; at = at->outer) {
		if (compiled_file_is_due(placer->templates, &at->frame))
			learn_template(placer, &at->frame, pid);
		AUTO(template_release)
		struct template *template = template_frame_recall(placer->templates, &at->frame);
		if (template ? template->path.len == 0 ||
		                       package_of_file(buffer_str(&template->path), STR(""))
		                               .is_application
		             : at->is_application)
			return &at->frame;
	}
	return &place->frame;
}

void call_placer_free(struct call_placer *placer)
{
	symbol_cache_free(&placer->memory.symbols);
}
