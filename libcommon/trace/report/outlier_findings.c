// Requests that are far slower than their route's usual ones, and what sets them apart.

#include "libcommon/trace/report/finding_rules.h"

enum {
	LEAST_FOR_MEDIAN = 8,
	SLOWER_BY = 4,
	LEAST_EXCESS_US = 100000,
	MAX_OUTLIER_FINDINGS = 50,
};

struct outliers {
	const struct route_totals *route;
	uint64_t usual_us;
	uint64_t count;
	uint64_t least_us;
	uint64_t excess_us; // of them all
	size_t examined;    // the slowest of them
	// One of the most whose extra time has one cause, and how many those are.
	const struct slow_request *example;
	size_t sharing;
};

static bool is_queued(const struct largest_part *part)
{
	return part->site && part->site->state == STATE_QUEUED;
}

static enum activity activity_in(const struct largest_part *part)
{
	return part->site && !is_queued(part) ? part->site->activity : ACTIVITY_OTHER;
}

// NULL for what has no one place.
static const struct place *place_of(const struct largest_part *part)
{
	if (part->call)
		return part->call->place;
	return !part->site || is_queued(part) || activity_in(part) > ACTIVITY_OWN_CODE
	               ? NULL
	               : part->site->place;
}

static bool is_same_part(const struct largest_part *a, const struct largest_part *b)
{
	return a->call == b->call && is_queued(a) == is_queued(b) && place_of(a) == place_of(b) &&
	       (place_of(a) || activity_in(a) == activity_in(b));
}

static bool explains(const struct outliers *outliers, const struct slow_request *request)
{
	return is_share(request->largest.us, request->duration_us - outliers->usual_us, 40);
}

static bool gather(const struct route_totals *route, struct outliers *outliers)
{
	*outliers =
		(struct outliers){route, .usual_us = histogram_percentile(&route->durations, 50)};
	const uint64_t least =
		MAX(SLOWER_BY * outliers->usual_us, outliers->usual_us + LEAST_EXCESS_US);
	const struct slow_request *slowest = route->slowest.items;
	while (outliers->examined < route->slowest.count &&
	       slowest[outliers->examined].duration_us >= least)
		outliers->excess_us +=
			slowest[outliers->examined++].duration_us - outliers->usual_us;
	if (route->count - route->cut_count < LEAST_FOR_MEDIAN || outliers->examined == 0)
		return false;
	outliers->count = outliers->examined;
	outliers->least_us = slowest[outliers->examined - 1].duration_us;
	const struct histogram_bucket all = histogram_from(&route->durations, least);
	if (outliers->examined == SLOWEST_KEPT && all.weight > SLOWEST_KEPT) {
		outliers->count = (uint64_t)all.weight;
		outliers->least_us = least;
		outliers->excess_us = (uint64_t)(all.sum - all.weight * (double)outliers->usual_us);
	}
	for (size_t i = 0; i < outliers->examined; i++) {
		size_t sharing = 0;
		for (size_t k = 0; k < outliers->examined && explains(outliers, &slowest[i]); k++)
			sharing += explains(outliers, &slowest[k]) &&
			           is_same_part(&slowest[i].largest, &slowest[k].largest);
		if (sharing > outliers->sharing) {
			outliers->sharing = sharing;
			outliers->example = &slowest[i];
		}
	}
	return true;
}

static struct time_finding *finding_of_same_cause(const struct rule_input *input,
                                                  const struct largest_part *part)
{
	static const char *const kinds[ACTIVITY_COUNT][3] = {
		[ACTIVITY_COMPILE] = {"opcache_off", "opcache_full", "opcache_cold"},
		[ACTIVITY_AUTOLOAD] = {"autoloading"},
		[ACTIVITY_FILE_CHECK] = {"file_checks"},
		[ACTIVITY_COLLECTOR] = {"garbage_collector"},
	};
	if (is_queued(part))
		return rule_find(input, "cpu_quota", NULL)
		               ?: rule_find(input, "cpu_saturated", NULL);
	struct time_finding *found = place_of(part) ? rule_find(input, NULL, place_of(part)) : NULL;
	if (!found && part->call && part->call->opens_session)
		found = rule_find(input, "session_lock", NULL);
	for (size_t i = 0; !found && i < 3 && kinds[activity_in(part)][i]; i++)
		found = rule_find(input, kinds[activity_in(part)][i], NULL);
	return found;
}

