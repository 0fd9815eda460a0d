// The cells that a view draws: as much of an item's tree as there is room for.
// A cell with children has exactly their bytes.
/* exported makeScene, weighCells, fitCircles */
"use strict";

/**
 * @typedef {object} Cell
 * @property {Item} item
 * @property {boolean} isOwn whether it is only the item's own bytes, beside its children
 * @property {number} bytes
 * @property {number} depth
 * @property {Cell[]} children largest first
 */

/**
 * @typedef {object} Detail
 * @property {number} depth in levels
 * @property {number} cells
 * @property {number} pixels the part of the stage's area under which items are summed
 */

/**
 * @typedef {object} Picture a scene that is laid out
 * @property {(context: CanvasRenderingContext2D) => void} paint
 * @property {Map<Cell, Path2D>} shapes of what was last painted, back to front
 * @property {() => boolean} [settle] moves things on a little; false once they are still
 * @property {(right: number, down: number, zoom: number) => void} [turn]
 */

/**
 * @typedef {object} View
 * @property {Detail} detail
 * @property {string} hint
 * @property {(top: Cell, width: number, height: number) => Picture} layOut
 */

// An item is opened if it is this many times the least that is drawn.
const ROOM_TO_OPEN = 6;

/**
 * @param {Item} item
 * @param {number} depth
 * @returns {Cell}
 */
function makeCell(item, depth) {
	return { item, isOwn: false, bytes: item.bytes, depth, children: [] };
}

/**
 * The hierarchy that d3's layouts take, in which each leaf is worth its bytes.
 * @param {Cell} top
 */
function weighCells(top) {
	return d3.hierarchy(top).sum((cell) => (cell.children.length > 0 ? 0 : cell.bytes));
}

/**
 * Gives what moves and scales each of the circles, so that they fill a box around the origin.
 * @param {d3.Circle[]} circles
 * @param {number} width
 * @param {number} height
 * @param {number} mostScale
 * @returns {(circle: d3.Circle) => d3.Circle}
 */
function fitCircles(circles, width, height, mostScale) {
	const [across, down] = /** @type {const} */ (["x", "y"]).map((axis) => {
		const low = Math.min(...circles.map((circle) => circle[axis] - circle.r));
		const high = Math.max(...circles.map((circle) => circle[axis] + circle.r));
		return { middle: (low + high) / 2, span: high - low };
	});
	const scale = Math.max(Math.min(width / across.span, height / down.span, mostScale), 0);
	return ({ x, y, r }) =>
		({ x: (x - across.middle) * scale, y: (y - down.middle) * scale, r: r * scale });
}

/**
 * @param {Cell} cell
 * @param {number} least in bytes
 */
function splitCell(cell, least) {
	const { item } = cell;
	let items = item.children.filter((child) => child.bytes > 0);
	const isSmall = (/** @type {Item} */ child) =>
		child.bytes < least || child.wire.form === "others";
	const small = items.filter(isSmall);
	if (cell.depth > 0 && small.length === items.length)
		return;
	const isAllOfASum = small.length === items.length && item.wire.form === "others";
	if (small.length > 1 && !isAllOfASum)
		items = [...items.filter((child) => !isSmall(child)), item.rest(small)];

	const depth = cell.depth + 1;
	cell.children = items.map((child) => makeCell(child, depth));
	if (items.length > 0 && item.wire.own > 0)
		cell.children.push({ ...makeCell(item, depth), isOwn: true, bytes: item.wire.own });
	cell.children.sort((a, b) => b.bytes - a.bytes);
}

/**
 * Also lists the items whose children there would be room for, if they were loaded.
 * @param {Item} item
 * @param {Detail} detail
 * @param {number} area in pixels
 */
function makeScene(item, detail, area) {
	const least = item.bytes * detail.pixels / area;
	const top = makeCell(item, 0);
	const cells = [top];
	const wanted = [];
	for (const cell of cells) {
		if (cell.isOwn || cell.depth >= detail.depth || cells.length >= detail.cells ||
		    (cell.depth > 0 && cell.bytes < least * ROOM_TO_OPEN))
			continue;
		if (cell.item.hasMore)
			wanted.push(cell.item);
		splitCell(cell, least);
		cells.push(...cell.children);
	}
	return { top, wanted };
}
