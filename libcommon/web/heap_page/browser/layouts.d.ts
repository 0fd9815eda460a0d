// As much of d3-hierarchy and d3-force-3d as the page uses.
declare namespace d3 {
	interface Node<T> {
		data: T;
		depth: number;
		children?: Node<T>[];
		x0: number;
		y0: number;
		x1: number;
		y1: number;
		sum(value: (data: T) => number): this;
	}
	function hierarchy<T>(root: T): Node<T>;

	interface Layout<T> {
		(root: Node<T>): Node<T>;
		size(size: [number, number]): this;
	}
	interface Treemap<T> extends Layout<T> {
		paddingOuter(padding: (node: Node<T>) => number): this;
		paddingTop(padding: (node: Node<T>) => number): this;
	}
	function treemap<T>(): Treemap<T>;
	function partition<T>(): Layout<T>;

	interface Circle {
		x: number;
		y: number;
		r: number;
	}
	function packSiblings(circles: Circle[]): void;
	function packEnclose(circles: Circle[]): Circle;

	interface Force<T> {
		strength(strength: number | ((subject: T) => number)): this;
		distance(distance: (subject: T) => number): this;
	}
	interface Simulation {
		force(name: string, force: unknown): this;
		alphaDecay(decay: number): this;
		alpha(): number;
		stop(): this;
		tick(): this;
	}
	function forceSimulation(nodes: object[], dimensions: number): Simulation;
	function forceLink<T>(links: T[]): Force<T>;
	function forceManyBody<T>(): Force<T>;
	function forceY(): Force<unknown>;
	function forceZ(): Force<unknown>;
	function forceCenter(): unknown;
}
