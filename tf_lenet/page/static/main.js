// Starts the page, and follows the server's runs. They are the server's, so every tab has them all.

import { drawCharts } from "./charts.js";
import { offerChoices } from "./choices.js";
import { byId, setText } from "./dom.js";
import { Looking } from "./looking.js";
import { recalled, remember } from "./memory.js";
import { hasCurves, isUnderWay, showRuns } from "./runs.js";
import { ask, oneAtATime } from "./server.js";

const OPENED = 0; // The number of the model that `explore` opened. The runs' numbers follow it.
const [BUSY_POLL, IDLE_POLL] = [200, 1000]; // Milliseconds.

const looking = new Looking();
let state = { runs: [] };
let shown = null;
let timer;
const awaited = new Set(); // Runs that this tab started. Each is shown when its turn comes.

function show(model) {
  shown = model;
  remember("shown", { key: state.key, model });
  looking.open(model);
  render();
}

function render() {
  const models = [
    [state.name, OPENED],
    ...state.runs.map((run) => [`Run ${run.number}: ${run.name}`, run.number]),
  ];
  const menu = byId("model");
  if (menu.dataset.models !== String(models)) {
    menu.dataset.models = models;
    menu.replaceChildren(...models.map(([name, number]) => new Option(name, number)));
  }
  if (menu.value !== String(shown)) menu.value = shown;
  setText(byId("whose"), `of ${shown === OPENED ? state.name : `run ${shown}`}`);
  const training = state.runs.find((run) => run.state === "training");
  if (!training && document.activeElement === byId("stop")) byId("start").focus();
  byId("stop").hidden = !training;
  byId("stop").onclick = () => act(training.number, "stop");
  setText(byId("notes"), shown === OPENED ? state.notes.join(" ") : "");
  showRuns(state.runs, shown, act);
  drawCurves();
}

const drawCurves = () => drawCharts(state.runs.filter(hasCurves));

async function act(number, action) {
  if (action === "look") return show(number);
  await ask(`runs/${number}/${action}`, "{}");
  await poll();
}

const poll = oneAtATime(async () => {
  clearTimeout(timer);
  const before = state;
  const answer = await ask("state").catch(() => null);
  byId("offline").hidden = Boolean(answer);
  state = answer ?? state;
  timer = setTimeout(poll, state.runs.some(isUnderWay) ? BUSY_POLL : IDLE_POLL);
  if (!answer) return;
  if (before.key && before.key !== state.key) return location.reload(); // It is a new server.

  const [now, then] = [state, before].map(({ runs }) => runs.find((run) => run.number === shown));
  const begun = state.runs.findLast((run) => run.points.length && awaited.delete(run.number));
  if (shown === null) start();
  else if (begun) show(begun.number);
  else if (shown !== OPENED && !now) show(OPENED);
  else if (now && (now.steps !== then?.steps || now.state !== then.state))
    looking.refresh(!isUnderWay(now));
  render();
});

function start() {
  const { key, model } = recalled("shown") ?? {};
  looking.maxUploadBytes = state.max_upload_bytes;
  show(key === state.key && state.runs.some((run) => run.number === model) ? model : OPENED);
  offerChoices((number) => {
    awaited.add(number);
    poll();
  }).catch((error) => setText(byId("refusal"), error.message));
}

byId("model").addEventListener("change", ({ target }) => show(Number(target.value)));
byId("runs").addEventListener("change", drawCurves);
new ResizeObserver(drawCurves).observe(byId("live"));
poll();
