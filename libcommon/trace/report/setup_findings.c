// Findings about how PHP is set up: opcache, Xdebug, the size of a pool, and its CPU.

#include "libcommon/trace/report/finding_rules.h"

static void add_compile_share(const struct rule_input *input, struct time_finding *finding)
{
	const uint64_t us = input->split.by_activity[ACTIVITY_COMPILE];
	if (us == 0)
		return;
	buffer_printf(&finding->summary, "%sCompiling PHP files takes %s ms, %s of the time.",
	              finding->summary.len ? " " : "", ms_text(us).text,
	              share_text(us, input->split.total_us).text);
	rule_number(finding, "compile_us", us);
}

static void find_opcache_fault(struct rule_input *input)
{
	const struct conditions *conditions = &input->report->conditions;
	const uint64_t us = input->split.by_activity[ACTIVITY_COMPILE];
	const bool is_much =
		is_well_sampled(input, us) && is_share(us, input->report->all.unqueued_us, 10);
	const bool is_off = conditions->has_opcache_off ||
	                    (conditions->has_cli_without_opcache && !conditions->has_opcache_on);
	if (!is_much && !conditions->has_opcache_off && !conditions->has_opcache_full)
		return;
	struct time_finding *finding = rule_add(
		input, (struct time_finding){"opcache_off", is_much ? URGENCY_HIGH : URGENCY_MEDIUM,
	                                     .impact_us = us});
	if (conditions->has_opcache_off) {
		buffer_add_str(&finding->summary, conditions->has_opcache_on
		                                          ? STR("Opcache is off in some processes.")
		                                          : STR("Opcache is off."));
		buffer_add_str(&finding->hypothesis,
		               STR("Without it, each request compiles every file that it loads."));
		rule_check(finding,
		           "Load the extension (zend_extension=opcache), set opcache.enable=1, "
		           "and restart PHP.");
	} else if (conditions->has_opcache_full) {
		finding->kind = "opcache_full";
		buffer_add_str(&finding->summary, STR("Opcache is full."));
		buffer_add_str(&finding->hypothesis,
		               STR("Files that do not fit are compiled again by each request."));
		rule_check(finding,
		           "Raise opcache.memory_consumption and opcache.max_accelerated_files, "
		           "and restart PHP. opcache_get_status() shows which ran out.");
	} else if (is_off) {
		finding->severity = URGENCY_LOW;
		buffer_add_str(&finding->summary,
		               STR("Opcache is off, as is usual on the command line."));
		buffer_add_str(&finding->hypothesis,
		               STR("Each run compiles every file that it loads."));
		rule_check(finding, "For a command that runs often, set opcache.enable_cli=1 and "
		                    "opcache.file_cache to a folder that it can write.");
	} else {
		finding->kind = "opcache_cold";
		finding->severity = URGENCY_MEDIUM;
		buffer_add_str(
			&finding->hypothesis,
			conditions->has_opcache_on
				? STR("Opcache is on, so it was probably cold, as after a restart "
		                      "or a deployment. It also does not keep eval()'d code.")
				: STR("Opcache may be off, or cold after a restart."));
		rule_check(finding,
		           "Record again once the site has been in use. If this stays, look at "
		           "opcache_get_status(), and for code that calls opcache_reset().");
	}
	add_compile_share(input, finding);
}

static void find_xdebug(struct rule_input *input)
{
	const struct str mode = buffer_str(&input->report->conditions.xdebug_mode);
	if (mode.len == 0)
		return;
	struct time_finding *finding =
		rule_add(input, (struct time_finding){.kind = "xdebug", URGENCY_HIGH});
	buffer_add_str(&finding->summary, STR("Xdebug is on, with the mode "));
	buffer_add_str(&finding->summary, mode);
	buffer_add_char(&finding->summary, '.');
	rule_text(finding, "mode", mode);
	buffer_add_str(
		&finding->hypothesis,
		STR("It adds work to every PHP function call, even with no debugger connected, "
	            "so PHP code probably takes longer here than it would without it."));
	rule_check(finding,
	           "Set xdebug.mode=off, or remove its zend_extension line, and restart PHP. "
	           "XDEBUG_MODE in the environment overrides the setting.");
}

