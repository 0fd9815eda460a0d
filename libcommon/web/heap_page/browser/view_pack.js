// Circles within circles. Each level is packed by itself, so that siblings' areas compare truly.
/* exported packView */
"use strict";

const RIM = 15;
const LEAST_OPEN_RADIUS = 44;
const TOP_MARGIN = 22;
const MARGIN = 6;

/** @param {Cell[]} cells */
function packCircles(cells) {
	const circles = cells.map((cell) => ({ x: 0, y: 0, r: Math.sqrt(cell.bytes) }));
	d3.packSiblings(circles);
	return circles;
}

/**
 * @param {Cell[]} cells
 * @param {d3.Circle} room
 */
function packInto(cells, room) {
	const circles = packCircles(cells);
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
	writeOnArc(context, fitHeading(context, cell, 2.2 * (r - 10)), { x, y, r: r - 10 }, 0);
	packInto(cell.children, { x, y: y + RIM * 0.5, r: r - RIM * 0.6 - 3 }).forEach(
		(inner, index) => paintCircle(context, cell.children[index], inner, shapes));
}

/**
 * The open item is the whole stage, since a circle would leave half of that empty.
 * @param {CanvasRenderingContext2D} context
 * @param {Cell} top
 * @param {number} width
 * @param {number} height
 * @param {Map<Cell, Path2D>} shapes
 */
function paintTray(context, top, width, height, shapes) {
	const shape = new Path2D();
	shape.rect(0.5, 0.5, width - 1, height - 1);
	shapes.set(top, shape);
	fillCell(context, top, shape, true);
	context.textAlign = "left";
	writeLine(context, fitHeading(context, top, width - 10), 5, 10);

	const circles = packCircles(top.children);
	const room = height - TOP_MARGIN - MARGIN;
	const place = fitCircles(circles, width - 2 * MARGIN, room, Infinity);
	circles.map(place).forEach(({ x, y, r }, index) => paintCircle(context, top.children[index],
		{ x: x + width / 2, y: y + TOP_MARGIN + room / 2, r }, shapes));
}

/** @type {View} */
const packView = {
	detail: { depth: 8, cells: 700, pixels: 300 },
	hint: "Among the circles in one circle, area is retained size.",
	layOut(top, width, height) {
		const shapes = new Map();
		return {
			shapes,
			paint: (context) => paintTray(context, top, width, height, shapes),
		};
	},
};
