#include "libcommon/heap/graph/analysis.h"

#include "libcommon/base/side_job.h"
#include "libcommon/heap/graph/duplicates.h"

static void take_all_but_paths(void *context)
{
	struct analyses *analyses = context;
	for (size_t i = 0; i < analyses->count; i++) {
		struct heap_analysis *analysis = &analyses->of[i];
		analysis->stats = class_stats_make(analysis->graph);
		analysis->closures = closures_find(analysis->graph);
		analysis->cycles = cycle_groups_find(analysis->graph);
		analysis->duplicate_ranks = duplicates_rank(analysis->graph);
	}
}

struct analyses analyses_make(const struct graph *const *graphs, size_t count)
{
	struct analyses analyses = {.count = count};
	for (size_t i = 0; i < count; i++)
		analyses.of[i].graph = graphs[i];
	struct side_job job;
	side_job_start(&job, take_all_but_paths, &analyses);
	struct path_tree *tree = path_tree_new(graphs, count);
	side_job_wait(&job);

	analyses.tree = tree;
	for (size_t i = 0; i < count; i++)
		analyses.of[i].view = &tree->views[i];
	return analyses;
}

void analyses_free(struct analyses *analyses)
{
	for (size_t i = 0; i < analyses->count; i++) {
		class_stats_free(&analyses->of[i].stats);
		closures_free(&analyses->of[i].closures);
		cycle_groups_free(&analyses->of[i].cycles);
		free(analyses->of[i].duplicate_ranks);
	}
	if (analyses->tree)
		path_tree_free(analyses->tree);
	*analyses = (struct analyses){0};
}
