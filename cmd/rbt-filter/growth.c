#include "cmd/rbt-filter/growth.h"

enum {
	// An endless trace has no end of processes, and nearly all of those have ended.
	MAX_PROCESS_BYTES = 16 << 20,
};

static const struct sample *annotate(struct growth_keeper *keeper, const struct sample *sample,
                                     uint64_t growth)
{
	keeper->value.len = 0;
	buffer_add_uint(&keeper->value, growth);
	struct annotation_list *list = &keeper->annotations;
	list->count = 0;
	for (size_t i = 0; i < sample->annotation_count; i++)
		annotation_list_add(list, sample->annotations[i]);
	annotation_list_add(list, (struct annotation){.key = MEMORY_GROWTH_KEY,
	                                              .value = buffer_str(&keeper->value)});
	keeper->sample = *sample;
	keeper->sample.count = 1;
	keeper->sample.annotations = list->items;
	keeper->sample.annotation_count = list->count;
	return &keeper->sample;
}

bool growth_keep(struct growth_keeper *keeper, const struct sample *source,
                 const struct sample **kept, struct error *err)
{
	if (string_table_bytes(&keeper->input.processes) > MAX_PROCESS_BYTES) {
		memory_growth_free(&keeper->input);
		memory_growth_free(&keeper->output);
	}
	uint64_t own;
	uint64_t apparent;
	if (!memory_growth_read(&keeper->input, source, &own, err))
		return false;
	if (!*kept)
		return true;
	if (!memory_growth_read(&keeper->output, *kept, &apparent, err))
		return false;
	if (apparent != own && source->annotation_count < SAMPLE_MAX_ANNOTATIONS)
		*kept = annotate(keeper, *kept, own);
	return true;
}

void growth_keeper_free(struct growth_keeper *keeper)
{
	memory_growth_free(&keeper->input);
	memory_growth_free(&keeper->output);
	annotation_list_free(&keeper->annotations);
	buffer_free(&keeper->value);
}
