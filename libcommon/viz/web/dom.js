// Making and finding elements. Text only ever enters the page as text nodes.
/* exported byId, make, makeButton, showNotice */
"use strict";

/** @param {string} id */
function byId(id) {
	return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {(Node | string)[]} contents
 */
function make(tag, className, ...contents) {
	const element = document.createElement(tag);
	element.className = className;
	element.append(...contents);
	return element;
}

/**
 * @param {string} className
 * @param {() => unknown} action
 * @param {(Node | string)[]} contents
 */
function makeButton(className, action, ...contents) {
	const button = make("button", className, ...contents);
	button.addEventListener("click", action);
	return button;
}

/** @param {string} text empty to take the notice down */
function showNotice(text) {
	byId("notice").textContent = text;
}