static void describe_pool(const struct rule_input *input, const struct pool_totals *pool,
                          struct time_finding *finding)
{
	struct buffer *text = &finding->summary;
	buffer_printf(text, "All %s workers of the pool ", count_text(pool->max_workers).text);
	buffer_add_str(text, pool->name);
	buffer_printf(text, "%swere busy at %s of %s checks", pool->name.len ? " " : "",
	              count_text(pool->full_moments).text, count_text(pool->moments).text);
	if (pool->knows_queue)
		buffer_printf(text, ", and up to %s connections waited for one",
		              count_text(pool->longest_queue).text);
	buffer_add_char(text, '.');
	rule_text(finding, "pool", pool->name);
	rule_number(finding, "max_workers", pool->max_workers);
	rule_number(finding, "checks", pool->moments);
	rule_number(finding, "full_checks", pool->full_moments);
	if (pool->knows_queue)
		rule_number(finding, "longest_queue", pool->longest_queue);
	buffer_add_str(
		&finding->hypothesis,
		STR("A request that finds no free worker waits before PHP sees it, so visitors "
	            "probably wait longer than this report shows."));
	const struct time_split *split = &input->split;
	if (is_share(split->by_state[STATE_QUEUED], split->total_us, 25))
		rule_check(finding,
		           "The workers already queue for a CPU, so more of them will not help. "
		           "Make the top routes cheaper, or add CPUs.");
	else if (is_share(split->by_kind[CALL_LOCK][STATE_WAITING], split->total_us, 25))
		rule_check(finding,
		           "The workers spend much of their time waiting for a lock, so more "
		           "of them would only wait too. Shorten that wait first.");
	else
		rule_check(finding,
		           "Raise pm.max_children, if there is memory for more workers and what "
		           "they wait for can take more. Shorter requests free workers too.");
}

static void find_full_pools(struct rule_input *input)
{
	const struct conditions *conditions = &input->report->conditions;
	const struct pool_totals *worst = NULL;
	uint64_t worst_moments = 0;
	for (size_t i = 0; i < conditions->names.count; i++) {
		const struct pool_totals *pool = &conditions->processes[i].pool;
		const uint64_t moments =
			pool->knows_queue ? pool->queued_moments : pool->full_moments;
		if (moments > MAX(worst_moments, 1) &&
		    is_share(moments, pool->moments, pool->knows_queue ? 2 : 50)) {
			worst = pool;
			worst_moments = moments;
		}
	}
	if (!worst)
		return;
	const bool is_often = worst->knows_queue && is_share(worst_moments, worst->moments, 25);
	describe_pool(
		input, worst,
		rule_add(input, (struct time_finding){.kind = "pool_saturated",
	                                              is_often ? URGENCY_HIGH : URGENCY_MEDIUM}));
}

static void find_lack_of_cpu(struct rule_input *input)
{
	const struct conditions *conditions = &input->report->conditions;
	const uint64_t us = input->split.by_state[STATE_QUEUED];
	const uint64_t total = input->split.total_us;
	struct quota_totals quota = {0};
	for (size_t i = 0; i < conditions->names.count; i++)
		if (conditions->processes[i].quota.throttled_us > quota.throttled_us)
			quota = conditions->processes[i].quota;
	const bool is_throttled = is_share(quota.throttled_us, input->report->extent.span_us, 5);
	if (!is_well_sampled(input, us) || !is_share(us, total, is_throttled ? 5 : 25))
		return;
	struct time_finding *finding =
		rule_add(input, (struct time_finding){is_throttled ? "cpu_quota" : "cpu_saturated",
	                                              is_throttled && is_share(us, total, 20)
	                                                      ? URGENCY_HIGH
	                                                      : URGENCY_MEDIUM,
	                                              .impact_us = us});
	buffer_printf(&finding->summary,
	              "PHP was ready to run but had no CPU for %s ms, %s of the time.",
	              ms_text(us).text, share_text(us, total).text);
	rule_number(finding, "queued_us", us);
	if (!is_throttled) {
		buffer_add_str(
			&finding->hypothesis,
			STR("The host probably has more busy processes than CPUs, or a container's "
		            "CPU limit holds PHP back."));
		rule_check(finding,
		           "See in top what else uses the CPUs. If it is PHP itself, make the top "
		           "routes cheaper or add CPUs; more workers will not help.");
		return;
	}
	buffer_printf(&finding->summary, " Its limit of %.2f CPUs held it back for %s ms.",
	              (double)quota.quota_us / 1e6, ms_text(quota.throttled_us).text);
	rule_number(finding, "quota_us", quota.quota_us);
	rule_number(finding, "throttled_us", quota.throttled_us);
	buffer_add_str(
		&finding->hypothesis,
		STR("Once a cgroup has used its quota, all its processes stop until the next "
	            "period, even if the host has idle CPUs."));
	rule_check(finding,
	           "Raise the limit: --cpus in Docker, resources.limits.cpu in Kubernetes, or "
	           "CPUQuota in systemd.");
}

void find_setup_faults(struct rule_input *input)
{
	find_opcache_fault(input);
	find_xdebug(input);
	// One request is not slowed by the queue before it.
	if (!input->report->choice.request)
		find_full_pools(input);
	find_lack_of_cpu(input);
}
