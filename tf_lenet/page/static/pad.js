// The drawing pad. Strokes are kept as points in shares of its side, so they suit any size.

import { byId } from "./dom.js";
import { fromBase64 } from "./server.js";

const PEN = 0.05;
const KEY_STEP = 0.04;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export class Pad {
  strokes = [];
  #canvas = byId("pad");
  #colour = byId("pen").querySelector("input");
  #pointer = null; // The one that is drawing, or "keys".
  #cursor = null; // Where the keyboard's pen is.

  /** `onDraw` is called for each new point, `onLift` after a stroke, and `onClear` for Delete. */
  constructor({ onDraw, onLift, onClear }) {
    const lower = (pointer, point) => {
      this.#pointer = pointer;
      this.strokes.push({ colour: this.#colour.value, points: [] });
      move([point]);
    };
    const move = (points) => {
      this.strokes.at(-1).points.push(...points);
      this.show();
      onDraw();
    };
    const lift = () => {
      this.#pointer = null;
      onLift();
    };

    this.#canvas.addEventListener("pointerdown", (event) => {
      if (event.button || Number.isInteger(this.#pointer)) return; // As for a second finger.
      this.#canvas.setPointerCapture(event.pointerId);
      this.#cursor = null;
      lower(event.pointerId, this.#pointOf(event));
    });
    this.#canvas.addEventListener("pointermove", (event) => {
      if (event.pointerId !== this.#pointer) return;
      move([...(event.getCoalescedEvents?.() ?? []), event].map((each) => this.#pointOf(each)));
    });
    for (const name of ["pointerup", "pointercancel"]) {
      this.#canvas.addEventListener(name, (event) => event.pointerId === this.#pointer && lift());
    }
    // Or a quick stroke counts as a flick, and the next tap only stops that.
    this.#canvas.addEventListener("touchstart", (event) => event.preventDefault());
    this.#canvas.addEventListener("keydown", (event) => {
      const step = ARROWS[event.key];
      if (!step && ![" ", "Enter", "Delete", "Backspace"].includes(event.key)) return;
      event.preventDefault();
      this.#cursor ??= [0.3, 0.2];
      if (step) {
        const moved = this.#cursor.map((share, axis) => share + KEY_STEP * step[axis]);
        this.#cursor = moved.map((share) => Math.min(Math.max(share, 0), 1));
        if (this.#pointer === "keys") move([this.#cursor]);
      } else if (["Delete", "Backspace"].includes(event.key)) onClear();
      else if (this.#pointer === "keys") lift();
      else lower("keys", this.#cursor);
      this.show();
    });
    this.#canvas.addEventListener("blur", () => {
      if (this.#pointer === "keys") lift();
      this.#cursor = null;
      this.show();
    });
  }

  clear() {
    this.strokes = [];
    this.#pointer = null;
    this.show();
  }

  show() {
    const context = this.#drawOn(this.#canvas);
    if (!this.#cursor) return;
    Object.assign(context, { strokeStyle: "#1f6fb2", lineWidth: 0.008 });
    context.beginPath();
    context.arc(...this.#cursor, 0.7 * PEN, 0, 2 * Math.PI);
    context.stroke();
  }

  /** As a PNG file's bytes. `toBlob` would wait for the browser to be idle. */
  asFile(side) {
    const canvas = Object.assign(document.createElement("canvas"), { width: side, height: side });
    this.#drawOn(canvas);
    return fromBase64(canvas.toDataURL().split(",")[1]);
  }

  #drawOn(canvas) {
    const context = canvas.getContext("2d", { willReadFrequently: true });
    context.setTransform(canvas.width, 0, 0, canvas.height, 0, 0);
    Object.assign(context, {
      fillStyle: "white",
      lineWidth: PEN,
      lineCap: "round",
      lineJoin: "round",
    });
    context.fillRect(0, 0, 1, 1);
    for (const { colour, points } of this.strokes) {
      context.strokeStyle = colour;
      context.beginPath();
      context.moveTo(points[0][0] - 0.001, points[0][1]); // A line of no length would leave no dot.
      for (const point of points) context.lineTo(...point);
      context.stroke();
    }
    return context;
  }

  #pointOf({ clientX, clientY }) {
    const { left, top, width, height } = this.#canvas.getBoundingClientRect();
    return [(clientX - left) / width, (clientY - top) / height];
  }
}
