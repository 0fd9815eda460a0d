#include "libcommon/sampler/kernel/tick_account.h"

#include "libcommon/base/clock.h"

enum {
	// PHP leaves a fiber or a generator with no caller for a few instructions at each switch.
	MAX_CARRIED_TICKS = 4,
	// Each clock has its ticks a little before they are due, or a little after.
	MAX_UNEVEN_TICKS = 3,
};

static void miss(const struct tick_account *account, uint64_t ticks)
{
	struct sample_source *source = account->rules->source;
	if (!source_has_enough(source))
		source->counts->missed += ticks * account->rules->wanted_per_tick;
}

bool tick_account_reach(struct tick_account *account, const struct captured_ticks *ticks)
{
	uint64_t *counted = &account->counted[ticks->clock];
	if (ticks->first > *counted) {
		miss(account, ticks->first - *counted);
		*counted = ticks->first;
	}
	return ticks->end > *counted;
}

static void count_tick(struct tick_account *account, struct thread_reading *reading,
                       struct tick_delay delay, enum sample_state state, int64_t time_ns)
{
	const struct tick_rules *rules = account->rules;
	struct sample_source *source = rules->source;
	const struct target_reader *reader = &account->thread->reader;
	if (time_ns >= source->end_ns || source_has_enough(source))
		return;
	if (reading->result == READ_TAKEN && monotonic_ns() > rules->give_up_ns) {
		miss(account, 1);
		return;
	}
	reading->read.state = delay.state ? delay.state : state;
	// Only a script that destroys a fiber as it ends stays like that.
	if (reading->is_detached && (state == STATE_QUEUED || !reader->target->is_lone))
		reading->result = READ_LOST;
	if (reading->result == READ_TAKEN && reading->read.sight)
		sight_number_call(reading->read.sight, &account->calls);
	source_record(source, reader->target, reading->result, &reading->read,
	              &(struct read_occasion){delay.is_late ? 0 : time_ns, time_ns, -1});
	source->counts->missed += rules->wanted_per_tick - 1;
	if (reading->result == READ_IDLE)
		return;
	// A lone target that gives only losses ends the run, and is not warned of too.
	if (reader->target->is_lone && reading->result == READ_LOST && account->counts.taken == 0)
		account->counts.lost++;
	else
		source_check_target(source, reader, reading->result, &account->counts);
}

static void add_off_ticks(struct tick_account *account, const struct captured_ticks *ticks,
                          struct thread_reading *reading, struct tick_delay delay)
{
	struct sample_source *source = account->rules->source;
	uint64_t *tick = &account->counted[CLOCK_OFF_CPU];
	const volatile struct sampled_row *row = account->thread->timer.row;
	// Most of a large pool's ticks are idle, and need no time unless they count towards a
	// limit.
	if (reading->result == READ_IDLE && source->options->sample_limit == 0 &&
	    (int64_t)ticks->time_ns < source->end_ns) {
		source->counts->idle += (ticks->end - *tick) * account->rules->wanted_per_tick;
		*tick = ticks->end;
		source_note_idle(source, account->thread->reader.target);
	}
	const struct off_clock clock = row->off_clock;
	const uint64_t origin_ns = row->start_ns + ticks->ran_ns;
	for (; *tick < ticks->end; ++*tick) {
		const uint64_t time_ns = origin_ns + off_tick_ns(&clock, *tick);
		count_tick(account, reading, delay,
		           time_ns < ticks->woke_ns ? STATE_WAITING : STATE_QUEUED,
		           (int64_t)time_ns);
	}
}

static void add_run_ticks(struct tick_account *account, const struct captured_ticks *ticks,
                          struct thread_reading *reading, struct tick_delay delay)
{
	account->carried += ticks->end - ticks->first;
	account->counted[CLOCK_ON_CPU] = ticks->end;
	if (reading->is_detached && account->carried < MAX_CARRIED_TICKS)
		return;
	const struct tick_rules *rules = account->rules;
	const int64_t stolen = (int64_t)(ticks->ran_ns - ticks->charged_ns) / rules->period_ns;
	for (; account->carried > 0; account->carried--) {
		const bool is_stolen =
			!rules->source->options->by_cpu_time && (int64_t)account->stolen < stolen;
		account->stolen += is_stolen;
		count_tick(account, reading, delay, is_stolen ? STATE_QUEUED : STATE_RUNNING,
		           (int64_t)ticks->time_ns);
	}
}

void tick_account_add(struct tick_account *account, const struct captured_ticks *ticks,
                      struct thread_reading reading, struct tick_delay delay)
{
	(ticks->clock == CLOCK_ON_CPU ? add_run_ticks : add_off_ticks)(account, ticks, &reading,
	                                                               delay);
}

void tick_account_close(struct tick_account *account, int64_t now_ns)
{
	const struct tick_rules *rules = account->rules;
	struct sample_source *source = rules->source;
	const volatile struct sampled_row *row = account->thread->timer.row;
	if (source_has_enough(source))
		return;
	const int64_t end_ns = MIN(row->has_ended ? (int64_t)row->left_ns : now_ns, source->end_ns);
	const uint64_t ticks =
		(uint64_t)(MAX(end_ns - (int64_t)row->start_ns, 0) / rules->period_ns);
	const uint64_t *counted = account->counted;
	const uint64_t rest = ticks - MIN(ticks, counted[CLOCK_ON_CPU] + counted[CLOCK_OFF_CPU]);
	const uint64_t passed_over = source->options->by_cpu_time
	                                     ? MIN(rest, row->run_ticks - counted[CLOCK_ON_CPU])
	                                     : rest - MIN(rest, MAX_UNEVEN_TICKS);
	miss(account, passed_over + account->carried);
	// By CPU time, a tick at which it was off its CPU is idle.
	if (source->options->by_cpu_time)
		source->counts->idle += (rest - passed_over) * rules->wanted_per_tick;
}
