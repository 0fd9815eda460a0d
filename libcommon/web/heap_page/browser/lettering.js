// The labels of cells. A name may be shortened to fit; a figure is shown whole or not at all.
/* exported OWN_TITLE, fitHeading, fitLines, writeLine, writeBlock, writeOnArc */
"use strict";

const LINE_HEIGHT = 14;
const PLAIN_FONT = "11px system-ui, sans-serif";
const BOLD_FONT = `600 ${PLAIN_FONT}`;
const INK = "#17202b";
const FAINT_INK = "#3c4756";
const OWN_TITLE = "(own)";
const LEAST_LETTERS = 4;
const BARE_NAMES = [
	/^[\d,]+ (?:\u00d7 )?(.+)$/u,
	/^(array)\([\d,]+\)$/u,
	/^('.*)$/u,
	/\['([^']+)'\]$/u,
	/^\{([^{}]+)\}$/u,
	/(?:->|::|\\(?![xu]))([^\\>:]+)$/u,
];

/** @param {Cell} cell */
function cellWords({ item, isOwn }) {
	const name = isOwn ? OWN_TITLE : item.caption;
	return { name, type: item.type === name ? "" : item.type };
}

/**
 * The last step of a path, without its punctuation, its namespace or its figures.
 * @param {string} name
 */
function bareName(name) {
	return BARE_NAMES.map((pattern) => pattern.exec(name)?.[1]).find(Boolean) ?? name;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {boolean} isBold
 */
function useInk(context, isBold) {
	context.font = isBold ? BOLD_FONT : PLAIN_FONT;
	context.fillStyle = isBold ? INK : FAINT_INK;
	context.textBaseline = "middle";
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string[]} choices
 * @param {number} width
 */
function firstThatFits(context, choices, width) {
	return choices.find((text) => context.measureText(text).width <= width);
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} width
 */
function crop(context, text, width) {
	let measured = context.measureText(text).width;
	for (let characters = [...text]; measured > width;) {
		const fitting = Math.ceil(characters.length * width / measured) - 1;
		if (fitting < LEAST_LETTERS)
			return "";
		characters = characters.slice(0, fitting);
		text = `${characters.join("")}\u2026`;
		measured = context.measureText(text).width;
	}
	return text;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} name
 * @param {number} width
 */
function fitName(context, name, width) {
	return firstThatFits(context, [name], width) ?? crop(context, bareName(name), width);
}

/**
 * A cell's name, size and type on one line, as far as they fit.
 * @param {CanvasRenderingContext2D} context
 * @param {Cell} cell
 * @param {number} width
 */
function fitHeading(context, cell, width) {
	const { name, type } = cellWords(cell);
	const size = sizeText(cell.bytes);
	const choices = [[name, size, type], [name, size], [bareName(name), size]]
		.map((parts) => parts.filter(Boolean).join(" \u00b7 "));
	useInk(context, true);
	return firstThatFits(context, choices, width) ?? fitName(context, name, width);
}

/**
 * The same on a line each. The first is to be bold.
 * @param {CanvasRenderingContext2D} context
 * @param {Cell} cell
 * @param {number} width
 * @param {number} height
 */
function fitLines(context, cell, width, height) {
	if (width < 20 || height < LINE_HEIGHT)
		return [];
	const { name, type } = cellWords(cell);
	useInk(context, true);
	const first = fitName(context, name, width);
	useInk(context, false);
	const size = firstThatFits(context, [sizeText(cell.bytes)], width) ?? "";
	const lines = first ? [first, size, size && fitName(context, type, width)] : [];
	return lines.filter(Boolean).slice(0, height / LINE_HEIGHT);
}

/**
 * Aligned as the context says.
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} x
 * @param {number} y
 */
function writeLine(context, text, x, y, isBold = true) {
	useInk(context, isBold);
	context.fillText(text, x, y);
}

/**
 * A cell's lines, in a box with that centre.
 * @param {CanvasRenderingContext2D} context
 * @param {Cell} cell
 * @param {number} x
 * @param {number} y
 * @param {number} width
 * @param {number} height
 */
function writeBlock(context, cell, x, y, width, height) {
	const lines = fitLines(context, cell, width, height);
	context.textAlign = "center";
	lines.forEach((line, index) => writeLine(context, line, x,
		y + (index - (lines.length - 1) / 2) * LINE_HEIGHT, index === 0));
}

/**
 * Angles are clockwise from the top. In the lower half the text runs the other way, to be upright.
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {d3.Circle} circle
 * @param {number} middle
 */
function writeOnArc(context, text, { x, y, r }, middle, isBold = true) {
	useInk(context, isBold);
	context.textAlign = "center";
	const characters = [...text];
	const widths = characters.map((character) => context.measureText(character).width / r);
	const way = Math.cos(middle) < 0 ? -1 : 1;
	let angle = middle - way * widths.reduce((sum, width) => sum + width, 0) / 2;
	characters.forEach((character, index) => {
		context.save();
		context.translate(x, y);
		context.rotate(angle + way * widths[index] / 2 + (way < 0 ? Math.PI : 0));
		context.fillText(character, 0, -way * r);
		context.restore();
		angle += way * widths[index];
	});
}
