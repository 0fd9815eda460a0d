// Circles within circles. Each level is packed by itself, so that siblings' areas compare truly.
/* exported packView */
"use strict";

const RIM = 15;
const LEAST_OPEN_RADIUS = 22;
const LEAST_NAMED_RADIUS = 52;

/**
 * @param {Cell[]} cells
 * @param {d3.Circle} room
 */
function packInto(cells, room) {
	const circles = cells.map((cell) => ({ x: 0, y: 0, r: Math.sqrt(cell.bytes) }));
	d3.packSiblings(circles);
	const around = d3.packEnclose(circles);
	const scale = room.r / around.r;
	return circles.map(({ x, y, r }) => ({
		x: room.x + (x - around.x) * scale,
		y: room.y + (y - around.y) * scale,
		r: r * scale,
	}));
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Cell} cell
 * @param {d3.Circle} circle
 * @param {Map<Cell, Path2D>} shapes
 */
function paintCircle(context, cell, circle, shapes) {
	const { x, y, r } = circle;
	const isFrame = cell.children.length > 0 && r >= LEAST_OPEN_RADIUS;
	const shape = new Path2D();
	shape.arc(x, y, r, 0, 2 * Math.PI);
	shapes.set(cell, shape);
	fillCell(context, cell, shape, isFrame);
	if (!isFrame) {
		writeBlock(context, cell, x, y, r * 1.7, r * 1.1);
		return;
	}
	const rim = r >= LEAST_NAMED_RADIUS ? RIM : 0;
	if (rim)
		writeOnArc(context, cellHeading(cell), { x, y, r: r - 10 }, 0, 1.7);
	packInto(cell.children, { x, y: y + rim * 0.4, r: r - rim * 0.6 - 3 }).forEach(
		(inner, index) => paintCircle(context, cell.children[index], inner, shapes));
}

/** @type {View} */
const packView = {
	detail: { depth: 5, cells: 700, pixels: 300 },
	hint: "Among the circles in one circle, area is retained size.",
	layOut(top, width, height) {
		const r = Math.max(Math.min(width, height) / 2 - 2, 1);
		const circle = { x: width / 2, y: height / 2, r };
		const shapes = new Map();
		return { shapes, paint: (context) => paintCircle(context, top, circle, shapes) };
	},
};
