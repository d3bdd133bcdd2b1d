// The runs' curves, laid over each other.

import { byId } from "./dom.js";

// Told apart with any colour vision (after Okabe and Ito).
const COLOURS = [
  "#0072b2",
  "#d55e00",
  "#009e73",
  "#cc79a7",
  "#e69f00",
  "#14171f",
  "#56b4e9",
  "#8a8a00",
];
const FIRST_REACH = 60000; // Examples, as the blog's run sees.
const compact = new Intl.NumberFormat("en", { notation: "compact" });

// Both are logarithmic in what is left to learn, or the last percent would be a flat line.
const LOSS = {
  ticks: [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100],
  height: (loss) => Math.log(loss),
  label: String,
  usual: [0.1, 3],
};
const ACCURACY = {
  ticks: [0, 0.5, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.999],
  height: (share) => -Math.log(1 - share),
  label: (share) => `${Number((100 * share).toFixed(1))}%`,
  usual: [0, 0.98],
};

export const colourOfRun = (run) => COLOURS[run.seat];

export function drawCharts(runs) {
  draw(byId("loss"), runs, LOSS, { train_loss: "", validation_loss: "6 5" });
  draw(byId("accuracy"), runs, ACCURACY, { validation_accuracy: "" });
}

/** The axis doubles as a long run goes on, so that it does not squeeze the others at once. */
function reach({ state, points, total_examples }) {
  const seen = points.at(-1)?.examples ?? 0;
  const doublings = Math.max(0, Math.ceil(Math.log2(seen / FIRST_REACH)));
  return state === "training" ? Math.min(total_examples, FIRST_REACH * 2 ** doublings) : seen;
}

/** `dashes` has the keys of the curves. A value beyond the last tick is drawn on it. */
function draw(svg, runs, scale, dashes) {
  const { width, height } = svg.getBoundingClientRect();
  const em = parseFloat(getComputedStyle(svg).fontSize);
  const [left, right, top, bottom] = [3.6 * em, width - 1.4 * em, 0.7 * em, height - 3 * em];
  const keys = Object.keys(dashes);
  const values = runs.flatMap((run) =>
    run.points.flatMap((point) => keys.flatMap((key) => point[key] ?? [])),
  );
  const [least, most] = [Math.min(scale.usual[0], ...values), Math.max(scale.usual[1], ...values)];
  const low = scale.ticks.findLast((tick) => tick <= least) ?? scale.ticks[0];
  const high = scale.ticks.find((tick) => tick >= most) ?? scale.ticks.at(-1);
  const up = (value) => scale.height(Math.min(Math.max(value, low), high)) - scale.height(low);
  const y = (value) => bottom - ((bottom - top) * up(value)) / up(high);
  const examples = Math.max(0, ...runs.map(reach)) || FIRST_REACH;
  const x = (seen) => left + ((right - left) * seen) / examples;

  const parts = [];
  for (const tick of scale.ticks.filter((each) => each >= low && each <= high)) {
    parts.push(shape("line", { x1: left, x2: right, y1: y(tick), y2: y(tick) }));
    parts.push(
      shape(
        "text",
        { x: left - em / 2, y: y(tick) + em / 3, "text-anchor": "end" },
        scale.label(tick),
      ),
    );
  }
  for (const seen of [0, 1, 2, 3].map((third) => (third * examples) / 3)) {
    parts.push(shape("text", { x: x(seen), y: bottom + 1.3 * em }, compact.format(seen)));
  }
  parts.push(shape("text", { x: x(examples / 2), y: bottom + 2.6 * em }, "examples seen"));
  for (const run of runs) {
    for (const key of keys) {
      const points = run.points
        .filter((point) => key in point)
        .map((point) => [x(point.examples), y(point[key])]);
      parts.push(
        shape("polyline", { points, stroke: colourOfRun(run), "stroke-dasharray": dashes[key] }),
      );
    }
  }
  svg.replaceChildren(...parts);
}

function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return made;
}
