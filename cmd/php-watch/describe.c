#include "cmd/php-watch/describe.h"

#include "libcommon/base/clock.h"
#include "libcommon/process/pagemap.h"
#include "libcommon/target/route.h"

static void add_value(struct json_writer *json, enum trigger_kind kind,
                      const struct reading *reading)
{
	if (kind == TRIGGER_VARIABLE)
		jsonw_number(json, "value", buffer_str(&reading->json));
	else
		jsonw_fixed(json, "value", reading->number,
		            kind == TRIGGER_REQUEST_TIME ? 3
		            : kind == TRIGGER_CPU        ? 1
		                                         : 0);
}

struct watch_event *describe_triggers(const struct monitor *monitor, enum event_kind kind,
                                      trigger_set triggers)
{
	const struct options *opts = monitor->shared->opts;
	struct watch_event *event = xcalloc(1, sizeof(*event));
	event->kind = kind;
	event->pid = monitor->target->pid;
	event->tid = monitor->target->process->pid;
	event->is_of_thread = monitor->target->php.is_thread_safe;
	event->time_ns = clock_ns(CLOCK_REALTIME);
	event->is_of_request = kind != EVENT_EXIT;

	struct json_writer json = {.out = &event->triggers_json};
	jsonw_open_array(&json, NULL);
	for (size_t i = 0; i < opts->trigger_count; i++) {
		if (!(triggers & trigger_bit(i)))
			continue;
		const struct trigger *trigger = &opts->triggers[i];
		const char *name = trigger->option;
		if (trigger->kind == TRIGGER_RSS || trigger->kind == TRIGGER_CPU)
			event->is_of_request = false;
		buffer_printf(&event->trigger_names, "%s%s", event->trigger_names.len ? "," : "",
		              name);
		jsonw_open_object(&json, NULL);
		jsonw_string(&json, "name", str_from(name));
		jsonw_string(&json, "condition", str_from(trigger->text));
		if (kind != EVENT_EXIT)
			add_value(&json, trigger->kind, &monitor->readings[i]);
		jsonw_close_object(&json);
	}
	jsonw_close_array(&json);
	return event;
}

static void add_stack(const struct stack *stack, struct watch_event *event)
{
	if (!stack) {
		event_skip(event, ACTION_TRACE_ONCE, SKIP_FAILURE,
		           "it was running no PHP code, or did not hold still");
		return;
	}
	struct json_writer json = {.out = &event->stack_json};
	jsonw_open_array(&json, NULL);
	for (uint32_t i = 0; i < stack->depth; i++) {
		jsonw_open_object(&json, NULL);
		jsonw_string(&json, "function", stack->frames[i]->function);
		jsonw_string(&json, "file", stack->frames[i]->file);
		jsonw_int(&json, "line", stack->frames[i]->line);
		jsonw_close_object(&json);
	}
	jsonw_close_array(&json);
}

static void add_activity(const struct monitor *monitor, struct watch_event *event)
{
	const struct rule_sight *sight = monitor->sight;
	event->state = monitor->state;
	if (!sight)
		return;
	const struct rule_match *run = route_find_run(sight, sight->method.len > 0);
	route_add_of_sight(sight, run, route_query_of(sight, run), &event->route);
	event->call_kind = sight->call.kind;
	buffer_add_str(&event->call_target, sight->call.target);
}

void describe_process(struct monitor *monitor, struct watch_event *event)
{
	event->time_ns = clock_ns(CLOCK_REALTIME) - (monotonic_ns() - monitor->polled_ns);
	event->has_heap = monitor->has_heap || monitor_read_heap(monitor);
	event->usage = monitor->heap.size;
	event->peak = monitor->heap.peak;
	event->real_usage = monitor->heap.real_size;
	event->rss = pagemap_resident_size(monitor->target->process);
	event->has_uri = monitor_read_uri(monitor, &event->uri);
	event->request = monitor->clock;
	const struct stack *stack = monitor_stack(monitor);
	if (stack && monitor_has_same_request(monitor))
		add_activity(monitor, event);
	if (action_is_in(event->actions, ACTION_TRACE_ONCE))
		add_stack(stack, event);
}
