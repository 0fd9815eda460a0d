// The tree of items, as far as it is loaded. An item is a node, or a sum of nodes.
/* exported Item */
"use strict";

const TITLE_LENGTH = 34;
const SHORT_PATH_LENGTH = 45;
// The end of a preview, with the bytes of any character that it cut in two.
const HALF_CHARACTER = /(\\x[c-f][0-9a-f](\\x[89ab][0-9a-f]){0,2})?$/;

class Item {
	/**
	 * The item of each node, or one of them if it is both a child and a group's example.
	 * @type {Map<number, Item>}
	 */
	static byNode = new Map();

	/**
	 * @param {WireItem} wire
	 * @param {Item | null} parent
	 * @param {string} key what the server knows it by; empty if the page made it up
	 * @param {string} above the path that the wire's step follows
	 */
	constructor(wire, parent, key, above) {
		this.wire = wire;
		this.parent = parent;
		this.key = key;
		this.bytes = wire.bytes;
		this.count = wire.count ?? 1;
		this.isNode = !wire.form && key !== "";
		this.rawPath = wire.path ?? above + (wire.step ?? "");
		/** @type {Item[]} */
		this.children = [];
		this.hasMore = Boolean(wire.more);
		/** @type {Map<number, Item>} */
		this.rests = new Map();
		/** @type {string[] | null} */
		this.searchTexts = null;
		if (this.isNode && !Item.byNode.has(wire.node))
			Item.byNode.set(wire.node, this);
		/** @type {Item[]} */
		this.examples = (wire.examples ?? []).map((example) => this.makeChild(example, 0));
		if (wire.children)
			this.adopt(wire.children);
	}

	/**
	 * @param {WireItem} wire
	 * @param {number} index
	 */
	makeChild(wire, index) {
		const key = wire.form ? `${this.key}.${index}` : String(wire.node);
		return new Item(wire, this, key, this.rawPath);
	}

	/** @param {WireItem[]} wires */
	adopt(wires) {
		this.hasMore = false;
		this.children = wires.map((wire, index) => {
			const guest = wire.form ? null : Item.byNode.get(wire.node);
			return guest?.parent === this ? guest : this.makeChild(wire, index);
		});
	}

	/**
	 * A node that this item retains, though it may be summed into one of the children.
	 * @param {WireItem} wire with its whole path
	 */
	guest(wire) {
		return Item.byNode.get(wire.node) ?? new Item(wire, this, String(wire.node), "");
	}

	/**
	 * The sum of the children that are too small to draw. They keep their parent.
	 * @param {Item[]} small
	 */
	rest(small) {
		let rest = this.rests.get(small.length);
		if (!rest) {
			const bytes = small.reduce((sum, item) => sum + item.bytes, 0);
			const count = small.reduce((sum, item) => sum + item.count, 0);
			const node = small[0].wire.node;
			rest = new Item({ form: "others", node, bytes, count, own: 0 }, this, "",
				this.rawPath);
			rest.children = small;
			this.rests.set(small.length, rest);
		}
		return rest;
	}

	/**
	 * The item at a place under this one, or the last on the way that is loaded.
	 * @param {Place} place
	 */
	at(place) {
		/** @type {Item} */
		let item = this;
		for (const index of place) {
			if (!item.children[index])
				break;
			item = item.children[index];
		}
		return item;
	}

	/** From the root down to this one. */
	lineage() {
		const items = [];
		for (let item = /** @type {Item | null} */ (this); item; item = item.parent)
			items.push(item);
		return items.reverse();
	}

	/**
	 * Whether the other is this item, or is somewhere in it.
	 * @param {Item} other
	 */
	holds(other) {
		const lineage = other.lineage();
		return lineage.includes(this) ||
			this.children.some((each) => lineage.includes(each));
	}

	get canOpen() {
		return this.children.length > 0 || (this.hasMore && first.is_live);
	}

	/** In PHP's syntax. */
	get path() {
		return visible(this.rawPath.replace(/::$/, ""));
	}

	/** Enough of the path to tell it from others in a list. */
	get shortPath() {
		return keepEnd(this.path, SHORT_PATH_LENGTH) || this.title;
	}

	/** What its parent calls it. */
	get title() {
		const { form, step, shared, name, kind } = this.wire;
		if (!this.parent)
			return "heap";
		if (form === "others")
			return `${countText(this.count)} smaller`;
		if (shared && this.rawPath)
			return keepEnd(this.path, TITLE_LENGTH);
		if (step)
			return visible(step.replace(/::$/, ""));
		return visible((kind === "string" ? "" : name) || kind || "");
	}

	/** The title, or for a sum under any key or none, what it is a sum of. */
	get caption() {
		const { form, step, shared } = this.wire;
		const isUnnamed = this.title === "[*]" || (form !== "others" && !step && !shared);
		return form && isUnnamed ? this.type : this.title;
	}

	/** Its class or kind, and what tells it from others of that. */
	get type() {
		const { form, kind = "", name = "", element_count: entries, cut } = this.wire;
		if (form === "others" || !this.parent)
			return "";
		const type = kind === "object" ? visible(name.replace(/^.*\\/, "")) : kind;
		if (form)
			return `${countText(this.count)} \u00d7 ${type}`;
		if (kind === "string")
			return `'${visible(cut ? name.replace(HALF_CHARACTER, "\u2026") : name)}'`;
		if (kind === "array")
			return `array(${countText(entries ?? 0)})`;
		return kind === "object" || kind === "resource" || kind === "reference" ? type : "";
	}
}
