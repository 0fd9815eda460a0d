// The mouse on the stage.
/* exported listenToPointer */
"use strict";

const LEAST_DRAG = 4;
const TIP_GAP = 14;

/** @param {MouseEvent} event */
function hover(event) {
	const cell = cellAt(event.offsetX, event.offsetY);
	const tip = byId("tip");
	tip.hidden = !cell;
	if (cell && cell !== stage.hovered) {
		const share = sizeAndShare(cell.bytes);
		const { item } = cell;
		const path = item.wire.form === "others" ? "" : keepEnd(item.path, 160);
		tip.replaceChildren(make("code", "", ...breakable(path || item.title)),
			make("div", "", item.type),
			make("div", "", cell.isOwn ? `Own: ${share}` : share));
	}
	if (cell !== stage.hovered) {
		stage.hovered = cell;
		drawOutlines();
	}
	const left = Math.min(event.clientX + TIP_GAP, innerWidth - tip.offsetWidth - TIP_GAP);
	const below = event.clientY + TIP_GAP;
	const fitsBelow = below + tip.offsetHeight < innerHeight;
	tip.style.left = `${left}px`;
	tip.style.top = `${fitsBelow ? below : below - tip.offsetHeight - 2 * TIP_GAP}px`;
}

/** @param {MouseEvent} event */
function clickCell(event) {
	const cell = cellAt(event.offsetX, event.offsetY);
	if (!cell)
		return;
	if (cell.depth === 0 && state.view === "sunburst" && state.top.parent)
		goUp();
	else if (cell.item === state.selected)
		openItem(cell.item);
	else
		selectItem(cell.item);
	announce(state.selected);
}

function listenToPointer() {
	const canvas = byId("outlines");
	let dragged = 0;
	canvas.addEventListener("pointerdown", () => {
		dragged = 0;
	});
	canvas.addEventListener("pointermove", (event) => {
		if (event.buttons === 1 && turnStage(event.movementX, event.movementY, 1)) {
			dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
			byId("tip").hidden = true;
		} else {
			hover(event);
		}
	});
	canvas.addEventListener("pointerleave", () => {
		byId("tip").hidden = true;
		stage.hovered = null;
		drawOutlines();
	});
	canvas.addEventListener("click", (event) => {
		if (dragged < LEAST_DRAG)
			clickCell(event);
	});
	canvas.addEventListener("wheel", (event) => {
		if (turnStage(0, 0, Math.exp(-event.deltaY / 600)))
			event.preventDefault();
	}, { passive: false });
}
