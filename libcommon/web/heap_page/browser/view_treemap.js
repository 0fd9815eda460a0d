// Rectangles within rectangles.
/* exported treemapView */
"use strict";

const HEADING_HEIGHT = 18;

/** @param {d3.Node<Cell>} node */
function isFramed(node) {
	return Boolean(node.children) && node.x1 - node.x0 >= 64 && node.y1 - node.y0 >= 56;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {d3.Node<Cell>} node
 * @param {Map<Cell, Path2D>} shapes
 */
function paintRectangle(context, node, shapes) {
	const [x, y] = [Math.round(node.x0), Math.round(node.y0)];
	const [width, height] = [Math.round(node.x1) - x, Math.round(node.y1) - y];
	const shape = new Path2D();
	shape.rect(x + 0.5, y + 0.5, Math.max(width - 1, 0.1), Math.max(height - 1, 0.1));
	shapes.set(node.data, shape);
	fillCell(context, node.data, shape, isFramed(node));
	if (!isFramed(node)) {
		writeBlock(context, node.data, x + width / 2, y + height / 2, width - 6,
			height - 2);
		return;
	}
	context.textAlign = "left";
	writeLine(context, fitHeading(context, node.data, width - 10), x + 5, y + 10);
	node.children?.forEach((child) => paintRectangle(context, child, shapes));
}

/** @type {View} */
const treemapView = {
	detail: { depth: 12, cells: 900, pixels: 220 },
	hint: "Area is retained size, less the headings.",
	layOut(top, width, height) {
		/** @type {d3.Treemap<Cell>} */
		const layout = d3.treemap();
		layout.size([width, height]).paddingOuter(() => 3).paddingTop(() => HEADING_HEIGHT);
		const root = layout(weighCells(top));
		const shapes = new Map();
		return { shapes, paint: (context) => paintRectangle(context, root, shapes) };
	},
};