static void add_figures(struct rule_input *input, const struct outliers *outliers,
                        struct time_finding *finding)
{
	const struct route_totals *route = outliers->route;
	const struct slow_request *example = outliers->example ?: &route->slowest.items[0];
	if (finding->summary.len > 0 && finding->route == route) {
		buffer_printf(&finding->summary, "%s", count_text(outliers->count).text);
	} else {
		buffer_printf(&finding->summary, "%s of %s requests to ",
		              count_text(outliers->count).text, count_text(route->count).text);
		rule_add_route(route, &finding->summary);
	}
	buffer_printf(&finding->summary, " took %s ms%s, where %s ms is usual.",
	              ms_text(outliers->least_us).text, outliers->count > 1 ? " or more" : "",
	              ms_text(outliers->usual_us).text);
	rule_number(finding, "outliers", outliers->count);
	rule_number(finding, "usual_us", outliers->usual_us);
	AUTO(buffer_free) struct buffer id = {0};
	slow_request_add_id(example, &id);
	rule_text(finding, "request", arena_copy(&input->findings->arena, buffer_str(&id)));
	buffer_printf(rule_check(finding, "See one of them step by step:"),
	              " rbt-report --request=%s", buffer_cstring(&id));
}

static bool has_outliers(const struct time_finding *finding)
{
	for (size_t i = 0; i < finding->fact_count; i++)
		if (strcmp(finding->facts[i].key, "outliers") == 0)
			return true;
	return false;
}

static void add_finding(struct rule_input *input, const struct outliers *outliers)
{
	const struct largest_part *part = outliers->example ? &outliers->example->largest : NULL;
	const bool is_common = part && 2 * outliers->sharing >= outliers->examined;
	struct time_finding *finding = is_common ? finding_of_same_cause(input, part) : NULL;
	if (finding) {
		if (!has_outliers(finding)) {
			buffer_add_str(&finding->summary, STR(" It explains the outliers: "));
			add_figures(input, outliers, finding);
		}
		return;
	}
	const bool is_cold = is_common && activity_in(part) == ACTIVITY_COMPILE;
	const bool is_passing = is_cold || (is_common && is_queued(part));
	const bool is_costly = is_share(outliers->excess_us, outliers->route->unqueued_us, 20);
	finding = rule_add(
		input, (struct time_finding){
			       is_cold ? "opcache_cold" : "outliers",
			       is_passing || (outliers->count == 1 && !is_costly) ? URGENCY_LOW
			       : is_common && is_costly && outliers->count >= 3   ? URGENCY_HIGH
										  : URGENCY_MEDIUM,
			       .impact_us = outliers->excess_us, .route = outliers->route,
			       .place = is_common ? place_of(part) : NULL,
			       .call = is_common ? part->call : NULL});
	add_figures(input, outliers, finding);
	if (!is_common) {
		buffer_add_str(&finding->hypothesis,
		               STR("No one call or line explains most of them. They may "
		                   "have more data to work on than the others."));
		return;
	}
	if (outliers->examined > 1)
		buffer_printf(&finding->summary, " In %zu of the %zu slowest, the largest part is ",
		              outliers->sharing, outliers->examined);
	else
		buffer_add_str(&finding->summary, STR(" Its largest part is "));
	if (part->call)
		buffer_add_str(&finding->summary,
		               part->calls > 1 ? STR("a repeated call") : STR("a call"));
	else
		largest_part_add_text(part, 0, &finding->summary);
	buffer_printf(&finding->summary, " (%s ms%s).", ms_text(part->us).text,
	              outliers->sharing > 1 ? " in one" : "");
	buffer_add_str(
		&finding->hypothesis,
		is_cold ? STR("Opcache was probably cold, as after a restart or a deployment.")
		: is_queued(part)
			? STR("Something else probably had the CPUs at those moments.")
			: STR("Only some requests take that path, or have that much data: "
	                      "perhaps those that miss a cache."));
}

void find_outliers(struct rule_input *input)
{
	const struct route_list *routes = &input->report->chosen;
	const size_t limit = input->findings->count + MAX_OUTLIER_FINDINGS;
	struct outliers outliers;
	for (size_t i = 0; i < routes->count && input->findings->count < limit; i++)
		if (!str_equal(buffer_str(&routes->items[i]->name), OTHER_ROUTES) &&
		    gather(routes->items[i], &outliers))
			add_finding(input, &outliers);
}
