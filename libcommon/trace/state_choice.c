#include "libcommon/trace/state_choice.h"

#include "libcommon/base/message.h"
#include "libcommon/base/size_text.h"
#include "libcommon/trace/weight.h"

bool state_choose(enum sample_state wanted, struct sample *sample, struct state_counts *counts)
{
	counts->of[sample->state] = weight_sum(counts->of[sample->state], sample->count);
	if (sample->state != wanted)
		return false;
	if (wanted == STATE_RUNNING && sample->unit == UNIT_WALL_US)
		sample->unit = UNIT_CPU_US;
	return true;
}

bool state_choice_report(enum sample_state wanted, const struct state_counts *counts,
                         struct error *err)
{
	const uint64_t unknown = counts->of[STATE_UNKNOWN];
	bool has_states = false;
	for (enum sample_state state = STATE_RUNNING; state < STATE_COUNT; state++)
		has_states |= counts->of[state] > 0;
	if (!has_states)
		return unknown == 0 ||
		       error_set(err, "--state: no sample has a state; " STATE_ADVICE);
	if (unknown > 0)
		message_warn("--state: left out %s sample%s without a state",
		             count_text(unknown).text, unknown == 1 ? "" : "s");
	if (counts->of[wanted] == 0)
		message_warn("--state: no sample is %s", sample_state_name(wanted).data);
	return true;
}
