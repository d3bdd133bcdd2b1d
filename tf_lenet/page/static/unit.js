// One unit's sum, written out.

import { byId, element, percent, setText } from "./dom.js";
import { fromBase64 } from "./server.js";
import { colourOf, painted } from "./sheets.js";

const WEIGHTS = {
  conv: ["×", "Its kernel"],
  dense: ["×", "Its weights"],
  rbf: ["−", "Its bitmap"],
};

let openedMap; // The term that is written out large, if the user chose one.

/** With no `sourceName`, it reads the input, which has so many `channels`. */
export function showUnit(unit, layer, sourceName, channels) {
  const [y, x, map] = unit.place;
  const where =
    map === undefined ? `unit ${y + 1}` : `map ${map + 1}, row ${y + 1}, column ${x + 1}`;
  const title = unit.class_name === null ? where : `the score for ${unit.class_name}`;
  setText(byId("unit-title"), `${layer.name}: ${title}`);

  const first = unit.terms.find((term) => term.map === openedMap) ?? unit.terms[0];
  const last =
    unit.activation === "none" ? "the unit's value" : `after ${unit.activation}, its value`;
  const lines = [...unit.lines, [last, unit.value]];
  const line = ([words, value]) =>
    element("tr", {}, element("th", { scope: "row" }, words), element("td", {}, signed(value, 3)));
  const open = (term) => {
    openedMap = term.map;
    showUnit(unit, layer, sourceName, channels);
    byId("sum").querySelector('[aria-pressed="true"]').focus();
  };
  byId("sum").replaceChildren(
    ...(first ? [large(first, layer, nameOfMap(first.map, sourceName, channels))] : []),
    ...(unit.products.length ? largestProducts(unit.products) : []),
    ...(unit.terms.length > 1 ? allTerms(unit, first, open) : []),
    element("table", { className: "lines" }, ...lines.map(line)),
    ...(unit.probability === null ? [] : [softmax(unit.probability)]),
  );
}

function nameOfMap(map, sourceName, channels) {
  if (sourceName) return map === null ? sourceName : `${sourceName}, map ${map + 1}`;
  return channels === 3 ? `the input's ${["red", "green", "blue"][map]}` : "the input";
}

function softmax(probability) {
  const words = "e to this power, over the sum of that for all classes, is its probability: ";
  return element("p", { className: "quiet" }, words, element("b", {}, percent(probability)));
}

function largestProducts(products) {
  const row = ([place, value, weight, product]) => {
    const sum = `${signed(value, 3)} × ${signed(weight, 3)} = ${signed(product, 3)}`;
    return element("tr", {}, element("th", {}, `unit ${place + 1}`), element("td", {}, sum));
  };
  return [
    element("p", { className: "quiet" }, "The largest of the products:"),
    element("table", { className: "products" }, ...products.map(row)),
  ];
}

function large(term, layer, source) {
  const figure = (caption, grid) =>
    element(
      "figure",
      {},
      element("figcaption", {}, caption),
      grid.numbers ? table(grid) : painted(grid.sheet),
    );
  const parts = [figure(`It reads ${source}`, term.inputs)];
  if (term.weights) {
    const [sign, caption] = WEIGHTS[layer.type];
    parts.push(element("b", {}, sign), figure(caption, term.weights));
  }
  const [, height, width] = term.inputs.sheet.shape;
  return element(
    "div",
    { className: width > 3 * height && width > 7 ? "term wide" : "term" },
    ...parts,
  );
}

function allTerms({ terms, maps, others }, first, open) {
  const small = (term) =>
    element(
      "button",
      {
        ariaPressed: String(term === first),
        ariaLabel: `Map ${term.map + 1} adds ${signed(term.total, 2)}`,
        onclick: () => open(term),
      },
      painted(term.inputs.sheet),
      painted(term.weights.sheet),
      element("small", {}, signed(term.total, 2)),
    );
  const left = maps.length - terms.length;
  const rest = left ? ` Another ${left} add ${signed(others, 2)}.` : "";
  return [
    element(
      "p",
      { className: "quiet" },
      `What each of its ${maps.length} maps adds, largest first.${rest}`,
    ),
    element("div", { className: "terms" }, ...terms.map(small)),
  ];
}

/** A place in the padding has no number. */
function table({ numbers, sheet }) {
  const levels = fromBase64(sheet.levels);
  const cell = (value, level) => {
    if (value === null) return element("td", { className: "padding", title: "Padding" });
    const places = Math.abs(value) < 1 ? 2 : Number(Math.abs(value) < 10);
    const short = signed(value, places).replace(/^(−?)0\./, "$1.");
    const made = element(
      "td",
      { title: value.toPrecision(5), className: Math.abs(level - 128) > 70 ? "light" : "" },
      value ? short : "0",
    );
    made.style.background = colourOf(level);
    return made;
  };
  const row = (values, y) =>
    element("tr", {}, ...values.map((value, x) => cell(value, levels[y * values.length + x])));
  return element("table", { className: "numbers" }, ...numbers.map(row));
}

const signed = (value, places) => (value ?? NaN).toFixed(places).replace("-", "−");
