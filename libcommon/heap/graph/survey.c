#include "libcommon/heap/graph/survey.h"

#include "libcommon/base/side_job.h"
#include "libcommon/heap/graph/duplicates.h"

static void take_all_but_paths(void *context)
{
	struct surveys *surveys = context;
	for (size_t i = 0; i < surveys->count; i++) {
		struct heap_survey *survey = &surveys->of[i];
		survey->census = census_take(survey->graph);
		survey->closures = closures_find(survey->graph);
		survey->cycles = cycle_groups_find(survey->graph);
		survey->duplicate_ranks = duplicates_rank(survey->graph);
	}
}

struct surveys surveys_take(const struct graph *const *graphs, size_t count)
{
	struct surveys surveys = {.count = count};
	for (size_t i = 0; i < count; i++)
		surveys.of[i].graph = graphs[i];
	struct side_job job;
	side_job_start(&job, take_all_but_paths, &surveys);
	struct path_tree *tree = path_tree_new(graphs, count);
	side_job_wait(&job);

	surveys.tree = tree;
	for (size_t i = 0; i < count; i++)
		surveys.of[i].view = &tree->views[i];
	return surveys;
}

void surveys_free(struct surveys *surveys)
{
	for (size_t i = 0; i < surveys->count; i++) {
		census_free(&surveys->of[i].census);
		closures_free(&surveys->of[i].closures);
		cycle_groups_free(&surveys->of[i].cycles);
		free(surveys->of[i].duplicate_ranks);
	}
	if (surveys->tree)
		path_tree_free(surveys->tree);
	*surveys = (struct surveys){0};
}
