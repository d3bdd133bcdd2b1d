// Starts the page, and follows the server's runs. They are the server's, so every tab has them all.

import { drawCharts } from "./charts.js";
import { offerChoices } from "./choices.js";
import { byId, setText } from "./dom.js";
import { Looking } from "./looking.js";
import { recalled, remember } from "./memory.js";
import { isUnderWay, showRuns } from "./runs.js";
import { ask, oneAtATime } from "./server.js";

const OPENED = 0; // The number of the model that `explore` opened. The runs' numbers follow it.
const [BUSY_POLL, IDLE_POLL] = [200, 1000]; // Milliseconds.

const looking = new Looking();
let state = { runs: [] };
let shown = null;
let timer;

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
  byId("stop").hidden = !training;
  byId("stop").onclick = () => act(training.number, "stop");
  showRuns(state.runs, shown, act);
  drawCharts(state.runs);
}

async function act(number, action) {
  if (action === "look") return show(number);
  await ask(`runs/${number}/${action}`, "{}");
  await poll();
}

const poll = oneAtATime(async () => {
  clearTimeout(timer);
  const [before, asked] = [state, shown];
  const answer = await ask("state").catch(() => null);
  byId("offline").hidden = Boolean(answer);
  state = answer ?? state;
  timer = setTimeout(poll, state.runs.some(isUnderWay) ? BUSY_POLL : IDLE_POLL);
  if (!answer) return;
  if (before.key && before.key !== state.key) return location.reload(); // It is a new server.

  const [now, then] = [state, before].map(({ runs }) => runs.find((run) => run.number === shown));
  if (shown === null) start();
  else if (shown === asked && shown !== OPENED && !now) show(OPENED);
  else if (now && (now.steps !== then?.steps || now.state !== then.state))
    looking.refresh(!isUnderWay(now));
  render();
});

function start() {
  const { key, model } = recalled("shown") ?? {};
  looking.maxUploadBytes = state.max_upload_bytes;
  show(key === state.key && state.runs.some((run) => run.number === model) ? model : OPENED);
  offerChoices((number) => {
    show(number);
    poll();
  }).catch((error) => setText(byId("refusal"), error.message));
}

byId("model").addEventListener("change", ({ target }) => show(Number(target.value)));
new ResizeObserver(() => drawCharts(state.runs)).observe(byId("live"));
poll();
