// Rings around the open item: what an arc retains lies outside it.
/* exported sunburstView */
"use strict";

/**
 * Along the arc where that is the longer way, and otherwise along the radius.
 * @param {CanvasRenderingContext2D} context
 * @param {d3.Node<Cell>} node x is the angle, and y the radius
 */
function labelArc(context, { data: cell, x0, x1, y0, y1 }) {
	const [middle, r, span] = [(x0 + x1) / 2, (y0 + y1) / 2, x1 - x0];
	if (r * span > 1.3 * (y1 - y0)) {
		const width = (r - LINE_HEIGHT) * Math.min(span, 2.5) - 6;
		const lines = fitLines(context, cell, width, y1 - y0 - 2);
		const way = Math.cos(middle) < 0 ? LINE_HEIGHT : -LINE_HEIGHT;
		lines.forEach((line, index) => writeOnArc(context, line,
			{ x: 0, y: 0, r: r + way * (index - (lines.length - 1) / 2) },
			middle, index === 0));
	} else if (r * span >= LINE_HEIGHT) {
		const way = middle < Math.PI ? 1 : -1;
		context.save();
		context.rotate(middle - way * Math.PI / 2);
		const height = Math.max(y0 * span, LINE_HEIGHT);
		writeBlock(context, cell, way * r, 0, y1 - y0 - 6, height);
		context.restore();
	}
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {d3.Node<Cell>} node
 * @param {{x: number, y: number}} centre
 * @param {Map<Cell, Path2D>} shapes
 */
function paintArc(context, node, centre, shapes) {
	const [start, end] = [node.x0 - Math.PI / 2, node.x1 - Math.PI / 2];
	const shape = new Path2D();
	shape.arc(centre.x, centre.y, node.y1, start, end);
	if (node.depth > 0)
		shape.arc(centre.x, centre.y, node.y0, end, start, true);
	shape.closePath();
	shapes.set(node.data, shape);
	fillCell(context, node.data, shape, node.depth === 0);

	context.save();
	context.translate(centre.x, centre.y);
	if (node.depth === 0)
		writeBlock(context, node.data, 0, 0, node.y1 * 1.8, node.y1);
	else
		labelArc(context, node);
	context.restore();
	node.children?.forEach((child) => paintArc(context, child, centre, shapes));
}

/** @type {View} */
const sunburstView = {
	detail: { depth: 5, cells: 700, pixels: 1200 },
	hint: "Angle is retained size. Click the centre to go up.",
	layOut(top, width, height) {
		/** @type {d3.Layout<Cell>} */
		const layout = d3.partition();
		layout.size([2 * Math.PI, Math.max(Math.min(width, height) / 2 - 2, 1)]);
		const root = layout(weighCells(top));
		const centre = { x: width / 2, y: height / 2 };
		const shapes = new Map();
		return { shapes, paint: (context) => paintArc(context, root, centre, shapes) };
	},
};
