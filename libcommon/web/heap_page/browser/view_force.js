// Balls and links in three dimensions, projected onto the same flat canvas as the other views.
/* exported forceView */
"use strict";

/**
 * @typedef {object} Ball
 * @property {Cell} cell
 * @property {Ball | null} parent
 * @property {number} radius
 * @property {number} x
 * @property {number} y
 * @property {number} z
 * @property {d3.Circle & {z: number}} seen where the camera puts it
 */

const LARGEST_BALL = 26;
const LABEL_WIDTH = 180;
const LABEL_SIDES = [[0, 1], [1, 0], [-1, 0], [0, -1]];
const MOST_LABELS = 45;
const SETTLING_MS = 8;

const camera = { yaw: 0.3, pitch: 0.2, zoom: 1 };

/**
 * Each starts further out than its parent, on a spiral, so that there is little to untangle.
 * @param {Cell} top
 */
function makeBalls(top) {
	/** @type {(cell: Cell, parent: Ball | null, x: number, y: number, z: number) => Ball} */
	const ball = (cell, parent, x, y, z) => ({
		cell, parent, x, y, z,
		radius: 2 + LARGEST_BALL * Math.sqrt(cell.bytes / (top.bytes || 1)),
		seen: { x: 0, y: 0, z: 0, r: 0 },
	});
	const balls = [ball(top, null, 0, 0, 0)];
	for (const parent of balls) {
		const cells = parent.cell.children.filter((cell) => !cell.isOwn);
		cells.forEach((cell, index) => {
			const tilt = Math.acos(1 - 2 * (index + 0.5) / cells.length);
			const turn = index * 2.4 + cell.depth;
			balls.push(ball(cell, parent,
				parent.x * 1.5 + 40 * Math.sin(tilt) * Math.cos(turn),
				parent.y * 1.5 + 40 * Math.cos(tilt),
				parent.z * 1.5 + 40 * Math.sin(tilt) * Math.sin(turn)));
		});
	}
	return balls;
}

/**
 * At a zoom of 1, the balls fill the stage.
 * @param {Ball[]} balls
 * @param {number} width
 * @param {number} height
 */
function project(balls, width, height) {
	const { yaw, pitch, zoom } = camera;
	const distance = 3 * Math.max(40, ...balls.map(({ x, y, z }) => Math.hypot(x, y, z)));
	for (const ball of balls) {
		const x = ball.x * Math.cos(yaw) + ball.z * Math.sin(yaw);
		const away = ball.z * Math.cos(yaw) - ball.x * Math.sin(yaw);
		const y = ball.y * Math.cos(pitch) + away * Math.sin(pitch);
		const z = away * Math.cos(pitch) - ball.y * Math.sin(pitch);
		const nearness = distance / (distance - z);
		ball.seen = { x: x * nearness, y: y * nearness, z, r: ball.radius * nearness };
	}
	const place = fitCircles(balls.map(({ seen }) => seen), 0.86 * width, 0.92 * height, 2.5);
	for (const { seen } of balls) {
		const { x, y, r } = place(seen);
		seen.x = width / 2 + x * zoom;
		seen.y = height / 2 + y * zoom;
		seen.r = r * zoom;
	}
}

/**
 * Names the largest, each on a side where it covers no other label and no ball of note.
 * @param {CanvasRenderingContext2D} context
 * @param {Ball[]} balls
 */
function labelBalls(context, balls) {
	const largest = [...balls].sort((a, b) => b.cell.bytes - a.cell.bytes)
		.slice(0, MOST_LABELS);
	const taken = largest.map(({ seen: { x, y, r } }) => ({ x, y, wide: r, high: r }));
	const high = LINE_HEIGHT / 2;
	context.textAlign = "center";
	for (const { cell, seen } of largest) {
		const text = fitHeading(context, cell, LABEL_WIDTH);
		const wide = context.measureText(text).width / 2 + 3;
		const box = LABEL_SIDES.map(([right, down]) => ({
			x: seen.x + right * (seen.r + wide + 1),
			y: seen.y + down * (seen.r + high + 1),
			wide, high,
		})).find(({ x, y }) => x > wide && x < context.canvas.clientWidth - wide &&
			y > high && y < context.canvas.clientHeight - high &&
			taken.every((other) => Math.abs(other.x - x) >= other.wide + wide ||
				Math.abs(other.y - y) >= other.high + high));
		if (!box)
			continue;
		taken.push(box);
		context.fillStyle = "#ffffffd8";
		context.fillRect(box.x - wide, box.y - high - 1, 2 * wide, LINE_HEIGHT);
		writeLine(context, text, box.x, box.y);
	}
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Ball[]} balls
 * @param {Map<Cell, Path2D>} shapes
 */
function paintBalls(context, balls, shapes) {
	shapes.clear();
	context.lineWidth = 1;
	context.strokeStyle = "#8592a580";
	for (const { seen, parent } of balls) {
		context.beginPath();
		context.moveTo(seen.x, seen.y);
		context.lineTo(parent?.seen.x ?? seen.x, parent?.seen.y ?? seen.y);
		context.stroke();
	}
	for (const { cell, seen: { x, y, r } } of [...balls].sort((a, b) => a.seen.z - b.seen.z)) {
		const shape = new Path2D();
		shape.arc(x, y, r, 0, 2 * Math.PI);
		shapes.set(cell, shape);
		const light = context.createRadialGradient(x - r / 3, y - r / 3, r / 8, x, y, r);
		light.addColorStop(0, itemColour(cell.item.wire, 86));
		light.addColorStop(1, itemColour(cell.item.wire, 54));
		context.fillStyle = light;
		context.fill(shape);
	}
	labelBalls(context, balls);
}

/** @param {Ball[]} balls */
function startSimulation(balls) {
	const links = balls.flatMap(
		(target) => (target.parent ? [{ source: target.parent, target }] : []));
	/** @type {d3.Force<Ball>} */
	const repulsion = d3.forceManyBody();
	return d3.forceSimulation(balls, 3).stop().alphaDecay(0.05)
		.force("links", d3.forceLink(links)
			.distance((link) => 16 + 1.5 * (link.source.radius + link.target.radius)))
		.force("repulsion", repulsion.strength((ball) => -20 - 6 * ball.radius))
		// A little flatter than a sphere, so that fewer balls hide others at first.
		.force("depth", d3.forceZ().strength(0.08))
		.force("height", d3.forceY().strength(0.01))
		.force("centre", d3.forceCenter());
}

/** @type {View} */
const forceView = {
	detail: { depth: 6, cells: 220, pixels: 1500 },
	hint: "A ball grows with its retained size. Drag to turn, and scroll to zoom.",
	layOut(top, width, height) {
		const balls = makeBalls(top);
		const simulation = startSimulation(balls);
		const shapes = new Map();
		camera.zoom = 1;
		return {
			shapes,
			paint(context) {
				project(balls, width, height);
				paintBalls(context, balls, shapes);
			},
			settle() {
				const end = performance.now() + SETTLING_MS;
				while (simulation.alpha() > 0.01 && performance.now() < end)
					simulation.tick();
				return simulation.alpha() > 0.01;
			},
			turn(right, down, zoom) {
				camera.yaw += right / 160;
				camera.pitch += down / 160;
				camera.zoom = Math.min(Math.max(camera.zoom * zoom, 0.3), 12);
			},
		};
	},
};
