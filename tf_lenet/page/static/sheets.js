// Paints the server's sheets (see sheets.py): a canvas for each tile, a pixel for each value.

import { element } from "./dom.js";
import { fromBase64 } from "./server.js";

// From the most negative level to the most positive. style.css has the same in its legend.
const STOPS = [
  [150, 225, 255],
  [35, 105, 220],
  [20, 23, 31],
  [225, 110, 25],
  [255, 235, 160],
];

const SIGNED = Array.from({ length: 256 }, (_, level) => {
  if (!level) return [0, 0, 0, 0];
  const along = ((level - 1) / 254) * (STOPS.length - 1);
  const [from, to] = [STOPS[Math.floor(along)], STOPS[Math.ceil(along)]];
  return [...from.map((part, i) => Math.round(part + (to[i] - part) * (along % 1))), 255];
});

export const colourOf = (level) => `rgb(${SIGNED[level].slice(0, 3).join(" ")})`;

/** Fills `container` with the sheet's tiles. It keeps those that it has, if they fit. */
export function paint(container, sheet) {
  const [tiles, height, width] = sheet.shape;
  if (container.dataset.shape !== String(sheet.shape)) {
    container.dataset.shape = sheet.shape;
    const tile = () => element("div", { className: "tile" }, element("canvas", { width, height }));
    container.replaceChildren(...Array.from({ length: tiles }, tile));
  }
  const levels = fromBase64(sheet.levels);
  let next = 0;
  const rgba = {
    signed: () => SIGNED[levels[next++]],
    grey: () => [levels[next], levels[next], levels[next++], 255],
    colour: () => [levels[next++], levels[next++], levels[next++], 255],
  }[sheet.palette];
  for (const canvas of container.querySelectorAll("canvas")) {
    const image = new ImageData(width, height);
    for (let at = 0; at < image.data.length; at += 4) image.data.set(rgba(), at);
    canvas.getContext("2d").putImageData(image, 0, 0);
  }
  return container;
}

export const painted = (sheet) => paint(element("div", { className: "tiles" }), sheet);
