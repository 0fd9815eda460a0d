// Findings about a class: it fills the heap, or its instances are wasteful.

#include "libcommon/findings/rules.h"
#include "libcommon/graph/reasons.h"

enum {
	MANY_INSTANCES = 50,
	MAX_COMPANIONS = 3,
};

// A class of which one instance holds the rest of the heap is that heap's container, not its
// contents.
static bool fills_the_heap(const struct inquest *inquest, const struct class_row *row)
{
	const bool is_a_container =
		row->largest_bytes > row->retained_bytes / 2 && row->largest_count < row->count / 2;
	const uint64_t objects = inquest->survey->census.kinds[NODE_OBJECT].bytes;
	return row->count >= MANY_INSTANCES && !is_a_container &&
	       inquest_is_notable(inquest, row->retained_bytes) &&
	       (row->shallow_bytes > objects / 2 ||
	        row->retained_bytes > inquest->summary->live_bytes / 10 * 3);
}

static void add_holders(struct inquest *inquest, struct finding *finding,
                        const struct reasons *reasons)
{
	const struct reason *first = &reasons->items[0];
	const struct reason *second = NULL;
	for (size_t i = 1; i < reasons->count && !second; i++)
		if (reasons->items[i].kind != REASON_CYCLE &&
		    reasons->items[i].count >= first->count / 10)
			second = &reasons->items[i];

	AUTO(buffer_free) struct buffer text = {0};
	reason_add_text(&text, inquest->view->tree, first);
	const struct str path = inquest_copy(inquest, buffer_str(&text));
	finding_add_fact(finding, "path", path);
	finding_add_number(finding, "path_count", first->count);
	finding->summary = inquest_text(inquest, "%s, in %s", finding->summary.data, path.data);
	if (!second)
		return;
	text.len = 0;
	reason_add_text(&text, inquest->view->tree, second);
	const struct str other = inquest_copy(inquest, buffer_str(&text));
	finding_add_fact(finding, "other_path", other);
	finding_add_number(finding, "other_path_count", second->count);
	finding->summary = inquest_text(inquest, "%s; %s are %sin %s", finding->summary.data,
	                                count_text(second->count).text,
	                                second->kind == REASON_ALSO ? "also " : "", other.data);
}

static void add_heaviest_property(struct inquest *inquest, struct finding *finding, path_id path)
{
	const path_id child = path_heaviest_child(inquest->view, path);
	const uint64_t bytes = inquest->view->totals[child].total_bytes;
	if (child == PATH_ROOT || inquest->view->tree->paths[child].repeats ||
	    bytes < finding->impact_bytes / 4)
		return;
	AUTO(buffer_free) struct buffer text = {0};
	path_add_text_after(&text, inquest->view->tree, child, path);
	const struct str property = inquest_copy(inquest, buffer_str(&text));
	finding_add_fact(finding, "heaviest_property", property);
	finding_add_number(finding, "heaviest_property_bytes", bytes);
	finding_add_check(finding,
	                  inquest_text(inquest, "If they must stay, shrink %s, which takes %s.",
	                               property.data, size_text(bytes).text));
}

static void add_companions(struct inquest *inquest, struct finding *finding,
                           const struct class_row *row)
{
	const struct census *census = &inquest->survey->census;
	AUTO(buffer_free) struct buffer names = {0};
	size_t found = 0;
	for (size_t i = 0; i < census->class_count && found < MAX_COMPANIONS; i++) {
		const struct class_row *other = &census->classes[i];
		const uint32_t most = MAX(other->count, row->count);
		if (other == row || most - MIN(other->count, row->count) > most / 20)
			continue;
		if (found++ > 0)
			buffer_add_str(&names, STR(", "));
		buffer_add_str(&names, other->name);
	}
	if (found == 0)
		return;
	const struct str text = inquest_copy(inquest, buffer_str(&names));
	finding_add_fact(finding, "companion_classes", text);
	finding->hypothesis = inquest_text(inquest, "%s There are about as many of %s.",
	                                   finding->hypothesis.data, text.data);
}

