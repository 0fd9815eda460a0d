// Moving about: which item is open on the stage, which is selected, and in which view.
/* exported showAll, setView, selectItem, openItem, goUp, goTo, reveal, revealNode, followUrl */
"use strict";

// Counts the moves, so that one that had to wait for the server does not undo a later one.
let moveCount = 0;

/** @type {Map<number, {top: Item, selected: Item}>} by the state of an entry in the history */
const visits = new Map();

function showCrumbs() {
	const MOST = 9;
	const items = state.top.lineage();
	const shown = items.length > MOST ? [heap, null, ...items.slice(2 - MOST)] : items;
	byId("crumbs").replaceChildren(...shown.map((item) => {
		if (!item)
			return make("span", "gap", "\u2026");
		return makeButton("", () => {
			openItem(item);
			announce(item);
		}, item.title);
	}));
}

// A link to the page then leads to the same view and node, and Back to what was open before.
function rememberInUrl() {
	const { isNode, wire } = state.selected;
	const hash = `#${state.view}${isNode && wire.node ? `/${wire.node}` : ""}`;
	const visit = visits.get(history.state);
	if (!visit)
		history.replaceState(Math.random(), "", hash);
	else if (visit.top !== state.top)
		history.pushState(Math.random(), "", hash);
	else if (hash !== location.hash)
		history.replaceState(history.state, "", hash);
	visits.set(history.state, { top: state.top, selected: state.selected });
}

async function followUrl() {
	const [view, node] = location.hash.slice(1).split("/");
	if (Object.hasOwn(VIEWS, view))
		state.view = view;
	const visit = visits.get(history.state);
	moveCount++;
	Object.assign(state, visit ?? { top: heap, selected: heap });
	showAll();
	if (!visit && /^\d+$/.test(node))
		await revealNode(Number(node));
	else
		rememberInUrl();
}

function showAll() {
	for (const name of Object.keys(VIEWS))
		byId(`view-${name}`).setAttribute("aria-pressed", String(name === state.view));
	byId("hint").textContent = VIEWS[state.view].hint;
	showCrumbs();
	drawStage();
	showDetails();
	placeHighlights();
}

/** @param {string} name */
function setView(name) {
	state.view = name;
	showAll();
	rememberInUrl();
}

/**
 * @param {Item} selected
 * @param {Item} top
 */
async function selectItem(selected, top = state.top) {
	const isNewTop = top !== state.top;
	moveCount++;
	Object.assign(state, { selected, top });
	showNotice("");
	if (isNewTop) {
		showAll();
	} else {
		drawOutlines();
		showDetails();
	}
	rememberInUrl();
	if (selected.hasMore && first.is_live) {
		await loadChildren(selected);
		if (state.selected === selected)
			showDetails();
	}
}

/** @param {Item} item */
function openItem(item) {
	if (item.canOpen)
		selectItem(item, item);
	else
		goTo(item);
}

function goUp() {
	if (state.top.parent)
		selectItem(state.top, state.top.parent);
}

/**
 * Selects an item, and changes the stage only if it is not there.
 * @param {Item} item
 */
function goTo(item) {
	if (isDrawn(item))
		selectItem(item);
	else
		reveal(item);
}

/**
 * Shows an item among its siblings, or by itself if it is summed with them.
 * @param {Item} item
 */
function reveal(item) {
	const { parent } = item;
	selectItem(item, parent?.children.includes(item) ? parent : item);
}

/** @param {number} node */
async function revealNode(node) {
	const move = ++moveCount;
	const item = await loadNode(node);
	if (item?.parent)
		await loadChildren(item.parent);
	if (!item)
		showNotice(`Node #${node} is not among this file's items.`);
	else if (move === moveCount)
		reveal(item);
}
