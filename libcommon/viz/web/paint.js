// Colours and lettering that the views share.
/* exported LEGEND, LINE_HEIGHT, itemColour, fillCell, cellTitle, cellHeading, writeLine,
   writeBlock, writeOnArc */
"use strict";

const LINE_HEIGHT = 14;
const PLAIN_FONT = "11px system-ui, sans-serif";
const BOLD_FONT = `600 ${PLAIN_FONT}`;
const INK = "#17202b";
const FAINT_INK = "#3c4756";

/** @type {Record<string, [number, number]>} hue and saturation */
const HUES = {
	"object": [212, 72],
	"array": [38, 88],
	"string": [128, 44],
	"code": [272, 52],
	"frame": [174, 46],
	"variables": [174, 46],
	"reference": [60, 50],
	"resource": [322, 58],
	"garbage": [4, 76],
	"unknown holder": [4, 76],
	"unexplained": [4, 30],
};
const PLAIN_HUE = [215, 14];
const LEGEND = ["object", "array", "string", "code", "frame", "resource", "garbage", "engine"];

/**
 * A class's shade of the objects' colour is its own.
 * @param {{kind?: string, name?: string}} wire
 * @param {number} lightness
 */
function itemColour({ kind = "", name = "" }, lightness) {
	const [hue, saturation] = HUES[kind] ?? PLAIN_HUE;
	let hash = 16;
	for (let i = 0; kind === "object" && i < name.length; i++)
		hash = (hash * 31 + name.charCodeAt(i)) % 1009;
	return `hsl(${hue + hash % 33 - 16} ${saturation}% ${lightness}%)`;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Cell} cell
 * @param {Path2D} shape
 * @param {boolean} isFrame whether its children are drawn on top of it
 */
function fillCell(context, cell, shape, isFrame) {
	const lightness = isFrame ? 90 - cell.depth % 2 * 5 : cell.isOwn ? 81 : 73;
	context.fillStyle = itemColour(cell.item.wire, lightness);
	context.fill(shape);
	context.lineWidth = 1;
	context.strokeStyle = isFrame ? itemColour(cell.item.wire, 62) : "#ffffffd0";
	context.stroke(shape);
}

/** @param {Cell} cell */
function cellTitle(cell) {
	if (!cell.isOwn)
		return cell.item.title;
	return cell.item.count > 1 ? "themselves" : "itself";
}

/**
 * All on one line.
 * @param {Cell} cell
 */
function cellHeading(cell) {
	const type = cell.item.wire.kind === "engine" ? "" : cell.item.type;
	return [cellTitle(cell), sizeText(cell.bytes), type].filter(Boolean).join(" \u00b7 ");
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} width
 */
function fitText(context, text, width) {
	let measured = context.measureText(text).width;
	for (let characters = [...text]; measured > width;) {
		const fitting = Math.floor(characters.length * width / measured);
		characters = characters.slice(0, Math.max(fitting - 1, 0));
		if (characters.length < 3 || width < 20)
			return "";
		text = `${characters.join("")}\u2026`;
		measured = context.measureText(text).width;
	}
	return text;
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
 * Aligned as the context says.
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} x
 * @param {number} y
 * @param {number} width
 */
function writeLine(context, text, x, y, width, isBold = true) {
	useInk(context, isBold);
	context.fillText(fitText(context, text, width), x, y);
}

/**
 * A cell's title, size and type, as far as they fit a box with that centre.
 * @param {CanvasRenderingContext2D} context
 * @param {Cell} cell
 * @param {number} x
 * @param {number} y
 * @param {number} width
 * @param {number} height
 */
function writeBlock(context, cell, x, y, width, height) {
	if (width < 26 || height < LINE_HEIGHT)
		return;
	const title = cellTitle(cell);
	const lines = [title, sizeText(cell.bytes), cell.item.type]
		.filter((line, index) => index === 0 || (line && line !== title))
		.slice(0, width < 48 ? 1 : Math.floor(height / LINE_HEIGHT));
	context.textAlign = "center";
	lines.forEach((line, index) => writeLine(context, line, x,
		y + (index - (lines.length - 1) / 2) * LINE_HEIGHT, width, index === 0));
}

/**
 * Angles are clockwise from the top. In the lower half the text runs the other way, to be upright.
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {d3.Circle} circle
 * @param {number} middle
 * @param {number} span
 */
function writeOnArc(context, text, { x, y, r }, middle, span, isBold = true) {
	useInk(context, isBold);
	context.textAlign = "center";
	const characters = [...fitText(context, text, r * span)];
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
