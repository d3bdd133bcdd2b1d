// Every layer's maps, and pointing at a unit in them. A unit is { depth, index }: the layer's
// number, and its own when counted map by map and row by row. The input's depth is -1.

import { byId, count, element, gap, placed, setText } from "./dom.js";
import { fromBase64 } from "./server.js";
import { paint } from "./sheets.js";

const product = (sides) => sides.reduce((a, b) => a * b, 1);

export class Layers {
  pointed = null; // The unit that is being explained.
  #rows = new Map(); // By depth.

  /** `onPoint` is given a unit, and how it was reached: "hover", "press" or "keys". */
  constructor(onPoint) {
    this.onPoint = onPoint;
  }

  open(about) {
    const input = {
      name: "input",
      type: "as prepared",
      output_shape: about.input_shape,
      shown: true,
    };
    this.#rows.clear();
    this.pointed = null;
    const rows = [input, ...about.layers].map((layer, n) => this.#row(layer, n - 1));
    byId("layers").replaceChildren(...rows);
    if (about.classes.length <= 12) {
      const names = about.classes.map((name) => element("span", { title: name }, name));
      const className = about.classes.some((name) => name.length > 3) ? "classes long" : "classes";
      rows.at(-1).lastChild.append(element("div", { className }, ...names));
    }
  }

  /** Scrolls it out from under the sum, where that lies over the layers. */
  reveal(unit) {
    const [tile] = this.#placeOf(unit);
    this.#rows.get(unit.depth).tiles.children[tile].scrollIntoView({ block: "nearest" });
  }

  show(seen) {
    for (const [depth, row] of this.#rows) {
      const sheet = (row.sheet = depth < 0 ? seen.input : seen.layers[depth]);
      const [tiles, height, width] = sheet.shape;
      const isFlat = row.shape.length === 1;
      const side = Math.max(height, width);
      const rem = isFlat ? width * (height > 1 ? 1 : 2) : side > 20 ? 5 : side > 9 ? 3.4 : 2.4;
      const { style } = row.tiles.parentElement;
      style.setProperty("--columns", Math.min(tiles, tiles > 16 || side <= 9 ? 16 : 8));
      style.setProperty("--tile", `${rem}rem`);
      paint(row.tiles, sheet);
      const [shown, all] = [isFlat ? height * width : tiles, row.shape.at(-1)];
      setText(
        row.cut,
        depth >= 0 && shown < all ? `The first ${count(shown)} of ${count(all)}.` : "",
      );
    }
  }

  /** With null, while they are not known for this input. */
  showGaps(gaps) {
    for (const [depth, row] of this.#rows) {
      setText(row.gap, gaps && depth >= 0 ? `Δ ${gap(gaps.layers[depth])}` : "");
    }
    const differ = gaps?.probabilities
      ? `differ by at most ${gap(gaps.probabilities)}`
      : "are equal";
    const words = `On this input, the probabilities of the v1 graph and its Keras twin ${differ}.`;
    setText(byId("twin"), gaps && `${words} Δ is their largest difference in a layer.`);
  }

  /** The most active unit of a layer; by default, of the first that has several maps or none. */
  brightest(depth) {
    const rows = [...this.#rows].filter(([at]) => at >= 0);
    depth ??= (rows.find(([, row]) => row.shape.at(-1) > 3) ?? rows[0])[0];
    const levels = fromBase64(this.#rows.get(depth).sheet.levels);
    return { depth, index: levels.indexOf(levels.reduce((a, b) => Math.max(a, b))) };
  }

  /** Frames the unit, the patch that it reads, and the part of the input that reaches it. */
  frame(unit, { source, patch, field, maps }) {
    for (const old of byId("layers").querySelectorAll(".frame")) old.remove();
    const add = (depth, tile, box, kind) => {
      const { tiles, sheet } = this.#rows.get(depth);
      const [, height, width] = sheet.shape;
      const [top, left, bottom, right] = box ?? [0, 0, height, width];
      const shares = [left / width, top / height, right / width, bottom / height];
      tiles.children[tile]?.append(placed(element("div", { className: `frame ${kind}` }), shares));
    };
    const [tile, y, x] = this.#placeOf(unit);
    add(unit.depth, tile, [y, x, y + 1, x + 1], "own");
    add(-1, 0, field, source < 0 ? "patch" : "field");
    if (source >= 0)
      for (const map of maps.length ? maps : [tile]) add(source, map ?? 0, patch, "patch");
  }

  #row(layer, depth) {
    const shape = layer.output_shape;
    const kind = [layer.type.replaceAll("_", " "), layer.settings].filter(Boolean).join(", ");
    const name = element("b", { title: layer.original_name ?? "" }, layer.name);
    if (!layer.shown) {
      const what =
        layer.type === "flatten"
          ? `${count(shape[0])} values in a row`
          : `${layer.settings} while training; it does nothing now`;
      return element("div", { className: "layer" }, name, element("small", {}, what));
    }
    const tiles = element("div", { className: "tiles" });
    const row = {
      shape,
      tiles,
      cut: element("small"),
      gap: element("small", { className: "gap" }),
    };
    this.#rows.set(depth, row);
    if (depth >= 0) this.#listen(tiles, depth, layer.name);
    const size = element("small", {}, shape.join("×"));
    return element(
      "div",
      { className: "layer" },
      element("div", {}, name, " ", size, element("br"), element("small", {}, kind), " ", row.gap),
      element("div", { className: "maps" }, tiles, row.cut),
    );
  }

  #listen(tiles, depth, name) {
    Object.assign(tiles, {
      tabIndex: 0,
      role: "application",
      ariaLabel: `Units of ${name}. Arrow keys move, and Page Up and Page Down change the map.`,
    });
    const point = ([tile, y, x], how) => {
      const { sheet, shape } = this.#rows.get(depth);
      const [most, height, width] = sheet.shape;
      const within = (at, side) => Math.min(Math.max(Math.floor(at), 0), side - 1);
      const index = (within(tile, most) * height + within(y, height)) * width + within(x, width);
      if (index < product(shape)) this.onPoint({ depth, index }, how);
    };
    const fromPointer = (how) => (event) => {
      if (event.target.tagName !== "CANVAS" || (how === "hover" && event.pointerType === "touch"))
        return;
      const canvas = event.target;
      const { left, top, width, height } = canvas.getBoundingClientRect();
      const tile = [...tiles.children].indexOf(canvas.parentElement);
      const y = ((event.clientY - top) / height) * canvas.height;
      point([tile, y, ((event.clientX - left) / width) * canvas.width], how);
    };
    tiles.addEventListener("pointermove", fromPointer("hover"));
    tiles.addEventListener("click", fromPointer("press"));
    tiles.addEventListener("focus", () => {
      if (tiles.matches(":focus-visible") && tiles.children.length) {
        this.onPoint(this.brightest(depth), "keys");
      }
    });
    tiles.addEventListener("keydown", (event) => {
      const step = {
        ArrowLeft: [0, 0, -1],
        ArrowRight: [0, 0, 1],
        ArrowUp: [0, -1, 0],
        ArrowDown: [0, 1, 0],
        PageUp: [-1, 0, 0],
        PageDown: [1, 0, 0],
      }[event.key];
      if (!step || !tiles.children.length) return;
      event.preventDefault();
      const from = this.pointed?.depth === depth ? this.pointed : this.brightest(depth);
      point(
        this.#placeOf(from).map((at, axis) => at + step[axis]),
        "keys",
      );
    });
  }

  #placeOf({ depth, index }) {
    const [, height, width] = this.#rows.get(depth).sheet.shape;
    return [
      Math.floor(index / (height * width)),
      Math.floor(index / width) % height,
      index % width,
    ];
  }
}
