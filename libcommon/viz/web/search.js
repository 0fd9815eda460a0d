// Search: of the items that are loaded, and of the whole heap if the page is live.
/* exported search, nextResult */
"use strict";

const MOST_RESULTS = 50;
const MOST_MATCH_MARKS = 2000;

let resultIndex = -1;

/**
 * A path is matched by its end alone, or all that is under a match would be one too.
 * @param {Item} item
 * @param {string} text in lower case
 */
function isMatch(item, text) {
	const { name = "", step = "", form, address, node } = item.wire;
	if (form === "others")
		return false;
	item.searchText ||= `${name}\n${step}`.toLowerCase();
	if (item.searchText.includes(text) || address === text)
		return true;
	if (text[0] === "#")
		return item.isNode && text === `#${node}`;
	return step !== "" && text.length > step.length &&
		item.rawPath.slice(-text.length).toLowerCase() === text;
}

/**
 * Examples repeat what their groups have, so they are searched only if nothing else matches.
 * @param {string} text
 */
function searchLoaded(text) {
	const matches = [];
	for (let items = [heap]; items.length > 0 && matches.length === 0;) {
		const examples = [];
		for (const item of items) {
			if (isMatch(item, text))
				matches.push(item);
			items.push(...item.children);
			if (item.example)
				examples.push(item.example);
		}
		items = examples;
	}
	return matches.sort((a, b) => b.bytes - a.bytes);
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
	const list = await ask("search", { text });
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
