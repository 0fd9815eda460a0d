// The colours that the views share.
/* exported LEGEND, itemColour, fillCell */
"use strict";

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
