// The keyboard. page.html lists the keys for the user.
/* exported listenToKeys */
"use strict";

const TURN_PIXELS = 24;

/** @param {number} way 1 or -1 */
function goToSibling(way) {
	const { selected, top } = state;
	const siblings = (selected === top ? top : selected.parent)?.children ?? [];
	const next = siblings[siblings.indexOf(selected) + way];
	if (next)
		goTo(next);
}

/** @param {Item | null | undefined} item */
function goToIfAny(item) {
	if (item)
		goTo(item);
}

function focusSearch() {
	const input = /** @type {HTMLInputElement} */ (byId("search"));
	input.focus();
	input.select();
}

function clearMarks() {
	/** @type {HTMLInputElement} */ (byId("search")).value = "";
	byId("search").blur();
	search();
	setHighlights([]);
}

function toggleHelp() {
	const help = /** @type {HTMLDialogElement} */ (byId("help"));
	if (help.open)
		help.close();
	else
		help.showModal();
}

/** @type {Record<string, () => unknown>} */
const KEYS = {
	"ArrowDown": () => goToSibling(1),
	"ArrowUp": () => goToSibling(-1),
	"ArrowRight": () => goToIfAny(state.selected.children[0]),
	"ArrowLeft": () => goToIfAny(state.selected.parent),
	"Enter": () => openItem(state.selected),
	"Backspace": () => goUp(),
	"Home": () => selectItem(heap, heap),
	"Escape": clearMarks,
	"1": () => setView("treemap"),
	"2": () => setView("pack"),
	"3": () => setView("sunburst"),
	"4": () => setView("force"),
	"/": focusSearch,
	"n": () => nextResult(1),
	"N": () => nextResult(-1),
	"f": () => announce(state.selected),
	"a": () => turnStage(-TURN_PIXELS, 0, 1),
	"d": () => turnStage(TURN_PIXELS, 0, 1),
	"w": () => turnStage(0, -TURN_PIXELS, 1),
	"s": () => turnStage(0, TURN_PIXELS, 1),
	"+": () => turnStage(0, 0, 1.25),
	"-": () => turnStage(0, 0, 0.8),
	"?": toggleHelp,
};

/** @type {Record<string, () => unknown>} */
const SEARCH_KEYS = {
	Enter() {
		byId("search").blur();
		nextResult(1);
	},
	Escape: clearMarks,
};

/**
 * @param {EventTarget | null} target
 * @returns {target is HTMLElement}
 */
function isControl(target) {
	return target instanceof HTMLElement && target.matches("button, summary");
}

/** @param {KeyboardEvent} event */
function actionOf({ key, target, ctrlKey, metaKey, altKey }) {
	if (ctrlKey || metaKey || altKey)
		return undefined;
	if (/** @type {HTMLDialogElement} */ (byId("help")).open)
		return key === "?" ? toggleHelp : undefined;
	if (target === byId("search"))
		return SEARCH_KEYS[key];
	return key === "Enter" && isControl(target) ? undefined : KEYS[key];
}

function listenToKeys() {
	addEventListener("keydown", (event) => {
		const action = actionOf(event);
		if (action) {
			event.preventDefault();
			action();
		}
	});
	// A button that kept the focus after a click would take the next Enter.
	addEventListener("click", ({ detail }) => {
		if (detail > 0 && isControl(document.activeElement))
			document.activeElement.blur();
	});
}