static void describe(struct inquest *inquest, const struct class_row *row,
                     const struct reasons *reasons, path_id path)
{
	const struct str name = inquest_copy(inquest, row->name);
	const struct str container =
		inquest_path_text(inquest, path_container(inquest->view, path));
	struct finding *finding = finding_new(inquest, "dominant_class", name, row->retained_bytes);
	finding->summary =
		inquest_text(inquest, "%s %s objects retain %s", count_text(row->count).text,
	                     name.data, inquest_amount(inquest, row->retained_bytes));
	finding->hypothesis =
		inquest_text(inquest, "%s gathers them and does not let go: %s each.",
	                     container.data, size_text(row->retained_bytes / row->count).text);
	finding_add_fact(finding, "class_name", name);
	finding_add_number(finding, "count", row->count);
	finding_add_number(finding, "memory_bytes", row->shallow_bytes);
	finding_add_number(finding, "retained_bytes", row->retained_bytes);
	finding_add_fact(finding, "container", container);
	add_holders(inquest, finding, reasons);
	finding_add_check(finding,
	                  inquest_text(inquest,
	                               "Bound %s, empty it between jobs, or work in "
	                               "batches. heap-report --why='%s' lists every holder.",
	                               container.data, name.data));
	add_heaviest_property(inquest, finding, path);
	add_companions(inquest, finding, row);

	for (size_t i = 0; i < reasons->count; i++)
		if (reasons->items[i].kind == REASON_SHORTEST &&
		    !inquest_claimant(inquest, reasons->items[i].holder))
			inquest_claim(inquest, finding, reasons->items[i].holder, true);
}

void find_dominant_class(struct inquest *inquest)
{
	const struct census *census = &inquest->survey->census;
	for (size_t i = 0; i < census->class_count; i++) {
		const struct class_row *row = &census->classes[i];
		if (!fills_the_heap(inquest, row))
			continue;
		AUTO(reasons_free) struct reasons reasons = reasons_find(inquest->view, row->text);
		const struct reason *most = reasons.items;
		while (most->kind != REASON_SHORTEST)
			most++;
		if (!inquest_is_explained(inquest, "dominant_class", most->holder,
		                          row->retained_bytes))
			describe(inquest, row, &reasons, most->holder);
	}
}

static struct finding *about_class(struct inquest *inquest, const char *kind,
                                   const struct class_row *row, uint32_t count, uint64_t bytes)
{
	const struct str name = inquest_copy(inquest, row->name);
	struct finding *finding = finding_new(inquest, kind, name, bytes);
	const struct finding dominant = {.kind = "dominant_class", .subject = name};
	finding->severity = MAX(finding->severity, findings_include(inquest->findings, &dominant)
	                                                   ? SEVERITY_LOW
	                                                   : SEVERITY_MEDIUM);
	finding_add_fact(finding, "class_name", name);
	finding_add_number(finding, "count", count);
	finding_add_number(finding, "total_size", bytes);
	return finding;
}

static void add_dynamic_properties(struct inquest *inquest, const struct class_row *row)
{
	struct finding *finding = about_class(inquest, "dynamic_properties_overhead", row,
	                                      row->dynamic_count, row->dynamic_bytes);
	finding->summary =
		inquest_text(inquest, "%s %s objects have property tables, which take %s",
	                     count_text(row->dynamic_count).text, finding->subject.data,
	                     inquest_amount(inquest, row->dynamic_bytes));
	finding->hypothesis =
		STR("A declared property costs 16 bytes. An undeclared one, or a "
	            "foreach, cast or dump of the object, adds a table of 376 or more.");
	finding_add_check(finding, STR("Declare the properties in a class, and do not iterate over "
	                               "the objects."));
}

static void add_empty_objects(struct inquest *inquest, const struct class_row *row, uint64_t bytes)
{
	struct finding *finding =
		about_class(inquest, "empty_object", row, row->empty_count, bytes);
	finding->summary = inquest_text(inquest, "%s %s objects have no properties, and take %s",
	                                count_text(row->empty_count).text, finding->subject.data,
	                                inquest_amount(inquest, bytes));
	finding->hypothesis = STR("They have no state, so nothing but identity tells them apart.");
	finding_add_check(finding, STR("Share one instance, or use an enum or null."));
}

void find_wasteful_objects(struct inquest *inquest)
{
	const struct census *census = &inquest->survey->census;
	for (size_t i = 0; i < census->class_count; i++) {
		const struct class_row *row = &census->classes[i];
		const uint64_t empty_bytes = row->shallow_bytes / row->count * row->empty_count;
		if (row->dynamic_count >= MANY_INSTANCES &&
		    inquest_is_notable(inquest, row->dynamic_bytes))
			add_dynamic_properties(inquest, row);
		else if (inquest_is_notable(inquest, empty_bytes))
			add_empty_objects(inquest, row, empty_bytes);
	}
}
