// The side panel's account of the selected item.
/* exported showDetails */
"use strict";

/** @param {Item} item */
function listFacts(item) {
	const { wire } = item;
	const { meta } = first;
	const isObject = wire.kind === "object";
	const address = wire.address ? ` at ${wire.address}` : "";
	/** @type {[string, string | false | undefined][]} */
	const facts = item === heap ? [
		["In use", `${sizeText(item.bytes)} (${countText(item.bytes)} bytes)`],
		["Peak", sizeText(meta.peak_bytes)],
		["Limit", meta.memory_limit ? sizeText(meta.memory_limit) : "none"],
	] : [
		["Retained", sizeAndShare(item.bytes)],
		["Own", wire.form !== "others" && sizeText(wire.own)],
		["Count", item.count > 1 && countText(item.count)],
		["Average", item.count > 1 && sizeText(Math.round(item.bytes / item.count))],
		isObject ? ["Class", wire.name] : ["Kind", wire.kind],
		["Name", !isObject && wire.kind !== "string" && wire.name],
		["Text", wire.length !== undefined && item.type],
		["Length", wire.length !== undefined && countText(wire.length)],
		["Entries", wire.entries !== undefined && countText(wire.entries)],
		["Source", wire.source],
		["Node", item.isNode && `#${wire.node}${address}`],
	];
	return facts.flatMap(([name, value]) =>
		(value ? [make("dt", "", name), make("dd", "", visible(value))] : []));
}

/** @param {Item} item */
function listRemarks(item) {
	const { wire } = item;
	return [
		wire.kind === "unexplained" && "Live allocations for which no owner was found.",
		wire.shared &&
			"Held in several ways, so no one holder retains it. This is the shortest.",
		wire.form === "chain" && "Each of these retains the next.",
		item.hasMore && !first.is_live && "What it retains is summed here. " +
			"For the parts, use heap-serve, or heap-viz with a larger --max-items.",
	].flatMap((remark) => (remark ? [make("p", "remark", remark)] : []));
}

/**
 * @param {WireFinding} finding
 * @param {Item} subject
 */
function findingCard(finding, subject) {
	const checks = finding.next_checks.map((check) => make("li", "", visible(check)));
	const card = make("details", "finding",
		make("summary", "", make("span", `severity ${finding.severity}`, finding.severity),
			visible(finding.summary)),
		make("p", "", visible(finding.hypothesis)), make("ul", "", ...checks));
	if (subject !== heap)
		card.append(makeButton("action", () => {
			reveal(subject);
			announce(subject);
		}, "Show where"));
	return card;
}

/**
 * Those about something in the item, or about something that it is in.
 * @param {Item} item
 */
function listFindings(item) {
	const lineage = item.lineage();
	return first.findings.flatMap((finding, index) => {
		const subject = heap.at(first.finding_places[index]);
		const isNear = subject.lineage().includes(item) ||
			(subject !== heap && lineage.includes(subject));
		return isNear ? [findingCard(finding, subject)] : [];
	});
}

/** @param {Item} item */
function listContents(item) {
	const rows = item.children.map((child) => itemRow(child, child.title, item.bytes));
	if (rows.length > 0 && item.wire.own > 0) {
		const title = item.count > 1 ? "themselves" : "itself";
		const after = item.children.filter((child) => child.bytes > item.wire.own).length;
		const row = makeRow(item, title, item.wire.own, item.bytes, () => goTo(item));
		row.classList.add("own");
		rows.splice(after, 0, row);
	}
	return rows;
}

/**
 * A button that gives way to some of a sum's members, and to a button for the next.
 * @param {Item} item
 * @param {number} offset
 */
function membersButton(item, offset) {
	const button = makeButton("action", async () => {
		const list = await ask("members", { key: item.key, offset: String(offset) });
		const end = offset + list.items.length;
		button.replaceWith(...list.items.map((wire) => nodeRow(wire, item.bytes)),
			...end < list.total ? [membersButton(item, end)] : []);
	}, offset > 0 ? `More of ${countText(item.count - offset)}` : "List them");
	return button;
}

/** @param {Item} item */
function listMembers(item) {
	const { example, wire } = item;
	const hasMembers = wire.form === "group" || wire.form === "chain";
	return [
		...example ? [itemRow(example, `largest: ${example.title}`, item.bytes)] : [],
		...first.is_live && hasMembers ? [membersButton(item, 0)] : [],
	];
}

/**
 * @param {string} id
 * @param {HTMLElement[]} contents
 */
function fillSection(id, contents) {
	byId(id).replaceChildren(...contents);
	byId(`${id}-section`).hidden = contents.length === 0;
}

function showDetails() {
	const item = state.selected;
	byId("details").dataset.nodeId = item.isNode ? String(item.wire.node) : "";
	byId("name").textContent = item.title;
	byId("path").textContent = item.path;
	byId("open").hidden = !item.canOpen || item === state.top;
	byId("facts").replaceChildren(...listFacts(item));
	byId("remarks").replaceChildren(...listRemarks(item));
	fillSection("findings", listFindings(item));
	fillSection("members", listMembers(item));
	fillSection("contents", listContents(item));
}
