// The list of runs. Its elements are kept and updated, so that focus and selections survive.

import { colourOfRun } from "./charts.js";
import { byId, count, element, percent, setText } from "./dom.js";

const items = new Map(); // By run number.

export const isUnderWay = (run) => ["waiting", "training"].includes(run.state);
export const hasCurves = (run) => items.get(run.number)?.curves.checked;

/** `act` is given a run's number and "look", "stop", "save" or "remove". It may reject. */
export function showRuns(runs, shown, act) {
  for (const [number, item] of items) {
    if (runs.some((run) => run.number === number)) continue;
    item.root.remove();
    items.delete(number);
  }
  for (const run of runs) {
    if (!items.has(run.number)) items.set(run.number, newItem(run, act));
    const item = items.get(run.number);
    item.root.dataset.state = run.state;
    item.look.ariaPressed = String(run.number === shown);
    item.stop.hidden = !isUnderWay(run);
    item.save.hidden = !run.can_be_saved;
    item.remove.hidden = isUnderWay(run);
    Object.assign(item.progress, {
      max: run.total_steps,
      value: run.steps,
      hidden: !isUnderWay(run),
    });
    setText(item.status, status(run));
    setText(item.message, item.refusal ?? run.message);
    item.saved.hidden = !run.saved_in;
    if (run.saved_in && !item.saved.firstChild) {
      const verb = run.state === "finished" ? "score" : "finish";
      item.saved.append(`Saved in ${run.saved_in}. To ${verb} it: `, command(run.next_command));
    }
  }
}

function newItem(run, act) {
  const button = (action, label) => {
    const onclick = async () => {
      item[action].ariaBusy = "true";
      item.refusal = await act(run.number, action).then(
        () => null,
        (error) => error.message,
      );
      item[action].ariaBusy = "false";
      if (item[action].hidden) item.look.focus({ preventScroll: true });
    };
    return element("button", { onclick, ariaLabel: `${label}: run ${run.number}` }, label);
  };
  const item = {
    status: element("span", { className: "status" }),
    progress: element("progress"),
    curves: element("input", { type: "checkbox", checked: true, title: "Show its curves" }),
    look: button("look", "Look inside"),
    stop: button("stop", "Stop"),
    save: button("save", "Save"),
    remove: button("remove", "Remove"),
    message: element("p", { className: "problem", role: "alert" }),
    saved: element("p", { className: "quiet" }),
  };
  const name = element(
    "label",
    { className: "inline" },
    item.curves,
    `Run ${run.number}: ${run.name}`,
  );
  const buttons = element(
    "div",
    { className: "row" },
    item.look,
    item.stop,
    item.save,
    item.remove,
  );
  const copy = element(
    "button",
    { onclick: () => navigator.clipboard.writeText(run.command) },
    "Copy",
  );
  item.root = element(
    "li",
    {},
    element("div", { className: "row" }, name, item.status, item.progress, buttons),
    item.message,
    element("p", { className: "quiet" }, "To repeat it: ", command(run.command), " ", copy),
    item.saved,
  );
  item.root.style.setProperty("--run", colourOfRun(run));
  byId("runs").prepend(item.root);
  return item;
}

/** Lines break between its words, and not after a flag's dashes. */
const command = (text) =>
  element(
    "code",
    {},
    ...text
      .split(" ")
      .flatMap((word) => [" ", element("span", {}, word)])
      .slice(1),
  );

function status({ state, steps, total_steps, parameters, seconds, validation_accuracy }) {
  const step = `step ${count(steps)} of ${count(total_steps)}`;
  const words = {
    waiting: "Waiting for its turn",
    training: `At ${step}`,
    finished: `${percent(validation_accuracy, 2)} on all validation rows, in ${seconds.toFixed(1)} s`,
    stopped: `Stopped at ${step}`,
    failed: "Failed",
  };
  return `${words[state]} · ${count(parameters)} parameters`;
}
