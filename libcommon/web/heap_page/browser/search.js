// Search: of the items that are loaded, and of the whole heap if the page is live.
/* exported search, nextResult */
"use strict";

const MOST_RESULTS = 50;
const MOST_MATCH_MARKS = 2000;

let resultIndex = -1;

/**
 * The name or step of an item that has the text in it, if any. A path is matched by its end alone,
 * or all that is under a match would be one too.
 * @param {Item} item
 * @param {string} text in lower case
 */
function matchIn(item, text) {
	const { name = "", step = "", form, address, node } = item.wire;
	if (form === "others")
		return undefined;
	if (address === text || (item.isNode && text === `#${node}`))
		return text;
	item.searchTexts ??= [name, step].map((each) => visible(each).toLowerCase());
	const isEndOfPath = text.length > step.length && item.rawPath !== item.parent?.rawPath &&
		item.rawPath.slice(-text.length).toLowerCase() === text;
	return isEndOfPath ? text : item.searchTexts.find((each) => each.includes(text));
}

/**
 * Examples repeat the classes and properties of their groups, so those count only in the groups.
 * @param {string} text
 */
function searchLoaded(text) {
	/** @type {Map<string, Item>} by key, since a node may be an example in two places */
	const matches = new Map();
	const summed = new Set();
	for (let items = [heap], areExamples = false; items.length > 0; areExamples = true) {
		/** @type {Item[]} */
		const examples = [];
		for (const item of items) {
			const match = matchIn(item, text);
			if (match && !matches.has(item.key) && !(areExamples && summed.has(match)))
				matches.set(item.key, item);
			if (match && item.wire.form)
				summed.add(match);
			items.push(...item.children);
			examples.push(...item.examples);
		}
		items = examples;
	}
	return [...matches.values()].sort((a, b) => b.bytes - a.bytes);
}

/**
 * @param {string} heading
 * @param {HTMLElement[]} rows
 */
function showResults(heading, rows) {
	resultIndex = -1;
	byId("results-section").hidden = heading === "";
	byId("results-heading").textContent = heading;
	byId("results").replaceChildren(...rows);
}

/** @param {number} count */
function matchesText(count) {
	return `${countText(count)} ${count === 1 ? "match" : "matches"}`;
}

async function search() {
	const input = /** @type {HTMLInputElement} */ (byId("search"));
	const text = input.value;
	const matches = text ? searchLoaded(text.toLowerCase()) : [];
	state.matches = new Map(matches.slice(0, MOST_MATCH_MARKS).map((item) => [item, true]));
	drawOutlines();
	const rows = matches.slice(0, MOST_RESULTS)
		.map((item) => itemRow(item, item.shortPath, matches[0].bytes));
	if (!text || !first.is_live) {
		showResults(text && `${matchesText(matches.length)} among this file's items`, rows);
		return;
	}

	showResults("Searching", rows);
	const list = await ask("search", { text }).catch((error) => {
		if (input.value === text)
			showResults(`${matchesText(matches.length)} among the loaded items`, rows);
		throw error;
	});
	if (input.value !== text)
		return;
	// The server looks at single steps, and knows neither whole paths nor sums.
	if (list.total === 0)
		showResults(matchesText(matches.length), rows);
	else
		showResults(`${matchesText(list.total)} in the heap`,
			list.items.map((wire) => nodeRow(wire, list.items[0].bytes)));
}

/** @param {number} way 1 or -1 */
function nextResult(way) {
	const rows = /** @type {HTMLElement[]} */ ([...byId("results").children]);
	if (rows.length === 0)
		return;
	resultIndex = (Math.max(resultIndex + way, -1) + rows.length) % rows.length;
	rows.forEach((row, index) => row.classList.toggle("current", index === resultIndex));
	rows[resultIndex].scrollIntoView({ block: "nearest" });
	rows[resultIndex].click();
}
